#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "monitor/counter_table.h"
#include "monitor/sample.h"

namespace lurcher {

// A counter that is there but cannot be trusted over the run has an entry with no value.
using Rates = std::map<std::string, std::optional<double>>;
using Behaviours = std::map<std::string, Behaviour>;

// Each count's rate a second and each gauge's mean, over the samples of one source. Values from
// before `start` are not used. `behaviours` has every name in `run`.
Rates rates_of(std::span<const Counts* const> run, const Behaviours& behaviours,
               Clock::time_point start);

// Long enough to hold two refreshes, though the driver's timer runs a little late.
constexpr Seconds window_for(Seconds refresh) { return refresh * 2.25; }

bool is_stuck(long double value, const Behaviour& behaviour);

}  // namespace lurcher
