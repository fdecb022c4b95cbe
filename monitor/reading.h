#pragma once

#include <map>
#include <optional>
#include <string>

#include "support/names.h"

namespace lurcher {

// What the counters of any driver come to. Each is a rate a second unless it says otherwise.
enum class Signal {
  tx_bytes,
  rx_bytes,
  tx_packets,
  rx_packets,
  tx_pause_frames,
  rx_pause_frames,
  pause_storms,
  drops,
  retransmits,
  rnr,
  cnp_sent,
  cnp_received,
  ecn_marked,
  pcie_stalls,  // a share of the time
  transmit_wait,
};
Names names_of(Signal);

// One endpoint over a stretch of time. What could not be read is absent, never 0.
struct Reading {
  // The share of the time that this NIC held its peer back, and that it was held back: the
  // worst of global pause and the eight priorities.
  std::optional<double> tx_pause_ratio;
  std::optional<double> rx_pause_ratio;
  std::map<Signal, double> signals;
  std::map<std::string, double> counters;  // by the driver's own names: rates, or a gauge's value

  std::optional<double> signal(Signal which) const;
  bool operator==(const Reading&) const = default;
};

}  // namespace lurcher
