#pragma once

#include <optional>

#include "search/judge/verdict.h"
#include "testbed/testbed.h"

namespace lurcher {

struct Measured {
  Measurement measurement;
  std::optional<Verdict> verdict;
};

enum class Judging { calibrated, raw };

// Runs one workload for the whole of `seconds`, after a calibration for it alone.
Measured measure(Testbed& testbed, const Workload& workload, Seconds seconds, Judging judging);

}  // namespace lurcher
