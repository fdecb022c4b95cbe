#include "search/judge/examiner.h"

#include <algorithm>

namespace lurcher {
namespace {

// If a disturbance starts in one run of a hundred, a healthy workload fails both repeats, each
// straight after a healthy control, once in 10,000; minimising then repeats it again. A true
// symptom that shows in nine runs of ten is confirmed 89 times in 100, and the search meets it
// again.
constexpr std::size_t kShowingsToConfirm = 2;
constexpr std::size_t kMostRepeats = 3;
constexpr int kMostControls = 8;

Limit limit_of_slowest_flow(const Verdict& verdict) {
  const auto slowest = std::ranges::min_element(
      verdict.flows, {}, [](const FlowVerdict& flow) { return flow.attained.value_or(1); });
  return slowest == verdict.flows.end() ? Limit::wire : slowest->limit;
}

}  // namespace

bool Repeats::confirmed() const { return showing.size() >= kShowingsToConfirm; }

Examiner::Examiner(Runner& runner, const Judge& judge, const Calibration& calibration)
    : runner_(runner), judge_(judge), calibration_(calibration) {}

Trial Examiner::run(const Workload& workload, Purpose purpose) {
  Experiment experiment = runner_.run(workload, purpose, [&](const Measurement& so_far) {
    return judge_.is_settled(workload, so_far);
  });
  Verdict verdict = judge_.judge(workload, experiment.measurement);
  return {std::move(experiment), std::move(verdict)};
}

bool Examiner::is_calm(const Trial& suspect) {
  auto found = calibration_.controls.find(limit_of_slowest_flow(suspect.verdict));
  if (found == calibration_.controls.end()) found = calibration_.controls.find(Limit::wire);
  // A testbed that gives no goodput has no rates to disturb.
  if (found == calibration_.controls.end()) return true;
  const auto& [limit, control] = *found;
  const Baseline& baseline = judge_.baseline();
  const double noise = limit == Limit::wire ? baseline.link_noise : baseline.rate_noise;
  const double bar = 1 - std::max(judge_.tolerated_shortfall() / 2, 2 * noise);
  Trial trial = run(control.workload, Purpose::control);
  if (control.pauses) trial.verdict.symptoms.erase(Symptom::pause_flood);
  const bool quiet = trial.verdict.symptoms.empty() || trial.workload() == suspect.workload();
  return quiet &&
         total_rate(control.workload, trial.experiment.measurement) >= bar * control.requests_per_s;
}

bool Examiner::await_calm(const Trial& suspect) {
  for (int attempt = 0; attempt < kMostControls; ++attempt) {
    if (is_calm(suspect)) return true;
  }
  return false;
}

Repeats Examiner::repeat(const Trial& suspect, Symptom symptom) {
  Repeats repeats;
  while (repeats.runs < kMostRepeats && !repeats.confirmed() && await_calm(suspect)) {
    Trial trial = run(suspect.workload(), Purpose::confirmation);
    ++repeats.runs;
    if (trial.shows(symptom)) repeats.showing.push_back(std::move(trial));
    if (repeats.showing.empty()) break;
  }
  return repeats;
}

}  // namespace lurcher
