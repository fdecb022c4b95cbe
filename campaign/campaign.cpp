#include "campaign/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "campaign/jobs/candidates.h"
#include "campaign/jobs/exploring.h"
#include "campaign/jobs/queue.h"
#include "campaign/jobs/testbed_state.h"
#include "campaign/notes.h"
#include "search/space/space_reader.h"
#include "testbed/fit.h"

namespace lurcher {
namespace {

// A resumed campaign works through the runs since its last checkpoint again.
constexpr std::uint64_t kRunsBetweenCheckpoints = 100;
// A NIC may simply run some workloads faster than any probe.
constexpr std::uint32_t kMostCalibrations = 3;

class Campaign {
 public:
  Campaign(Journal& journal, const CampaignHooks& hooks)
      : journal_(journal),
        hooks_(hooks),
        capabilities_(describe_testbed()),
        settings_(settings_for_the_testbed()),
        space_(campaign_space(settings_, capabilities_).space),
        sampler_(space_, capabilities_),
        recorder_(journal, settings_.budget,
                  {[this]() -> Testbed& { return testbed_for_a_run(); },
                   [this](const Experiment& run) { return context_.verdict_on(run); },
                   [this](const Trial& trial) { on_trial(trial); }}),
        context_{settings_, capabilities_, sampler_, journal, recorder_, hooks} {}

  void run() {
    recorder_.set_plan({.seconds = space_.seconds});
    restore();
    try {
      for (const std::string& text : capabilities_.notes) context_.note(text);
      while (run_next_job(context_)) end_job();
    } catch (const BudgetSpent&) {
      if (!context_.examiner)
        context_.note("The budget ended during calibration, so nothing was searched.");
      conclude();
    } catch (const TestbedDegraded& degraded) {
      stop_for(degraded);
    } catch (const std::exception&) {
      conclude_despite_errors();
      throw;
    }
    context_.save_results();
    const State& state = context_.state;
    if (context_.examiner && !state.has_seen_goodput && state.results.findings.empty()) {
      throw EnvironmentError(
          "the testbed gave no goodput in any run, so no collapse could have been seen; check it "
          "with 'lurcher measure'");
    }
  }

 private:
  Capabilities describe_testbed() {
    if (!journal_.capabilities()) journal_.save(testbed().capabilities());
    return *journal_.capabilities();
  }

  Settings settings_for_the_testbed() {
    Settings settings = journal_.settings();
    if (settings.subject) {
      settings.subject =
          fit_to_device(*settings.subject, settings.subject_limits, capabilities_, hooks_.on_note);
    }
    return settings;
  }

  Testbed& testbed() {
    if (!testbed_) testbed_ = hooks_.open_testbed();
    return *testbed_;
  }

  Testbed& testbed_for_a_run() {
    stop_at_host_failures(context_.state.host_failures, settings_.max_host_failures);
    return testbed();
  }

  void restore() {
    State& state = context_.state;
    if (const std::optional<std::string> checkpoint = journal_.checkpoint()) {
      state = state_from_json(Json::parse(*checkpoint),
                              [&](std::uint64_t number) { return journal_.experiment(number); });
    } else {
      // A new campaign, or one in format 1: what that has found stands, and its runs still count.
      state.results = journal_.results();
      state.experiments = journal_.tally().experiments;
      if (!settings_.subject) state.results.coverage.emplace();
      journal_.save_checkpoint(json_line(state_json(state)));
    }
    recorder_.start_after(state.experiments);
    job_start_ = state.experiments;
    if (state.calibration) context_.use_calibration();
    context_.history.load(journal_, state.survey_runs, state.experiments,
                          [&](const Experiment& run) { return context_.verdict_on(run); });
  }

  void on_trial(const Trial& trial) {
    State& state = context_.state;
    const Experiment& experiment = trial.experiment;
    context_.history.add(trial);
    for (const std::string& text : notes_on(experiment, capabilities_)) context_.note(text);
    state.has_seen_goodput |= trial.verdict.goodput_judged;
    if (experiment.purpose == Purpose::survey) state.survey_runs.push_back(experiment.number);
    if (state.calibration && context_.correction != Correction::outdated) {
      const Correction correction = correct_calibration(
          *state.calibration, capabilities_, experiment.workload, experiment.measurement);
      const bool is_one_too_many =
          correction == Correction::outdated && state.calibrations >= kMostCalibrations;
      if (correction != Correction::none && !is_one_too_many) context_.correction = correction;
    }
    if (trial.shows(Symptom::host_failure)) on_host_failure(context_, trial);
    if (experiment.measurement.lingering) {
      Unconfirmed& entry = state.results.unconfirmed.emplace_back(
          Unconfirmed{trial, "its pauses outlasted the traffic, so it was not repeated"});
      if (trial.verdict.symptoms.empty()) entry.trial.verdict.symptoms = {Symptom::pause_flood};
    }
    if (recorder_.is_replaying()) return;
    hooks_.on_progress({recorder_.count(), settings_.budget, state.results.findings.size(),
                        experiment.purpose, recorder_.time_left(), coverage_});
  }

  void conclude() {
    if (context_.knowledge) collect_severe_symptoms(context_, job_start_);
    job_start_ = recorder_.count();
  }

  // The disk may be what failed, and the first error is the one to tell.
  void conclude_despite_errors() try {
    conclude();
    context_.save_results();
  } catch (const EnvironmentError&) {
    return;
  }

  void end_job() {
    State& state = context_.state;
    conclude();
    follow_the_testbed(context_);
    context_.history.trim();
    if (!state.calibration) return;
    refit_if_due(context_);
    if (context_.results_changed ||
        recorder_.count() >= state.experiments + kRunsBetweenCheckpoints)
      checkpoint();
    if (context_.job == JobKind::draw) coverage_ = coverage_so_far(state);
  }

  void checkpoint() {
    context_.results_changed = false;
    context_.state.experiments = recorder_.count();
    if (recorder_.is_replaying()) return;
    journal_.save_checkpoint(json_line(state_json(context_.state)));
    context_.save_results();
  }

  // The job is given up, so that a resumed campaign does not come to the same stop again.
  [[noreturn]] void stop_for(const TestbedDegraded& degraded) {
    const std::string reason =
        fmt::format("{}; {}", degraded.what(), blame_last_workloads(context_));
    context_.decide(reason);
    context_.state.stability = context_.examiner->stability();
    context_.state.stability.next_control = recorder_.count();
    checkpoint();
    throw EnvironmentError(reason);
  }

  Journal& journal_;
  const CampaignHooks& hooks_;
  std::unique_ptr<Testbed> testbed_;
  const Capabilities capabilities_;
  const Settings settings_;
  const Space space_;
  const Sampler sampler_;
  Recorder recorder_;
  Context context_;
  std::uint64_t job_start_ = 0;
  std::optional<Coverage> coverage_;
};

}  // namespace

Space given_space(const Settings& settings, const Capabilities& capabilities, const Log& log) {
  Space space = parse_space(settings.space);
  if (const std::optional<WorkloadFile>& victim = settings.victim)
    space.set_victim(
        fit_to_device(victim->workload, victim->device_limits, capabilities, log).flows);
  return space;
}

ClippedSpace campaign_space(const Settings& settings, const Capabilities& capabilities) {
  ClippedSpace clipped = clip(given_space(settings, capabilities), capabilities);
  if (settings.subject) {
    const Workload subject =
        fit_to_device(*settings.subject, settings.subject_limits, capabilities, {});
    expect_fit(subject, capabilities);
    clipped.space.include(subject);
  }
  return clipped;
}

void run_campaign(Journal& journal, const CampaignHooks& hooks) {
  with_standing_recorded(journal, [&] { Campaign(journal, hooks).run(); });
}

}  // namespace lurcher
