#pragma once

#include <optional>

#include "testbed/capabilities.h"
#include "testbed/log.h"
#include "workload/format/workload_file.h"
#include "workload/validity.h"

namespace lurcher {

// The message for a name that is not one of the testbed's endpoints.
std::string unknown_endpoint(const std::string& name, const Capabilities& capabilities);

// Why this testbed cannot run a valid workload, as far as its capabilities show.
std::optional<Problem> find_misfit(const Workload& workload, const Capabilities& capabilities);

// Fills in what a workload's file leaves to the device, and logs each value that changes.
Workload fit_to_device(Workload workload, DeviceLimits limits, const Capabilities& capabilities,
                       const Log& log);

// For a workload that the user gave. Both throw InputError for an endpoint that the testbed
// lacks. The second also throws EnvironmentError if the testbed cannot run the workload.
void expect_endpoints(const Workload& workload, const Capabilities& capabilities);
void expect_fit(const Workload& workload, const Capabilities& capabilities);

}  // namespace lurcher
