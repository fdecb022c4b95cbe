#include "campaign/suite/test_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "campaign/notes.h"
#include "testbed/fit.h"
#include "workload/regions/features.h"

namespace lurcher {
namespace {

constexpr double kMillion = 1e6;

std::optional<double> microseconds_of(Metric metric, const Flow& flow, const FlowResult& result) {
  for (const auto& times : {result.round_time, result.cycle_time, result.latency}) {
    if (times) return (metric == Metric::latency ? times->p50 : times->p99).count() * kMillion;
  }
  // With one request at a time, the rate gives the mean time.
  if (metric != Metric::latency || outstanding_requests(flow) > 1 || !(result.requests_per_s > 0.0))
    return std::nullopt;
  return kMillion / *result.requests_per_s;
}

std::optional<double> value_of(Metric metric, const Flow& flow, const FlowResult& result) {
  if (traits_of(metric).is_a_time) return microseconds_of(metric, flow, result);
  if (metric == Metric::bandwidth)
    return result.goodput ? std::optional(result.goodput->gbps()) : std::nullopt;
  return result.requests_per_s ? std::optional(*result.requests_per_s / kMillion) : std::nullopt;
}

std::vector<std::size_t> flows_of(const FixedTest::Output& output, const Workload& workload) {
  if (!output.flows.empty()) return output.flows;
  std::vector<std::size_t> all(workload.flows.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void record(FixedTest::Output& output, const Experiment& experiment, const Verdict& verdict) {
  Figure& figure = output.figure;
  const Measurement& measurement = experiment.measurement;
  ++figure.attempts;
  // Symptoms are of the whole workload, and must not fall on a rail that only ran beside them.
  if (output.flows.empty()) {
    for (const Symptom symptom : verdict.symptoms) ++figure.symptom_counts[symptom];
  }
  if (measurement.outcome != Outcome::measured) {
    figure.reason = fmt::format("{}: {}", name_of(measurement.outcome), measurement.reason);
    return;
  }
  double sum = 0;
  BitRate expected;
  for (const std::size_t i : flows_of(output, experiment.workload)) {
    const auto value = value_of(figure.metric, experiment.workload.flows[i], measurement.flows[i]);
    if (!value) {
      figure.reason = "the testbed did not give this figure";
      return;
    }
    sum += *value;
    if (i < verdict.flows.size()) expected += verdict.flows[i].expected;
  }
  figure.runs.push_back({experiment.number, sum});
  if (figure.metric == Metric::bandwidth && !verdict.flows.empty())
    figure.expected = expected.gbps();
}

bool is_doubtful(const Figure& figure) {
  const bool symptoms_differ = std::ranges::any_of(
      figure.symptom_counts, [&](const auto& seen) { return 2 * seen.second == figure.attempts; });
  return symptoms_differ || (figure.estimate && !figure.estimate->is_repeated &&
                             figure.metric != Metric::tail_latency);
}

}  // namespace

void FixedTest::skip(const std::string& reason) {
  is_skipped = true;
  for (Output& output : outputs) {
    if (output.figure.reason.empty()) output.figure.reason = reason;
  }
}

TestRunner::TestRunner(Journal& journal, const SuiteHooks& hooks)
    : journal_(journal),
      hooks_(hooks),
      max_host_failures_(journal.settings().max_host_failures),
      recorder_(journal, {},
                {[this]() -> Testbed& { return testbed_for_a_run(); },
                 [this](const Experiment& experiment) { return judge(experiment); },
                 [this](const Trial& trial) { last_verdict_ = trial.verdict; }}) {
  if (!journal.capabilities()) {
    testbed_ = hooks.open_testbed();
    journal.save(testbed_->capabilities());
  }
  heading.testbed = journal.settings().testbed;
  heading.capabilities = *journal.capabilities();
  if (journal.figures()) heading.notes = load_figures(journal).notes;
  for (const std::string& text : heading.capabilities.notes) note(text);
}

Testbed& TestRunner::testbed() {
  if (!testbed_) testbed_ = hooks_.open_testbed();
  std::exchange(inspect, [](Testbed&) {})(*testbed_);
  return *testbed_;
}

Testbed& TestRunner::testbed_for_a_run() {
  stop_at_host_failures(host_failures_, max_host_failures_);
  return testbed();
}

FixedTest& TestRunner::add(FixedTest test) {
  std::optional<Problem> problem = find_problem(test.workload);
  if (!problem) problem = find_misfit(test.workload, capabilities());
  // What follows a semicolon is advice to a workload's author.
  if (problem) test.skip(problem->message.substr(0, problem->message.find("; ")));
  return tests_.emplace_back(std::move(test));
}

void TestRunner::run(FixedTest& test) {
  if (test.is_skipped) return;
  if (!recorder_.is_replaying())
    hooks_.on_progress(recorder_.count(), std::max(planned_, recorder_.count() + 1),
                       test.first().name);
  const Experiment experiment = recorder_.run(test.workload, Purpose::survey, {});
  for (FixedTest::Output& output : test.outputs) record(output, experiment, last_verdict_);
  for (const std::string& text : notes_on(experiment, capabilities())) note(text);
  host_failures_ += last_verdict_.symptoms.count(Symptom::host_failure) > 0 ? 1 : 0;
  const bool is_dangerous = std::ranges::any_of(
      last_verdict_.symptoms, [](Symptom symptom) { return traits_of(symptom).is_dangerous; });
  if (is_dangerous || experiment.measurement.outcome == Outcome::unsupported)
    test.is_skipped = true;
}

void TestRunner::run_each(std::size_t passes_left) {
  const auto runnable = std::ranges::count(tests_, false, &FixedTest::is_skipped);
  planned_ = recorder_.count() + passes_left * static_cast<std::uint64_t>(runnable);
  for (FixedTest& test : tests_) {
    if (test.is_skipped) continue;
    run(test);
    on_test(test);
  }
  save();
}

void TestRunner::repeat_doubtful(std::uint64_t budget) {
  const FigureSet set = figures();
  const std::vector<FixedTest*> tests = test_of_each_figure();
  const FixedTest* repeated = nullptr;
  for (std::size_t i = 0; i < tests.size() && recorder_.count() < budget; ++i) {
    if (tests[i] == repeated || !is_doubtful(set.figures[i])) continue;
    run(*tests[i]);
    repeated = tests[i];
  }
}

void TestRunner::note(const std::string& text) {
  if (std::ranges::count(heading.notes, text) > 0) return;
  heading.notes.push_back(text);
  hooks_.on_note(text);
}

FigureSet TestRunner::figures() const {
  FigureSet set = heading;
  for (const FixedTest& test : tests_) {
    for (const FixedTest::Output& output : test.outputs) set.figures.push_back(output.figure);
  }
  estimate_all(set.figures);
  return set;
}

std::vector<FixedTest*> TestRunner::test_of_each_figure() {
  std::vector<FixedTest*> tests;
  for (FixedTest& test : tests_) tests.insert(tests.end(), test.outputs.size(), &test);
  return tests;
}

// While it replays, the journal's figures are the later ones.
void TestRunner::save() {
  if (!recorder_.is_replaying()) journal_.save_figures(json_line(figure_set_json(figures())));
}

}  // namespace lurcher
