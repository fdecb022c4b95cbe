#include "reports/wording.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "support/text.h"

namespace lurcher {
namespace {

std::string what_happens(const Finding& finding) {
  const Verdict& verdict = finding.reproducer().verdict;
  switch (finding.symptom()) {
    case Symptom::host_failure:
      return "A host hangs or dies";
    case Symptom::data_corruption:
      return "Data arrives corrupted";
    case Symptom::suspected_deadlock:
      return "Traffic halts under pauses that outlast it, as in a deadlock,";
    case Symptom::pause_storm:
      return "A NIC sends pauses without end";
    case Symptom::pause_flood:
      return fmt::format("The link is paused {} of the time",
                         format_share(verdict.pause_ratio.value_or(0)));
    case Symptom::error_completion:
      return "Requests complete with errors";
    case Symptom::livelock:
      return "The wire stays busy and almost nothing arrives";
    case Symptom::stall:
      return "Traffic stops";
    case Symptom::throughput_collapse:
      return fmt::format("Throughput collapses to {} of what is expected",
                         format_share(verdict.attained.value_or(0)));
    case Symptom::starvation:
      return "A flow or a QP is starved";
    case Symptom::latency_spike:
      break;
  }
  return "Latency spikes";
}

}  // namespace

std::string headline(const Finding& finding) {
  std::vector<std::string> conditions =
      describe(finding.evidence.region, finding.reproducer().workload().flows.size());
  std::string when = "for every workload that was tried";
  if (!conditions.empty()) {
    const std::string last = conditions.back();
    conditions.pop_back();
    when = conditions.empty() ? "when " + last
                              : fmt::format("when {} and {}", join(conditions, ", "), last);
  }
  if (finding.extent == Finding::Extent::one_workload)
    when = "under one workload, which was not run again";
  if (finding.extent == Finding::Extent::whole_link) {
    when = "even for plain large messages" + (finding.evidence.region.direction ? " " + when : "");
  }
  return fmt::format("{} {}.", what_happens(finding), when);
}

std::optional<std::string> fidelity_warning(Fidelity fidelity) {
  if (fidelity == Fidelity::synthetic)
    return "Synthetic: these figures come from a simulation, not from any NIC.";
  if (fidelity == Fidelity::soft_roce)
    return "Soft-RoCE: real verbs traffic, but through a software NIC, not an RNIC.";
  return std::nullopt;
}

std::string symptom_list(const Symptoms& symptoms) {
  std::vector<std::string> names;
  for (const Symptom symptom : symptoms) names.push_back(spaced(name_of(symptom)));
  return names.empty() ? "none" : join(names, ", ");
}

std::string limit_phrase(Limit limit) {
  constexpr auto kPhrases = std::to_array<std::string_view>(
      {"the link", "PCIe", "the NIC's packet rate", "the software NIC's CPUs", "the posting rate",
       "the window over the round trip", "its own pacing"});
  return std::string(kPhrases[static_cast<std::size_t>(limit)]);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string spaced(std::string_view name) { return join(split(name, "_"), " "); }

std::string short_number(double value) {
  constexpr std::array kSuffixes{"", "k", "M", "G", "T"};
  std::size_t thousands = 0;
  for (; std::abs(value) >= 999.5 && thousands + 1 < kSuffixes.size(); ++thousands) value /= 1000;
  return fmt::format("{:.3g}{}", value, kSuffixes[thousands]);
}

std::string rate_or_unknown(std::optional<BitRate> rate) {
  return rate ? format_rate(*rate) : "unknown";
}

std::string share_or_unknown(std::optional<double> share) {
  return share ? format_share(*share) : "unknown";
}

std::optional<BitRate> total_goodput(const Measurement& measurement) {
  if (measurement.flows.empty()) return std::nullopt;
  BitRate total;
  for (const FlowResult& flow : measurement.flows) {
    if (!flow.goodput) return std::nullopt;
    total += *flow.goodput;
  }
  return total;
}

BitRate total_expected(const Verdict& verdict) {
  BitRate total;
  for (const FlowVerdict& flow : verdict.flows) total += flow.expected;
  return total;
}

}  // namespace lurcher
