#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/units.h"

namespace lurcher {

// Reading a NIC's counters takes many firmware commands, so each value has its own time.
struct Count {
  long double value = 0;  // holds any 64-bit count exactly
  Clock::time_point at;
};
using Counts = std::map<std::string, Count>;

// Raw counters, which mean something only to the Monitor that took them.
struct Sample {
  Clock::time_point at;
  std::vector<Counts> sources;
};

}  // namespace lurcher
