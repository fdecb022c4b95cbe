#pragma once

#include <optional>
#include <string>

#include "reports/model/report.h"

// Whether a campaign passes as an acceptance test.
namespace lurcher {

enum class FailOn { finding, unexplained };
Names names_of(FailOn);

// Why the gate fails, if it does. A symptom that repeated counts, even if it was not minimised.
std::optional<std::string> gate_failure(const Report& report, FailOn fail_on);

// A campaign that has run no workload of its space has shown nothing healthy.
bool has_searched(const CampaignSummary& campaign);

}  // namespace lurcher
