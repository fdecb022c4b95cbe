#pragma once

#include <vector>

#include "search/judge/demand.h"

namespace lurcher {

// Requests a second for each flow when all grow alike until something is full, and what was.
struct Allotment {
  double requests_per_s = 0;
  Limit limit = Limit::wire;
};
std::vector<Allotment> share_fairly(const std::vector<Demand>& demands);

// The share of the time that each resource is busy when the flows run at these rates.
std::map<Resource, double> utilisation(const std::vector<Demand>& demands,
                                       const std::vector<double>& requests_per_s);

// The least that a flow gets under any of the common ways of sharing: by flow, by QP, a request
// from each QP in turn, or first come, first served.
double least_fair_rate(const Workload& workload, const std::vector<Demand>& demands,
                       std::size_t flow);

}  // namespace lurcher
