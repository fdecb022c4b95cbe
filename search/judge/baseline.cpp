#include "search/judge/baseline.h"

#include <algorithm>

namespace lurcher {

RequestKind RequestKind::of(Transport transport, Op op) {
  if (is_atomic(op)) return {transport, Verb::atomic};
  if (consumes_receive(op)) return {transport, Verb::send};
  return {transport, op == Op::read ? Verb::read : Verb::write};
}

std::optional<BitRate> nominal_rate(const Endpoint& endpoint) {
  if (endpoint.link && endpoint.pcie) return std::min(*endpoint.link, *endpoint.pcie);
  return endpoint.link;
}

}  // namespace lurcher
