#pragma once

#include <optional>

#include "testbed/capabilities.h"
#include "workload/validity.h"

namespace lurcher {

// Why this testbed cannot run a valid workload, as far as its capabilities tell.
std::optional<Problem> find_misfit(const Workload& workload, const Capabilities& capabilities);

}  // namespace lurcher
