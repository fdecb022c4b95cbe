#pragma once

#include <vector>

#include "testbed/sim/profile.h"

namespace lurcher::sim {

// Each flow's requests a second where no anomaly holds. This shares no code with the judge's
// expectation, so that each is a check on the other.
std::vector<double> healthy_rates(const Workload& workload, const Nic& nic);

}  // namespace lurcher::sim
