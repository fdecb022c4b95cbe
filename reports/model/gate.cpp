#include "reports/model/gate.h"

#include <fmt/core.h>

#include <algorithm>

namespace lurcher {

Names names_of(FailOn) {
  static constexpr auto kNames = std::to_array<std::string_view>({"finding", "unexplained"});
  return kNames;
}

std::optional<std::string> gate_failure(const Report& report, FailOn fail_on) {
  const auto counts = [&](const ReportedFinding& reported) {
    return fail_on == FailOn::finding || reported.finding.limit == nullptr;
  };
  const auto found = std::ranges::find_if(report.findings, counts);
  if (found != report.findings.end())
    return fmt::format("finding {} is {}", found->finding.id(),
                       found->finding.limit == nullptr
                           ? "unexplained"
                           : "a known limit of NICs, and no --known has it");
  if (std::ranges::none_of(report.unconfirmed, &Unconfirmed::repeats)) return std::nullopt;
  return "a symptom repeated, and was not minimised; the report lists it as unconfirmed";
}

bool has_searched(const CampaignSummary& campaign) {
  return campaign.tally.by_purpose.contains(Purpose::search);
}

}  // namespace lurcher
