#include "reports/markdown_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "reports/wording.h"
#include "support/text.h"
#include "workload/writer.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostUnconfirmedShown = 20;

std::string rate_or_unknown(std::optional<BitRate> rate) {
  return rate ? format_rate(*rate) : "unknown";
}

std::string share_or_unknown(std::optional<double> share) {
  return share ? format_share(*share) : "unknown";
}

// The neighbour's file as a diff against the reproducer's.
std::string difference(const Workload& reproducer, const Workload& neighbour) {
  const std::vector<std::string> before = split(trimmed(workload_yaml(reproducer)), "\n");
  const std::vector<std::string> after = split(trimmed(workload_yaml(neighbour)), "\n");
  std::string text;
  auto old_line = before.begin();
  for (auto new_line = after.begin(); new_line != after.end(); ++new_line) {
    const auto kept = std::find(old_line, before.end(), *new_line);
    const auto next_kept = kept != before.end()
                               ? kept
                               : std::find_first_of(old_line, before.end(), new_line, after.end());
    for (; old_line != next_kept; ++old_line) text += "-" + *old_line + "\n";
    text += (kept == before.end() ? "+" : " ") + *new_line + "\n";
    if (kept != before.end()) ++old_line;
  }
  for (; old_line != before.end(); ++old_line) text += "-" + *old_line + "\n";
  return text;
}

class MarkdownWriter {
 public:
  explicit MarkdownWriter(const Report& report) : report_(report) {}

  std::string write() {
    write_summary();
    std::size_t number = 0;
    for (const Finding& finding : report_.results.findings) write_finding(finding, ++number);
    write_unconfirmed();
    write_coverage();
    write_environment();
    return text_;
  }

 private:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }

  void write_summary() {
    const std::vector<Finding>& findings = report_.results.findings;
    line("# Lurcher report\n");
    if (const auto warning = fidelity_warning(report_.capabilities.fidelity))
      line("> **{}**\n", *warning);
    line("{} in {} and {}, on testbed {} with space {} and seed {}.\n",
         findings.empty() ? "No finding" : counted(findings.size(), "finding"),
         counted(report_.tally.experiments, "experiment"), format_duration(report_.tally.time),
         markdown_text(report_.settings.testbed), markdown_text(report_.settings.space.name),
         report_.settings.seed);
    if (const Standing& standing = report_.standing; standing.status != Status::finished) {
      line("**The campaign is unfinished** ({}{}). `lurcher resume` continues it.\n",
           name_of(standing.status),
           standing.reason.empty() ? "" : ": " + markdown_text(standing.reason));
    }
    for (std::size_t i = 0; i < findings.size(); ++i)
      line("{}. {}", i + 1, markdown_text(headline(findings[i])));
    if (!findings.empty()) line("");
    for (const std::string& note : report_.results.notes) line("{}\n", markdown_text(note));
  }

  void write_figures(std::string_view label, const Trial& trial) {
    line("| {} | {} | {} | {} | {} | {}{} |", label, trial.experiment.number,
         rate_or_unknown(total_goodput(trial.experiment.measurement)),
         trial.verdict.measured ? format_rate(total_expected(trial.verdict)) : "unknown",
         share_or_unknown(trial.verdict.pause_ratio), symptom_list(trial.verdict.symptoms),
         trial.verdict.oscillating ? " (oscillating)" : "");
  }

  void write_finding(const Finding& finding, std::size_t number) {
    const Minimised& evidence = finding.evidence;
    const Trial& reproducer = finding.reproducer();
    line("## Finding {}: {} ({})\n", number, symptom_list({finding.symptom()}), finding.id());
    line("{}\n", markdown_text(headline(finding)));
    line("| | Experiment | Goodput | Expected | Paused | Symptoms |\n|---|---|---|---|---|---|");
    for (const Trial& trial : evidence.reproducer.showing) write_figures("Reproducer", trial);
    if (evidence.healthy_neighbour) write_figures("Healthy neighbour", *evidence.healthy_neighbour);
    line("\nThe reproducer showed it in {} of {} runs.", evidence.reproducer.showing.size(),
         evidence.reproducer.runs);
    if (!reproducer.verdict.flows.empty()) {
      line("In good health it would be limited by {}.",
           limit_phrase(reproducer.verdict.flows[0].limit));
    }
    if (!reproducer.verdict.measured)
      line("{}", markdown_text(reproducer.experiment.measurement.reason));
    if (evidence.inside.drawn > 0) {
      line("Of {} drawn at random within the conditions, {} showed it too.",
           counted(evidence.inside.drawn, "workload"), evidence.inside.held);
    }
    write_conditions(finding);
    write_signals(finding);
    line("\nThe reproducer, `findings/{}/workload.yaml`:\n", finding.id());
    line("```yaml\n{}```\n", workload_yaml(reproducer.workload()));
    if (!evidence.healthy_neighbour) return;
    line("One step away it is healthy (`healthy.yaml` beside it):\n");
    line("```diff\n{}```\n",
         difference(reproducer.workload(), evidence.healthy_neighbour->workload()));
  }

  void write_conditions(const Finding& finding) {
    const Region& region = finding.evidence.region;
    const std::vector<std::string> sentences =
        describe(region, finding.reproducer().workload().flows.size());
    if (sentences.empty()) return;
    line("\n| Condition | Measured healthy at |\n|---|---|");
    for (std::size_t i = 0; i < sentences.size(); ++i) {
      std::vector<std::string> healthy;
      if (i < region.conditions.size()) {
        const Condition& condition = region.conditions[i];
        for (const std::optional<Level>& level :
             {condition.healthy_below, condition.healthy_above}) {
          if (level) healthy.push_back(condition.feature->type.format(*level));
        }
      }
      line("| {} | {} |", markdown_text(sentences[i]), join(healthy, " and "));
    }
  }

  // The signs of trouble that rose against the healthy neighbour.
  void write_signals(const Finding& finding) {
    if (!finding.evidence.healthy_neighbour) return;
    const Readings& healthy = finding.evidence.healthy_neighbour->experiment.measurement.endpoints;
    bool has_header = false;
    for (const auto& [name, reading] : finding.reproducer().experiment.measurement.endpoints) {
      for (const auto& [signal, value] : reading.signals) {
        const auto before = healthy.contains(name) ? healthy.at(name).signal(signal) : std::nullopt;
        if (signal <= Signal::rx_packets || !before || value <= 2 * *before) continue;
        if (!std::exchange(has_header, true)) {
          line(
              "\n| Signal, a second | Endpoint | Reproducer | Healthy neighbour "
              "|\n|---|---|---|---|");
        }
        line("| {} | {} | {:.4g} | {:.4g} |", name_of(signal), markdown_text(name), value, *before);
      }
    }
  }

  void write_unconfirmed() {
    const std::vector<Unconfirmed>& entries = report_.results.unconfirmed;
    if (entries.empty()) return;
    line("## Unconfirmed\n\nThese are not findings. Their workloads are in `report.json`.\n");
    line("| Experiment | Symptoms | Why it is unconfirmed |\n|---|---|---|");
    for (std::size_t i = 0; i < std::min(entries.size(), kMostUnconfirmedShown); ++i) {
      line("| {} | {} | {} |", entries[i].trial.experiment.number,
           symptom_list(entries[i].trial.verdict.symptoms), markdown_text(entries[i].reason));
    }
    if (entries.size() > kMostUnconfirmedShown)
      line("\nAnd {} more.", entries.size() - kMostUnconfirmedShown);
    line("");
  }

  template <NamedEnum Enum>
  static std::string counts(const std::map<Enum, std::uint64_t>& by_name) {
    std::vector<std::string> parts;
    parts.reserve(by_name.size());
    for (const auto& [value, count] : by_name)
      parts.push_back(fmt::format("{} {}", count, name_of(value)));
    return parts.empty() ? "none" : join(parts, ", ");
  }

  void write_coverage() {
    line("## What was searched\n");
    line("Experiments by purpose: {}. By outcome: {}.", counts(report_.tally.by_purpose),
         counts(report_.tally.by_outcome));
    if (report_.results.dismissed > 0) {
      line("{} showed a symptom once, and none when repeated.",
           counted(report_.results.dismissed, "workload"));
    }
    line("\nConditions hold within this space. A setting that is not listed was not varied.\n");
    line("| Setting | Values |\n|---|---|");
    for (const auto& [name, values] : report_.space)
      line("| {} | {} |", name, markdown_text(values));
    if (!report_.losses.empty()) line("\nThe testbed could not run all of the space:\n");
    for (const std::string& loss : report_.losses) line("- {}", markdown_text(loss));
    line("");
  }

  void write_environment() {
    line("## Environment\n\nLurcher {}.\n", report_.version);
    for (const Endpoint& endpoint : report_.capabilities.endpoints) {
      std::vector<std::string> facts{"link " + rate_or_unknown(endpoint.link)};
      for (const auto& [name, value] : endpoint.environment)
        facts.push_back(fmt::format("{} {}", name, value));
      line("- Endpoint {}: {}", markdown_text(endpoint.name), markdown_text(join(facts, "; ")));
    }
  }

  const Report& report_;
  std::string text_;
};

}  // namespace

std::string markdown_text(std::string_view text) {
  constexpr std::string_view kSpecial = "\\`*_[]<|&~#$!";
  const auto is_word_character = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool within_a_word =
        text[i] == '_' && is_word_character(i - 1) && is_word_character(i + 1);
    if (kSpecial.find(text[i]) != std::string_view::npos && !within_a_word) safe += '\\';
    safe += std::iscntrl(static_cast<unsigned char>(text[i])) != 0 ? ' ' : text[i];
  }
  return safe;
}

std::string report_markdown(const Report& report) { return MarkdownWriter(report).write(); }

}  // namespace lurcher
