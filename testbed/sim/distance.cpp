#include "testbed/sim/distance.h"

#include <algorithm>
#include <cmath>

namespace lurcher::sim {
namespace {

std::optional<double> octaves_outside(const Condition& condition, const Workload& workload,
                                      const Flow& flow) {
  std::optional<double> least;
  for (const Feature* which :
       {condition.feature, condition.either_side ? other_side(*condition.feature) : nullptr}) {
    if (which == nullptr || (!condition.min && !condition.max)) continue;
    for (const Level value : which->values(workload, flow)) {
      const Level nearest = std::min(std::max(value, condition.min.value_or(0)),
                                     condition.max.value_or(which->type.max));
      const double gap = std::abs(octaves(value, nearest));
      if (!is_word(value)) least = std::min(least.value_or(gap), gap);
    }
  }
  return least;
}

}  // namespace

Distance distance_to(const Region& region, const Workload& workload) {
  std::vector<Distance> by_flow;
  for (const Flow& flow : workload.flows) {
    Distance& distance = by_flow.emplace_back();
    for (const Condition& condition : region.conditions) {
      if (condition.flow != 0 || condition.holds(workload, flow)) continue;
      if (const std::optional<double> gap = octaves_outside(condition, workload, flow)) {
        distance.octaves += *gap;
      } else {
        ++distance.choices;
      }
    }
  }
  // Only to choose a flow: a wrong choice is taken to be about as far as a factor of ten.
  return std::ranges::min(by_flow, {},
                          [](Distance one) { return one.octaves + 3.3 * one.choices; });
}

}  // namespace lurcher::sim
