#pragma once

#include <deque>
#include <vector>

#include "search/anneal/guides.h"

namespace lurcher {

// Guesses a guide's logarithm as a sum over the features of a flow, each cut into a few bins.
// It costs microseconds, so many proposals are screened for each that is run.
class Screen {
 public:
  Screen(const Guide& guide, const std::deque<Point>& points);

  // That of the workload's most promising flow.
  double predict(const Workload& workload) const;

 private:
  double predict(const std::vector<std::size_t>& bins) const;

  std::vector<double> weights_;
};

// The bins that one flow of a workload falls in.
std::vector<std::size_t> bins_of(const Workload& workload, const Flow& flow);

}  // namespace lurcher
