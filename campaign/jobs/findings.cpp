#include "campaign/jobs/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/diagnostician.h"
#include "search/minimise/deepen.h"
#include "search/triage/triage.h"
#include "support/text.h"
#include "workload/reshape.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostFurtherRegions = 12;
constexpr std::size_t kHealthyRunsIfLoose = 4;
constexpr double kFarDeeper = 0.6;
constexpr double kAboutAsSlow = 1.1;
// The model must give the limit at least this much of the time, or its driver is not even there.
constexpr double kBusyIfPastTheKnee = 0.03;

// These decide how many requests a second a NIC is asked for, so any limit's region may have them.
constexpr auto kRateSettings = std::to_array<std::string_view>(
    {"op", "message_size", "smallest_message", "largest_message", "threads", "batch", "qps",
     "total_qps", "send_depth", "bytes_in_flight", "flows", "senders", "fan_in", "bidirectional",
     "loopback", "loopback_beside_inbound"});

// Sends through the examiner, which watches the control and refuses what may do harm.
struct ExaminedRunner : Runner {
  explicit ExaminedRunner(Examiner& to) : examiner(to) {}
  Experiment run(const Workload& workload, Purpose purpose, const IsEnough&) override {
    return examiner.run(workload, purpose).experiment;
  }
  Examiner& examiner;
};

void find_counters(Finding& finding, const Context& context) {
  const Minimised& evidence = finding.evidence;
  const Trials history = context.history.all();
  const auto control = std::find_if(history.rbegin(), history.rend(), [](const Trial* trial) {
    return trial->experiment.purpose == Purpose::control && trial->verdict.is_healthy();
  });
  if (!evidence.healthy_neighbour && control == history.rend()) return;
  finding.counters = moved_counters(
      evidence.reproducer, evidence.healthy_neighbour ? *evidence.healthy_neighbour : **control,
      evidence.region, history);
}

// More of the runs in it were healthy than noise or a blurred edge would give.
bool is_loose(const Region& region, const Context& context) {
  std::size_t inside = 0;
  std::size_t healthy = 0;
  for (const Trial* trial : context.history.all()) {
    if (!trial->verdict.goodput_judged || !region.contains(trial->workload())) continue;
    ++inside;
    healthy += trial->verdict.symptoms.empty() ? 1 : 0;
  }
  return healthy >= kHealthyRunsIfLoose && 4 * healthy > inside;
}

void add_region(Finding& finding, const Region& region, const Trial& seen) {
  const bool is_new = !finding.cause().contains(seen.workload(), Edge::outer);
  if (is_new && finding.evidence.more_regions.size() < kMostFurtherRegions)
    finding.evidence.more_regions.push_back(region);
}

bool is_among(std::span<const std::string_view> settings, const Condition& condition) {
  return std::ranges::count(settings, without_side(*condition.feature)) > 0;
}

// A slope that has only a limit's own settings and counters is that limit, where the model is
// wrong.
bool is_a_case_of(const Cause& known, const Finding& fresh, const Knowledge& knowledge) {
  const Trial& reproducer = fresh.reproducer();
  if (known.limit == nullptr || fresh.evidence.is_flat || !is_only_slow(reproducer.verdict) ||
      !could_slow(*known.limit, reproducer.workload()))
    return false;
  const Attribution attribution = knowledge.model.attribute(reproducer);
  const bool is_past_the_knee =
      attribution.limit == known.limit && attribution.busy >= kBusyIfPastTheKnee;
  const bool has_another_marker = marker_among(fresh.counters) != nullptr;
  if (!known.is_marked_in(reproducer).value_or(is_past_the_knee && !has_another_marker))
    return false;

  const auto is_its_own = [&](const Condition& one) {
    return is_among(known.limit->settings, one);
  };
  const std::vector<Condition>& conditions = fresh.evidence.region.conditions;
  return std::ranges::any_of(conditions, is_its_own) &&
         std::ranges::all_of(conditions, [&](const Condition& one) {
           return is_its_own(one) || is_among(kRateSettings, one);
         });
}

// The minimiser stays out of known regions, so it keeps a request that does nothing but take the
// workload out of one. Then the workload is no faster without that request.
bool differs_by_an_idle_request(const Cause& known, const Finding& fresh, Context& context) {
  const Trial& reproducer = fresh.reproducer();
  const std::size_t requests = reproducer.workload().flows[0].requests.size();
  if (known.limit != nullptr || requests < 2) return false;
  for (std::size_t i = 0; i < requests; ++i) {
    Workload shorter = reproducer.workload();
    erase_request(shorter.flows[0], i);
    tidy(shorter.flows[0]);
    if (!known.contains(shorter, Edge::outer) || !context.sampler.accepts(shorter) ||
        !context.is_allowed(shorter))
      continue;
    const Trial trial = context.examiner->run(shorter, Purpose::triage);
    return context.knowledge->explain(trial) == &known &&
           trial.attained() <= kAboutAsSlow * reproducer.attained();
  }
  return false;
}

// They look alike, and each one's cure ends the other.
const Cause* earlier_cause_of(const Finding& finding, Context& context) {
  const Cause fresh = finding.cause();
  for (const Cause& cause : context.knowledge->causes) {
    if (cause.id == fresh.id || is_a_case_of(cause, finding, *context.knowledge)) return &cause;
    const auto cures = [&](const Cause& one, const Cause& other) {
      return context.sampler.accepts(other.workload) &&
             is_cured_as(one, other.workload, *context.knowledge, *context.examiner,
                         context.sampler);
    };
    // The earlier one may have a condition that only turns the slowdown into pauses.
    const bool takes_it_in = !cause.is_flat && fresh.contains(cause.workload, Edge::outer);
    if (are_one_cause(cause, fresh) && cures(fresh, cause) &&
        (takes_it_in || cures(cause, fresh) || differs_by_an_idle_request(cause, finding, context)))
      return &cause;
  }
  return nullptr;
}

template <typename Job>
void take_next(Context& context, std::vector<std::string>& ids, Job job) {
  if (Finding* finding = context.find_finding(ids.front())) {
    context.expected_symptoms = finding->symptoms();
    job(*finding);
    context.results_changed = true;
  }
  ids.erase(ids.begin());
}

}  // namespace

void add_finding(Context& context, Finding finding, Reported reported) {
  find_counters(finding, context);
  for (Trial& trial : finding.evidence.reproducer.showing) trial = as_journalled(trial);
  State& state = context.state;
  if (reported == Reported::yes) {
    context.decide(fmt::format("finding {} ({}), after {} runs: {}", finding.id(),
                               cause_name(finding.limit), finding.experiments,
                               join(describe(finding.evidence.region, 1), ", ")));
    if (!context.recorder.is_replaying()) context.hooks.on_finding(finding);
    if (finding.extent == Finding::Extent::region && !finding.evidence.is_flat)
      state.to_deepen.push_back(finding.id());
    // The remedies would change the victim too.
    if ((!context.settings.subject || finding.extent != Finding::Extent::region) &&
        !tests_isolation(finding.reproducer().workload())) {
      // What a vendor should see goes first.
      state.to_diagnose.insert(
          finding.limit == nullptr ? state.to_diagnose.begin() : state.to_diagnose.end(),
          finding.id());
    }
  }
  (reported == Reported::yes ? state.results.findings : state.excused)
      .push_back(std::move(finding));
  context.update_knowledge();
}

std::string file_finding(Context& context, Finding fresh) {
  const Region& region = fresh.evidence.region;
  find_counters(fresh, context);
  std::string id = fresh.id();
  const bool is_too_wide =
      !fresh.evidence.reproducer.is_intermittent() && is_loose(region, context);
  fresh.evidence.is_flat &= !is_too_wide;
  if (fresh.evidence.is_flat && is_only_slow(fresh.reproducer().verdict)) {
    withdraw_findings(
        context,
        [&](const Finding& one) {
          return one.limit != nullptr && region.contains(one.reproducer().workload(), Edge::outer);
        },
        fmt::format("its sweep met finding {}, which is as deep at any rate", id));
  }

  const Cause* earlier = earlier_cause_of(fresh, context);
  if (earlier == nullptr) {
    add_finding(context, std::move(fresh));
    return id;
  }
  id = earlier->id;
  const std::string where =
      join(describe(region, fresh.reproducer().workload().flows.size()), ", ");
  context.decide(fmt::format("finding {} also holds where {}", id, where));
  if (Finding* finding = context.find_finding(id)) {
    if (!is_too_wide) add_region(*finding, region, fresh.reproducer());
    context.update_knowledge();
  } else {
    context.note(fmt::format(
        "Known finding {} also holds outside its recorded conditions, where {}.", id, where));
    add_finding(context, std::move(fresh), Reported::no);
  }
  return id;
}

void extend_finding(Context& context, const std::string& id, const Trial& trial) {
  Finding* finding = context.find_finding(id);
  if (finding == nullptr) return;
  Region& region = finding->evidence.region;
  const Region wider = widened(region, trial.workload());
  const std::optional<Trial>& neighbour = finding->evidence.healthy_neighbour;
  // On a slope one setting makes up for another, so no single bound can simply be moved.
  if (finding->evidence.is_flat && neighbour && !wider.contains(neighbour->workload()) &&
      !is_loose(wider, context)) {
    region = wider;
  } else {
    const Region further = moved_to(region, trial.workload());
    if (distance_to(region, trial.workload()).choices == 0 && !is_loose(further, context))
      add_region(*finding, further, trial);
    const bool is_its_alone = context.knowledge->model.limits_on(trial.workload()).empty();
    if (is_its_alone && !finding->evidence.is_flat &&
        trial.attained() < kFarDeeper * finding->worst().attained())
      finding->deepest = trial;
  }
  context.update_knowledge();
}

void withdraw_findings(Context& context, const std::function<bool(const Finding&)>& is_wrong,
                       std::string_view reason) {
  for (std::vector<Finding>* findings : {&context.state.results.findings, &context.state.excused}) {
    std::erase_if(*findings, [&](const Finding& finding) {
      if (!is_wrong(finding)) return false;
      context.decide(fmt::format("withdrew finding {}: {}", finding.id(), reason));
      context.state.space_is_covered = false;
      if (finding.limit == nullptr) return true;
      context.knowledge->model.remove_limit(*finding.limit);
      if (std::optional<Coverage>& coverage = context.state.results.coverage)
        coverage->survey[std::string(finding.limit->name)] = fmt::format("withdrawn: {}", reason);
      return true;
    });
  }
  context.update_knowledge();
}

void deepen_next_finding(Context& context) {
  take_next(context, context.state.to_deepen, [&](Finding& finding) {
    const std::optional<Trial> deeper = deepen(finding.cause(), finding.worst(), *context.knowledge,
                                               *context.examiner, context.sampler);
    if (deeper) finding.deepest = deeper;
    context.expected_symptoms.insert(Symptom::pause_flood);
    context.decide(fmt::format("finding {} goes down to {} of the expected rate", finding.id(),
                               format_share(finding.worst().attained())));
  });
}

void diagnose_trial(Context& context, const Judge& judge, const Trial& trial,
                    const std::optional<Trial>& healthy_neighbour, Diagnosis& diagnosis) {
  ExaminedRunner runner(*context.examiner);
  diagnose(
      runner, judge, trial, healthy_neighbour, [&] { return context.examiner->is_steady(trial); },
      diagnosis);
}

void diagnose_next_finding(Context& context) {
  take_next(context, context.state.to_diagnose, [&](Finding& finding) {
    const bool is_a_slow_link = finding.extent == Finding::Extent::whole_link;
    diagnose_trial(context, is_a_slow_link ? context.nominal_judge() : context.examiner->judge(),
                   finding.reproducer(), finding.evidence.healthy_neighbour, finding.diagnosis);
    context.decide(fmt::format("finding {}: location {}, {} remedies tried", finding.id(),
                               name_of(finding.diagnosis.location),
                               finding.diagnosis.remedies.size()));
  });
}

}  // namespace lurcher
