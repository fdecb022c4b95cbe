#pragma once

#include <string>
#include <vector>

#include "search/space/space.h"

namespace lurcher {

struct ClippedSpace {
  Space space;
  std::vector<std::string> losses;  // what the testbed took from it, and why
};

// The part of a space that a testbed can run. Throws InputError if the space names an endpoint
// that the testbed lacks, and EnvironmentError if nothing is left.
ClippedSpace clip(const Space& space, const Capabilities& capabilities);

// Throws InputError, at the line to blame, if no device could run any workload of the space.
void check_has_valid_workloads(const Space& space);

}  // namespace lurcher
