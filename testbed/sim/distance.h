#pragma once

#include "workload/region.h"

namespace lurcher::sim {

// How far a workload lies outside a region, seen from its nearest flow.
struct Distance {
  double octaves = 0;  // past the bounds that it breaks
  int choices = 0;     // other conditions that it breaks
};
Distance distance_to(const Region& region, const Workload& workload);

}  // namespace lurcher::sim
