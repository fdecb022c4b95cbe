#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/embedded_file.h"
#include "testbed/capabilities.h"
#include "workload/region.h"

namespace lurcher::sim {

// What holds a healthy flow back.
struct Nic {
  BitRate link = BitRate::from_gbps(100);
  BitRate pcie = BitRate::from_gbps(110);
  double packets_per_s = 100e6;
  Seconds round_trip{4e-6};
};

struct Anomaly {
  std::string name;
  Region region;
  double keeps = 1;                    // of the healthy goodput
  double pause = 0;                    // of the receiver's time
  std::optional<std::string> counter;  // rises as a workload nears the region
};

struct Noise {
  double spread = 0.01;  // the deviation of a run's goodput
  double disturbed = 0;  // the share of runs that something else slows
};

struct Profile {
  Nic nic;
  Capabilities capabilities;
  Noise noise;
  std::vector<Anomaly> anomalies;
};

// Both throw InputError.
Profile parse_profile(const std::string& text, const std::string& file_name);
Profile find_profile(const std::string& path_or_name);

}  // namespace lurcher::sim

namespace lurcher {

std::span<const EmbeddedFile> shipped_profiles();

}  // namespace lurcher
