#pragma once

#include <memory>

#include "testbed/sim/profile.h"
#include "testbed/testbed.h"

namespace lurcher::sim {

// A measurement depends on the workload and on `RunPlan::serial` alone.
std::unique_ptr<Testbed> open_simulator(Profile profile);

}  // namespace lurcher::sim
