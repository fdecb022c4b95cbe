#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>

#include "testbed/capabilities.h"

namespace lurcher {

// Requests that a NIC handles at about the same rate.
struct RequestKind {
  enum class Verb { write, send, read, atomic };
  Transport transport = Transport::rc;
  Verb verb = Verb::write;

  static RequestKind of(Transport transport, Op op);
  auto operator<=>(const RequestKind&) const = default;
};

// What calibration measured on a testbed in good health. A rate that is absent limits nothing.
struct Baseline {
  struct Port {
    std::optional<BitRate> sends;  // on the wire, headers included
    std::optional<BitRate> receives;
    double posting_scale = 1;  // its threads' speed over that of the first endpoint's
  };

  // Small requests a second.
  struct Rates {
    std::optional<double> one_qp;  // with one thread, in long batches
    std::optional<double> nic;
  };

  std::map<std::string, Port> ports;
  std::map<RequestKind, Rates> rates;
  std::optional<double> both_ways;  // the NIC's rate, summed over two directions at once
  std::optional<BitRate> loopback;

  Seconds round_trip{};
  Seconds doorbell{};
  Seconds extra_element{};  // for each SG element after the first

  // How much of the time that the bytes in flight take on the link is spent ahead of other
  // traffic: about 1 where they wait in a switch, and 0 where they wait in the sender's memory.
  double queueing = 0;

  // The relative spread between repeats, of the link's rate and of the small-request rates.
  double link_noise = 0;
  double rate_noise = 0;
};

// The rate that an endpoint should reach on the wire: the lesser of its link and its PCIe slot.
std::optional<BitRate> nominal_rate(const Endpoint& endpoint);

}  // namespace lurcher
