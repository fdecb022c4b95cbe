#include "campaign/jobs/subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "campaign/jobs/candidates.h"
#include "campaign/jobs/exploring.h"
#include "campaign/jobs/findings.h"
#include "campaign/jobs/testbed_state.h"
#include "diagnosis/remedies.h"
#include "search/space/placement.h"
#include "search/triage/triage.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

constexpr int kMostCauses = 6;

void survey_for(Context& context, const Trial& subject) {
  const Workload workload = with_relative_nodes(subject.workload(), context.capabilities);
  for (const KnownLimit& limit : known_limits()) {
    if (!could_slow(limit, workload)) continue;
    if (std::optional<Finding> finding = survey(context, limit))
      add_finding(context, std::move(*finding), Reported::no);
  }
  // What the sweeps met on the way is no answer about this workload.
  context.state.candidates.remove_if(
      [](const Candidate& one) { return is_only_slow(one.trial.verdict); });
}

// Reports a limit that the survey has found, now that it is known to slow the subject.
void report_limit(Context& context, const KnownLimit* limit) {
  std::vector<Finding>& excused = context.state.excused;
  const auto found = std::ranges::find(excused, limit, &Finding::limit);
  if (found == excused.end()) return;
  Finding finding = std::move(*found);
  excused.erase(found);
  add_finding(context, std::move(finding));
}

// The cause of the run's symptom, by way of triage and the minimiser if need be.
std::optional<Cause> find_cause(Context& context, const Trial& trial) {
  const Knowledge& knowledge = *context.knowledge;
  const std::uint64_t start = context.recorder.count();
  if (const Cause* cause = knowledge.explain(trial)) return *cause;
  const Triaged triaged = triage(trial, knowledge, *context.examiner, context.sampler);
  if (triaged.known != nullptr) return *triaged.known;

  const std::size_t before = context.state.results.findings.size();
  context.add_candidate({.trial = triaged.suspect, .is_triaged = true, .was_minimised = true});
  minimise_candidate(context);
  collect_severe_symptoms(context, start);
  if (context.state.results.findings.size() == before) return std::nullopt;
  extend_finding(context, context.state.results.findings.back().id(), trial);
  return context.state.results.findings.back().cause();
}

// The subject's last run, with as many of its causes taken out as could be.
Trial without_its_causes(Context& context, Trial trial) {
  for (int found = 0; found < kMostCauses && !trial.verdict.symptoms.empty(); ++found) {
    if (host_failure_to_confirm(context) != nullptr) break;
    const Model& model = context.knowledge->model;
    const Workload& workload = trial.workload();
    for (const KnownLimit* limit : model.limits_on(workload)) report_limit(context, limit);
    std::optional<Workload> cure;
    if (!model.limits_on(workload).empty()) cure = context.explorer().relieved(workload);
    if (!cure || cure == workload) {
      const std::optional<Cause> cause = find_cause(context, trial);
      if (!cause) break;
      if (cause->limit != nullptr) report_limit(context, cause->limit);
      cure = cause->limit != nullptr ? model.relieved(workload, nullptr, 0)
                                     : cure_for(*cause, workload, model, context.sampler);
    }
    if (!cure || cure == workload || !context.sampler.accepts(*cure)) break;
    trial = context.examiner->run(*cure, Purpose::triage);
  }
  return trial;
}

void diagnose_subject(Context& context, const Trial& subject, const Trial& relieved) {
  const Judge& judge = context.examiner->judge();
  Diagnosis diagnosis;
  diagnose_trial(context, judge, subject,
                 relieved.verdict.is_healthy() ? std::optional(relieved) : std::nullopt, diagnosis);
  std::vector<Remedy>& remedies = diagnosis.remedies;
  const bool is_new = std::ranges::count(remedies, relieved.workload(), &Remedy::workload) == 0;
  if (is_new && relieved.workload() != subject.workload() && relieved.verdict.measured) {
    remedies.push_back(
        assess_remedy(RemedyKind::relieve_causes, subject, relieved, judge.tolerated_shortfall()));
    std::stable_partition(remedies.begin(), remedies.end(), std::mem_fn(&Remedy::cured));
  }
  // The evidence for a location does not say which of several causes it is about.
  if (context.state.results.findings.size() > 1) diagnosis = {.remedies = diagnosis.remedies};
  for (Finding& finding : context.state.results.findings) {
    if (finding.extent == Finding::Extent::region) finding.diagnosis = diagnosis;
  }
  context.results_changed = true;
}

}  // namespace

void examine_subject(Context& context) {
  context.state.subject_is_examined = true;
  const std::vector<Finding>& findings = context.state.results.findings;
  const Trial trial = context.examiner->run(*context.settings.subject, Purpose::search);
  const Measurement& measurement = trial.experiment.measurement;
  if (trial.shows(Symptom::host_failure)) return;
  if (!trial.verdict.measured) {
    throw EnvironmentError(
        fmt::format("the workload is {}: {}", name_of(measurement.outcome), measurement.reason));
  }
  if (trial.verdict.symptoms.empty()) {
    return context.note(findings.empty()
                            ? "The workload shows no symptom, so there is nothing to minimise."
                            : "The workload is as fast as the slow link allows.");
  }

  if (tests_isolation(trial.workload())) {
    without_its_causes(context, trial);
    return;
  }
  if (is_only_slow(trial.verdict)) survey_for(context, trial);
  const Trial relieved = without_its_causes(context, trial);
  if (std::ranges::count(findings, Finding::Extent::region, &Finding::extent) > 0)
    diagnose_subject(context, trial, relieved);
}

}  // namespace lurcher
