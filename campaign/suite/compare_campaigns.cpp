#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "campaign/suite/compare.h"
#include "support/text.h"
#include "workload/format/writer.h"

namespace lurcher {
namespace {

// The survey places a knee to within about a third of this.
constexpr double kLeastKneeShift = 1.8;
constexpr std::size_t kLeastHealthyRuns = 2;
// Shares of the expected rate. Near the threshold, a symptom comes and goes by chance.
constexpr double kClearlyHealthy = 0.9;
constexpr double kClearlySlow = 0.7;

std::string name_of_workload(const Workload& workload) {
  const Flow& flow = workload.flows[0];
  return fmt::format("{} {}, {} QPs{} ({})", name_of(flow.requests[0].op),
                     format_bytes(flow.requests[0].size()), flow.qps,
                     workload.flows.size() > 1 ? " and more flows" : "", workload_id(workload));
}

std::optional<double> goodput_gbps(const Measurement& measurement) {
  const std::optional<BitRate> total = total_goodput(measurement);
  if (measurement.outcome != Outcome::measured || !total) return std::nullopt;
  return total->gbps();
}

bool is_same_cause(const Finding& one, const Finding& other) {
  if (one.limit != nullptr || other.limit != nullptr) return one.limit == other.limit;
  return are_one_cause(one.cause(), other.cause());
}

// What another campaign measured where the finding holds.
struct RunsInside {
  std::size_t healthy = 0;
  std::size_t others = 0;
};

class CampaignSide {
 public:
  explicit CampaignSide(const Journal& journal) : results(journal.results()) {
    journal.visit(1, journal.tally().experiments,
                  [&](const Experiment& experiment, const std::optional<Verdict>& verdict) {
                    if (!verdict || !verdict->measured) return;
                    runs_.emplace_back(
                        experiment.workload,
                        verdict->is_healthy() && verdict->attained >= kClearlyHealthy);
                  });
  }

  const Finding* match_of(const Finding& finding) const {
    const auto found = std::ranges::find_if(
        results.findings, [&](const Finding& own) { return is_same_cause(own, finding); });
    return found == results.findings.end() ? nullptr : &*found;
  }

  // A search that did not find something may only not have looked there.
  bool has_ruled_out(const Finding& finding) const {
    if (finding.limit != nullptr) {
      if (!results.coverage) return false;
      const auto surveyed = results.coverage->survey.find(std::string(finding.limit->name));
      return surveyed != results.coverage->survey.end() && surveyed->second == "absent" &&
             finding.worst().attained() < kClearlySlow;
    }
    const Cause cause = finding.cause();
    RunsInside inside;
    for (const auto& [workload, is_healthy] : runs_) {
      if (cause.contains(workload, Edge::measured)) ++(is_healthy ? inside.healthy : inside.others);
    }
    return inside.healthy >= kLeastHealthyRuns && inside.healthy > inside.others;
  }

  const Results results;

 private:
  std::vector<std::pair<Workload, bool>> runs_;
};

Difference change_in(const Finding& finding, Difference::Kind kind) {
  const bool is_new = kind == Difference::Kind::appeared;
  Difference change{.kind = kind,
                    .is_worse = is_new,
                    .name = fmt::format("finding {}: {}", finding.id(), name_of(finding.symptom())),
                    .unit = "Gbit/s",
                    .detail = finding.limit != nullptr
                                  ? std::string(finding.limit->title)
                                  : join(describe(finding.evidence.region,
                                                  finding.reproducer().workload().flows.size()),
                                         ", ")};
  if (finding.limit != nullptr) change.cause = finding.limit->name;
  (is_new ? change.after : change.before) =
      goodput_gbps(finding.reproducer().experiment.measurement);
  return change;
}

std::optional<Difference> knee_shift(const Finding& then, const Finding& now) {
  if (!then.curve || !now.curve || !then.curve->knee || !now.curve->knee ||
      then.curve->feature != now.curve->feature) {
    return std::nullopt;
  }
  const auto before = static_cast<double>(*then.curve->knee);
  const auto after = static_cast<double>(*now.curve->knee);
  if (std::max(before / after, after / before) < kLeastKneeShift) return std::nullopt;
  return Difference{.kind = after < before ? Difference::Kind::worse : Difference::Kind::better,
                    .is_worse = after < before,
                    .name = fmt::format("knee of {}", now.limit->name),
                    .cause = std::string(now.limit->name),
                    .before = before,
                    .after = after,
                    .unit = std::string(now.curve->feature->name)};
}

}  // namespace

FigureSet campaign_figures(const Journal& journal) {
  FigureSet set{.kind = FigureSet::Kind::campaign,
                .folder = journal.folder(),
                .testbed = journal.settings().testbed,
                .capabilities = journal.capabilities().value_or(Capabilities{}),
                .standing = journal.standing(),
                .tally = journal.tally()};
  const Results results = journal.results();
  std::vector<Cause> limits;
  for (const Finding& finding : results.findings) {
    if (finding.limit != nullptr) limits.push_back(finding.cause());
  }
  std::map<std::string, std::size_t> places;
  journal.visit(1, set.tally.experiments, [&](const Experiment& experiment, const auto&) {
    const std::optional<double> goodput = goodput_gbps(experiment.measurement);
    if (!goodput) return;
    const Workload& workload = experiment.workload;
    const std::string name = name_of_workload(workload);
    const auto [place, is_new] = places.try_emplace(name, set.figures.size());
    if (is_new)
      set.figures.push_back(
          {.name = name, .from = workload.flows[0].from, .to = workload.flows[0].to});
    Figure& figure = set.figures[place->second];
    figure.runs.push_back({experiment.number, *goodput});
    for (const Cause& cause : limits) {
      if (is_new && cause.contains(workload, Edge::measured)) figure.limit = cause.limit->name;
    }
  });
  estimate_all(set.figures);
  return set;
}

void compare_findings(const Journal& before, const Journal& after, Differences& differences) {
  const CampaignSide then(before);
  const CampaignSide now(after);
  std::size_t unsettled = 0;
  const auto add_unmatched = [&](const CampaignSide& own, const CampaignSide& other,
                                 Difference::Kind kind) {
    for (const Finding& finding : own.results.findings) {
      if (other.match_of(finding) != nullptr) continue;
      if (other.has_ruled_out(finding)) {
        differences.changes.push_back(change_in(finding, kind));
      } else {
        ++unsettled;
      }
    }
  };
  add_unmatched(now, then, Difference::Kind::appeared);
  add_unmatched(then, now, Difference::Kind::gone);
  for (const Finding& finding : now.results.findings) {
    const Finding* earlier = then.match_of(finding);
    if (earlier == nullptr) continue;
    if (const auto shift = knee_shift(*earlier, finding)) differences.changes.push_back(*shift);
  }
  if (unsettled == 0) return;
  differences.notes.push_back(fmt::format(
      "{} of the findings are in one campaign only, and the other did not look there or was "
      "given them as --known. To settle them, 'lurcher replay' each campaign on the other's "
      "testbed.",
      unsettled));
}

}  // namespace lurcher
