#pragma once

#include <memory>

#include "workload/verbs/requests.h"
#include "workload/verbs/worker.h"

namespace lurcher::verbs {

// Where a UD QP sends.
struct DatagramTarget {
  ibv_ah* path = nullptr;
  std::uint32_t qp_number = 0;
  std::uint32_t qkey = 0;
};

// Keeps each QP's queue full, one doorbell to each in turn. `targets` is empty but on UD.
std::unique_ptr<Worker> make_sender(const Station& station, const FlowRegions& regions,
                                    std::vector<DatagramTarget> targets);

}  // namespace lurcher::verbs
