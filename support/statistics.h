#pragma once

#include <algorithm>
#include <vector>

namespace lurcher {

// Of two middle values, the lower. `values` must not be empty.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

}  // namespace lurcher
