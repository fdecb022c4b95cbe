#include "reports/json_report.h"

#include "reports/wording.h"
#include "support/json_fields.h"
#include "workload/writer.h"

namespace lurcher {
namespace {

Json labels(Fidelity fidelity) {
  return {{"format", 1},
          {"synthetic", fidelity == Fidelity::synthetic},
          {"fidelity", name_of(fidelity)}};
}

void add_symptoms(Json& json, const Symptoms& symptoms) {
  json["symptom"] = name_of(*symptoms.begin());
  json["symptoms"] = write_json(std::vector(symptoms.begin(), symptoms.end()));
}

Json figures_json(const Trial& trial) {
  return {{"experiment", trial.experiment.number},
          {"goodput_gbps", write_json(total_goodput(trial.experiment.measurement))},
          {"expected_gbps", write_json(total_expected(trial.verdict))},
          {"attained", write_json(trial.verdict.attained)},
          {"pause_ratio", write_json(trial.verdict.pause_ratio)},
          {"oscillating", trial.verdict.oscillating}};
}

Json finding_json(const Finding& finding) {
  const Minimised& evidence = finding.evidence;
  const Workload& workload = finding.reproducer().workload();
  const std::optional<Trial>& neighbour = evidence.healthy_neighbour;
  Json json{{"id", finding.id()}};
  add_symptoms(json, finding.symptoms());
  json["summary"] = headline(finding);
  json["extent"] = name_of(finding.extent);
  json["conditions"] = region_json(evidence.region, workload.flows.size());
  json["measured"] = figures_json(finding.reproducer());
  json["neighbour_measured"] = neighbour ? figures_json(*neighbour) : Json();
  json["repeats"] = {{"showing", evidence.reproducer.showing.size()},
                     {"runs", evidence.reproducer.runs}};
  json["samples_inside"] = {{"showing", evidence.inside.held}, {"runs", evidence.inside.drawn}};
  json["first_seen"] = finding.first_seen;
  json["experiments"] = finding.experiments;
  json["location"] = "unknown";
  json["remedies"] = Json::array();
  json["workload"] = canonical_json(workload);
  json["healthy_neighbour"] = neighbour ? canonical_json(neighbour->workload()) : Json();
  return json;
}

Json unconfirmed_json(const Unconfirmed& entry) {
  Json json{{"id", workload_id(entry.trial.workload())}};
  add_symptoms(json, entry.trial.verdict.symptoms);
  json["reason"] = entry.reason;
  json["measured"] = figures_json(entry.trial);
  json["workload"] = canonical_json(entry.trial.workload());
  return json;
}

Json trial_in_full(const Trial& trial) {
  return {{"experiment", trial.experiment.number},
          {"verdict", verdict_json(trial.verdict)},
          {"measurement", measurement_json(trial.experiment.measurement)}};
}

}  // namespace

Json report_json(const Report& report) {
  Json json = labels(report.capabilities.fidelity);
  json["lurcher"] = report.version;
  json["status"] = name_of(report.standing.status);
  if (!report.standing.reason.empty()) json["reason"] = report.standing.reason;
  json["testbed"] = report.settings.testbed;
  json["space"] = report.settings.space.name;
  json["seed"] = report.settings.seed;
  json["strategy"] = name_of(report.settings.strategy.kind);
  json["experiments"] = report.tally.experiments;
  json["seconds"] = report.tally.time.count();
  json["experiments_by_purpose"] = write_json(report.tally.by_purpose);
  json["experiments_by_outcome"] = write_json(report.tally.by_outcome);
  json["notes"] = report.results.notes;
  json["findings"] = json["unconfirmed"] = Json::array();
  for (const Finding& finding : report.results.findings)
    json["findings"].push_back(finding_json(finding));
  for (const Unconfirmed& entry : report.results.unconfirmed)
    json["unconfirmed"].push_back(unconfirmed_json(entry));
  json["dismissed"] = report.results.dismissed;
  json["capabilities"] = capabilities_json(report.capabilities);
  return json;
}

Json evidence_json(const Report& report, const Finding& finding) {
  Json json = labels(report.capabilities.fidelity);
  json.update(finding_json(finding));
  for (const Trial& trial : finding.evidence.reproducer.showing)
    json["runs"].push_back(trial_in_full(trial));
  if (const auto& neighbour = finding.evidence.healthy_neighbour)
    json["neighbour_run"] = trial_in_full(*neighbour);
  json["capabilities"] = capabilities_json(report.capabilities);
  return json;
}

Json measured_json(const Workload& workload, const Measured& measured, Fidelity fidelity) {
  Json json = labels(fidelity);
  json["workload_id"] = workload_id(workload);
  if (measured.verdict) json["verdict"] = verdict_json(*measured.verdict);
  json.update(measurement_json(measured.measurement));
  json["workload"] = canonical_json(workload);
  return json;
}

}  // namespace lurcher
