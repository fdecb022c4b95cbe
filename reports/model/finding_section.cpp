#include "reports/model/finding_section.h"

#include <fmt/core.h>

#include <algorithm>

#include "reports/model/charts.h"
#include "reports/model/wording.h"
#include "support/text.h"
#include "workload/format/writer.h"
#include "workload/import/perftest_export.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostPerftestLines = 4;

std::string expected_text(const Verdict& verdict) {
  return verdict.measured ? format_rate(total_expected(verdict)) : "unknown";
}

// Beside a victim, the figures are the victim's.
Trial judged_part(Trial trial) {
  if (!tests_isolation(trial.workload()) || !trial.verdict.measured) return trial;
  for (std::size_t i = trial.workload().flows.size(); i-- > 0;) {
    if (trial.workload().flows[i].victim) continue;
    const auto drop = [i](auto& list) {
      list.erase(list.begin() + static_cast<std::ptrdiff_t>(i));
    };
    drop(trial.verdict.flows);
    drop(trial.experiment.measurement.flows);
    drop(trial.experiment.workload.flows);
  }
  return trial;
}

page::Figures key_figures(const Finding& finding) {
  const Trial trial = judged_part(finding.reproducer());
  const Repeats& repeats = finding.evidence.reproducer;
  const bool is_slow = std::ranges::any_of(finding.symptoms(), is_a_shortfall);
  page::Figures figures{{{"Expected", expected_text(trial.verdict)},
                         {"Measured", rate_or_unknown(total_goodput(trial.experiment.measurement)),
                          is_slow ? page::Tone::bad : page::Tone::plain}}};
  if (trial.verdict.pause_ratio > 0.0) {
    figures.figures.push_back(
        {"Paused", share_or_unknown(trial.verdict.pause_ratio),
         trial.shows(Symptom::pause_flood) ? page::Tone::bad : page::Tone::plain});
  }
  if (finding.curve && finding.curve->knee)
    figures.figures.push_back(
        {"Knee", fmt::format("{} at {}", finding.curve->feature->name, knee_of(finding))});
  if (finding.deepest || finding.limit != nullptr)
    figures.figures.push_back(
        {"At worst", format_share(finding.worst().attained()), page::Tone::bad});
  figures.figures.push_back(
      {"Repeats", fmt::format("{} of {}", repeats.showing.size(), repeats.runs)});
  figures.figures.push_back({"Location", spaced(name_of(finding.diagnosis.location))});
  const std::vector<Remedy>& remedies = finding.diagnosis.remedies;
  if (const auto cure = std::ranges::find(remedies, true, &Remedy::cured); cure != remedies.end())
    figures.figures.push_back({"Cured by", spaced(name_of(cure->kind)), page::Tone::good});
  return figures;
}

page::Section limit_section(const Finding& finding) {
  const KnownLimit& limit = *finding.limit;
  page::Section section{"Cause"};
  section.say(fmt::format("{} is a limit that RNICs have by design ({}). {}", limit.title,
                          limit.source, limit.advice));
  const Curve& curve = *finding.curve;
  section.add(curve_chart(curve));
  if (curve.points.size() < 2) return section;
  page::Table table{{curve.feature->name}, {{"Of the expected rate"}}};
  for (const Curve::Point& point : curve.points) {
    table.header.push_back(curve.feature->type.format(point.level));
    table.rows[0].emplace_back(format_share(point.attained));
  }
  section.add(table);
  return section;
}

void add_other_conditions(page::Section& section, const Finding& finding) {
  const std::size_t flows = finding.reproducer().workload().flows.size();
  if (!finding.evidence.exposed_by.empty()) {
    section.say(fmt::format(
        "It shows as a symptom only where the expected rate is high enough: here, where {}. "
        "Changing that makes nothing faster.",
        join(describe({finding.evidence.exposed_by}, flows), " and ")));
  }
  page::Bullets further;
  for (const Region& region : finding.evidence.more_regions)
    further.items.push_back(join(describe(region, flows), ", "));
  if (!further.items.empty()) {
    section.say(finding.extent == Finding::Extent::one_workload
                    ? "These were avoided too:"
                    : "The same cause also shows where:");
  }
  section.add(further);
}

page::Section conditions_section(const Report& report, const ReportedFinding& reported) {
  const Minimised& evidence = reported.finding.evidence;
  const Region& region = evidence.region;
  const std::vector<std::string> sentences =
      describe(region, reported.finding.reproducer().workload().flows.size());
  page::Table table{{"Condition", "Measured healthy at"}};
  for (std::size_t i = 0; i < sentences.size(); ++i) {
    std::vector<std::string> healthy;
    if (i < region.conditions.size()) {
      const Condition& condition = region.conditions[i];
      for (const std::optional<Level>& level : {condition.healthy_below, condition.healthy_above}) {
        if (level) healthy.push_back(condition.feature->type.format(*level));
      }
    }
    table.rows.push_back({sentences[i], join(healthy, " and ")});
  }
  page::Section section{"Conditions"};
  section.add(table);
  if (evidence.inside.drawn > 0) {
    section.say(fmt::format("Of {} drawn at random within the conditions, {} showed it too.",
                            counted(evidence.inside.drawn, "workload"), evidence.inside.held),
                page::Tone::quiet);
  }
  add_other_conditions(section, reported.finding);
  if (reported.finding.limit == nullptr) {
    section.add(boundary_charts(report, reported));
  } else {
    section.say(
        "These hold for the survey's traffic. 'lurcher check' says what the limit does to any "
        "other.",
        page::Tone::quiet);
  }
  return section;
}

page::Row run_row(const char* label, const Trial& run) {
  const Trial trial = judged_part(run);
  return {
      label,
      std::to_string(trial.experiment.number),
      rate_or_unknown(total_goodput(trial.experiment.measurement)),
      expected_text(trial.verdict),
      share_or_unknown(trial.verdict.pause_ratio),
      symptom_list(trial.verdict.symptoms) + (trial.verdict.oscillating ? " (oscillating)" : "")};
}

void add_perftest_lines(page::Section& section, const Finding& finding) {
  std::string lines;
  const auto add = [&](const char* label, const Workload& workload) {
    const PerftestExport exported = export_perftest(workload);
    const std::size_t pairs = exported.pairs.size();
    if (pairs == 0) return false;
    const bool is_cut = pairs > kMostPerftestLines;
    lines += fmt::format("# {}{}\n", label,
                         is_cut ? fmt::format(": the first of {} clients at once", pairs) : "");
    for (const PerftestPair& pair : std::span(exported.pairs).first(is_cut ? 1 : pairs))
      lines += pair.client + " SERVER\n";
    return true;
  };
  const std::optional<Trial>& neighbour = finding.evidence.healthy_neighbour;
  // The neighbour's commands alone would show nothing.
  if (!add("the reproducer", finding.reproducer().workload())) return;
  if (neighbour) add("the healthy neighbour", neighbour->workload());
  section.add(page::Code{"sh", lines});
}

page::Section worst_section(const Finding& finding) {
  page::Section section{"The worst case", "", true};
  if (finding.worst().workload() == finding.reproducer().workload()) return section;
  section.add(page::Code{"yaml", workload_yaml(finding.worst().workload())});
  return section;
}

page::Section reproducer_section(const Finding& finding) {
  const Trial& reproducer = finding.reproducer();
  const std::optional<Trial>& neighbour = finding.evidence.healthy_neighbour;
  const std::string yaml = workload_yaml(reproducer.workload());
  page::Section section{"Reproducer"};
  page::Table runs{{"Run", "Experiment", "Goodput", "Expected", "Paused", "Symptoms"}};
  for (const Trial& trial : finding.evidence.reproducer.showing)
    runs.rows.push_back(run_row("Reproducer", trial));
  if (neighbour) {
    runs.rows.push_back(run_row("Healthy neighbour", *neighbour));
    section.add(page::Comparison{"The smallest workload that shows it",
                                 "One step away, measured healthy",
                                 page::compare_lines(yaml, workload_yaml(neighbour->workload()))});
  } else {
    section.add(page::Code{"yaml", yaml});
  }
  if (finding.deepest) runs.rows.push_back(run_row("Worst case", *finding.deepest));
  section.add(runs);
  add_perftest_lines(section, finding);
  if (!reproducer.verdict.flows.empty() && !tests_isolation(reproducer.workload())) {
    section.say(fmt::format("On a healthy testbed it would be limited by {}.",
                            limit_phrase(reproducer.verdict.flows[0].limit)),
                page::Tone::quiet);
  }
  section.say(reproducer.experiment.measurement.reason);
  return section;
}

page::Section counters_section(const Finding& finding) {
  page::Section section{"Counters"};
  section.add(series_charts(finding));
  page::Table table{{"Counter that rose", "Endpoint", "Per request", "In the neighbour",
                     "Per second", "In the neighbour"}};
  for (const MovedCounter& moved : finding.counters) {
    table.rows.push_back({moved.name, moved.endpoint, short_number(moved.per_request),
                          short_number(moved.healthy_per_request), short_number(moved.per_s),
                          short_number(moved.healthy_per_s)});
  }
  section.add(table);
  const Measurement& measurement = finding.reproducer().experiment.measurement;
  for (const FlowResult& flow : measurement.flows) {
    for (const auto& [status, count] :
         flow.vendor_errors.empty() ? flow.errors : flow.vendor_errors)
      section.say(fmt::format("{} ended with {}.", counted(count, "request"), status));
  }
  for (const auto& [endpoint, events] : measurement.device_events)
    section.say(fmt::format("The device of {} reported {}.", endpoint, join(events, ", ")));
  return section;
}

page::Section diagnosis_section(const Diagnosis& diagnosis) {
  page::Section section{"Location and remedies"};
  if (!diagnosis.evidence.empty())
    section.say(fmt::format("Location: {}.", spaced(name_of(diagnosis.location))));
  section.add(page::Bullets{diagnosis.evidence});
  page::Table table{{"Remedy tried", "Change", "Restored", "Result", "Cost"}};
  for (const Remedy& remedy : diagnosis.remedies) {
    table.rows.push_back({spaced(name_of(remedy.kind)), remedy.change,
                          share_or_unknown(remedy.restored),
                          remedy.cured ? page::Cell("cured", page::Tone::good)
                                       : page::Cell("did not cure it", page::Tone::quiet),
                          remedy.cost});
  }
  section.add(table);
  return section;
}

}  // namespace

std::string finding_label(const Finding& finding) {
  return finding.limit != nullptr ? spaced(finding.limit->name) : symptom_list({finding.symptom()});
}

page::Section finding_section(const Report& report, const ReportedFinding& reported,
                              std::string title) {
  const Finding& finding = reported.finding;
  page::Section section{std::move(title), "finding-" + finding.id()};
  section.say(headline(finding));
  if (const auto victim = victim_sentence(finding.worst())) section.say("At worst: " + *victim);
  section.add(key_figures(finding));
  if (report.fleet) {
    const auto spread = std::ranges::find(report.fleet->spreads, finding.id(), &Spread::id);
    section.say(fmt::format("It showed in {}: {}. The evidence here is from {}.",
                            counted(spread->showing.size(), "run"),
                            reach_phrase(*spread, *report.fleet),
                            report.campaigns[reported.campaign].folder));
  }
  if (finding.limit != nullptr) section.add(limit_section(finding));
  section.add(conditions_section(report, reported));
  section.add(reproducer_section(finding));
  section.add(worst_section(finding));
  section.add(counters_section(finding));
  section.add(diagnosis_section(finding.diagnosis));
  return section;
}

}  // namespace lurcher
