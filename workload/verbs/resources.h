#pragma once

#include <memory>

#include "workload/verbs/cuda.h"
#include "workload/verbs/device.h"
#include "workload/verbs/pages.h"

namespace lurcher::verbs {

// What an engine keeps from one experiment to the next.
struct Resources {
  explicit Resources(const EngineOptions& given)
      : options(given), device(given), port(device.describe(given.gid_index)) {}

  std::uint32_t node_of(Placement placement) const {
    return resolve_node(host, placement, port.numa_node);
  }

  std::uint32_t nic_node() const { return port.numa_node.value_or(host.nodes.front()); }

  Polling polling() const {
    if (options.polling != Polling::automatic) return options.polling;
    return port.software ? Polling::events : Polling::busy;
  }

  EngineOptions options;
  Host host = read_host();
  PageCache pages{host};
  std::unique_ptr<Cuda> cuda;  // null without a GPU
  Device device;
  Port port;
};

}  // namespace lurcher::verbs
