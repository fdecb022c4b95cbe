#pragma once

#include "testbed/capabilities.h"
#include "workload/workload.h"

namespace lurcher {

// What one request puts on the wire, with headers, padding, preamble and gaps.
struct WireCost {
  std::uint64_t packets = 0;  // that carry the payload
  Bytes with_payload = 0;     // from the payload's source to its sink
  Bytes against = 0;          // the other way: a READ's request, or an atomic's response
  Bytes acknowledgement = 0;  // the other way too, if the NIC does not merge it with others
};

WireCost wire_cost(const Flow& flow, const Request& request, LinkLayer link_layer);

}  // namespace lurcher
