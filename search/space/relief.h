#pragma once

#include <string_view>

#include "search/space/sampler.h"

namespace lurcher {

struct Complaint {
  std::string_view field;  // of the Problem
  std::string_view keep;   // a setting that was just moved on purpose
};

// One random step, within the space, towards a workload that no longer draws this complaint.
// False if the space leaves no such step.
bool relieve(Workload& workload, Flow& flow, Complaint complaint, const Sampler& sampler,
             Random& random);

}  // namespace lurcher
