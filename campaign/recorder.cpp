#include "campaign/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "search/judge/readings.h"
#include "support/process/interrupt.h"
#include "workload/format/writer.h"

namespace lurcher {
namespace {

constexpr int kMostFailuresInARow = 10;

void stop_if_pauses_linger(const Measurement& measurement) {
  if (!measurement.lingering) return;
  throw EnvironmentError(
      "pause frames went on after the traffic had stopped, so no more is sent; check the NICs and "
      "the switch (a storm may need a port reset) before going on");
}

// The space may be wrong for this testbed, or the disk full; the first error is the one to tell.
void record_end(Journal& journal, const Standing& standing) {
  try {
    journal.save(standing);
  } catch (const EnvironmentError&) {
    if (standing.status == Status::finished) throw;
  }
}

}  // namespace

Recorder::Recorder(Journal& journal, Budget budget, Hooks hooks)
    : journal_(journal), budget_(budget), hooks_(std::move(hooks)) {
  const Tally tally = journal.tally();
  recorded_ = tally.experiments;
  spent_ = tally.time;
}

std::optional<Seconds> Recorder::time_left() const {
  std::optional<Seconds> left;
  if (budget_.experiments && count_ > 0) {
    const std::uint64_t remaining = *budget_.experiments - std::min(count_, *budget_.experiments);
    left = spent_ * static_cast<double>(remaining) / static_cast<double>(count_);
  }
  if (budget_.time)
    left = std::min(left.value_or(*budget_.time), std::max(*budget_.time - spent_, Seconds(0)));
  return left;
}

Experiment Recorder::run(const Workload& workload, Purpose purpose, const IsEnough& is_enough) {
  throw_if_interrupted();
  std::optional<Trial> recorded = replayed(workload);
  const bool is_live = !recorded;
  Trial trial = is_live ? run_live(workload, purpose, is_enough) : std::move(*recorded);
  ++count_;
  hooks_.on_trial(trial);
  if (is_live) check_testbed_health(trial.experiment.measurement);
  return std::move(trial.experiment);
}

std::optional<Trial> Recorder::replayed(const Workload& workload) {
  if (!is_replaying()) return std::nullopt;
  Experiment experiment = journal_.experiment(count_ + 1);
  if (workload_id(experiment.workload) == workload_id(workload)) {
    experiment.workload = workload;
    return judged(std::move(experiment));
  }
  // Another release went another way from here. Its runs still count.
  count_ = recorded_;
  return std::nullopt;
}

Trial Recorder::run_live(const Workload& workload, Purpose purpose, const IsEnough& is_enough) {
  if ((budget_.experiments && count_ >= *budget_.experiments) ||
      (budget_.time && spent_ >= *budget_.time)) {
    throw BudgetSpent();
  }
  Testbed& testbed = hooks_.testbed();
  // Starting the testbed is no part of any experiment's time.
  const Clock::time_point start = last_end_.value_or(Clock::now());
  plan_.serial = count_ + 1;
  plan_.is_enough = is_enough;
  // The search must see now exactly what a resumed one will read back.
  Experiment experiment{count_ + 1, purpose, workload,
                        measurement_from_json(measurement_json(testbed.run(workload, plan_)))};
  experiment.duration = last_end_.emplace(Clock::now()) - start;
  spent_ += experiment.duration;
  Trial trial = judged(std::move(experiment));
  journal_.append(trial.experiment,
                  purpose == Purpose::calibration ? std::nullopt : std::optional(trial.verdict));
  return trial;
}

Trial Recorder::judged(Experiment experiment) const {
  discard_impossible_readings(experiment.workload, experiment.measurement);
  Verdict verdict = hooks_.judge(experiment);
  return {std::move(experiment), std::move(verdict)};
}

void Recorder::check_testbed_health(const Measurement& measurement) {
  stop_if_pauses_linger(measurement);
  failures_in_a_row_ = measurement.outcome == Outcome::failed ? failures_in_a_row_ + 1 : 0;
  if (failures_in_a_row_ < kMostFailuresInARow) return;
  throw EnvironmentError(fmt::format("{} experiments in a row could not be set up; the last: {}",
                                     failures_in_a_row_, measurement.reason));
}

void stop_at_host_failures(std::uint32_t failures, std::uint32_t most) {
  if (failures == 0 || failures < most) return;
  throw EnvironmentError(fmt::format(
      "a host has failed {} times, so no more is sent; to go on all the same, resume with a "
      "larger --max-host-failures",
      failures));
}

void with_standing_recorded(Journal& journal, const std::function<void()>& work) {
  journal.save(Standing{Status::running});
  try {
    work();
  } catch (const Interrupted&) {
    record_end(journal, {Status::interrupted});
    throw;
  } catch (const std::exception& error) {
    record_end(journal, {Status::stopped, error.what()});
    throw;
  }
  record_end(journal, {Status::finished});
}

Experiment PlainRunner::run(const Workload& workload, Purpose purpose, const IsEnough& is_enough) {
  throw_if_interrupted();
  ++plan_.serial;
  plan_.is_enough = is_enough;
  Experiment experiment{plan_.serial, purpose, workload, testbed_.run(workload, plan_)};
  discard_impossible_readings(workload, experiment.measurement);
  stop_if_pauses_linger(experiment.measurement);
  return experiment;
}

}  // namespace lurcher
