#pragma once

#include <map>
#include <string>
#include <vector>

#include "search/space/domain.h"
#include "testbed/capabilities.h"
#include "workload/region.h"
#include "workload/validity.h"

namespace lurcher {

// Where a measurement becomes a symptom.
struct Thresholds {
  double pause = 0.001;     // of the time
  double shortfall = 0.20;  // of the expected goodput
};

// The workloads that a campaign may send.
struct Space {
  std::string file;

  // By the names of the parameter table, and: "flows", "op", "size", "sges", "requests" (the
  // length of the cycle), "receive_sges", and "host_load.NAME", where 0 threads is no load.
  std::map<std::string, Domain, std::less<>> domains;

  // A pattern of "any", "across" or "loopback" becomes directions when the space is clipped.
  std::vector<Direction> directions;
  std::vector<std::string> direction_patterns;
  std::vector<std::string> load_endpoints;  // empty for any

  std::vector<Condition> limits;  // that every flow meets
  Thresholds thresholds;
  Seconds seconds{1.0};

  // "file:line" of each name that the file gives.
  std::map<std::string, std::string, std::less<>> origins;

  const Domain& domain(std::string_view name) const { return domains.find(name)->second; }
  Domain& domain(std::string_view name) { return domains.find(name)->second; }
  std::string origin_of(std::string_view name) const;

  bool contains(const Workload& workload) const;
  bool allows(const Direction& direction) const;

  // Widens the space until it holds the workload.
  void include(const Workload& workload);
};

// The first of the space's limits that the workload breaks.
std::optional<Problem> find_excess(const Workload& workload, const Space& space);

}  // namespace lurcher
