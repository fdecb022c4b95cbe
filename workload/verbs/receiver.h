#pragma once

#include <memory>
#include <span>

#include "workload/verbs/worker.h"

namespace lurcher::verbs {

// Posts the first receives, and once it runs keeps the queues full: the SRQ, or each QP's own.
std::unique_ptr<Worker> make_receiver(const Station& station, std::span<const Region> mrs,
                                      ibv_srq* srq);

}  // namespace lurcher::verbs
