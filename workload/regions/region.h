#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/formats/document.h"
#include "workload/regions/features.h"

namespace lurcher {

// Which edge of a region is meant. The measured edge is the last value at which the anomaly was
// seen; the outer one takes in the untried gap up to the first value at which it was not.
enum class Edge { measured, outer };

struct Condition {
  const Feature* feature = nullptr;
  std::optional<Level> min;
  std::optional<Level> max;
  std::vector<Level> in;
  std::optional<Level> multiple_of;
  std::optional<Level> not_multiple_of;

  std::optional<Level> healthy_below;  // the nearest values outside that were measured healthy
  std::optional<Level> healthy_above;
  bool either_side = false;  // holds for local memory as for remote
  std::size_t flow = 0;      // the reproducer's flow that it is about

  bool admits(Level value, Edge edge = Edge::measured) const;
  bool holds(const Workload& workload, const Flow& of, Edge edge = Edge::measured) const;
  bool operator==(const Condition&) const = default;
};

struct Direction {
  std::string from;
  std::string to;

  bool is_loopback() const { return from == to; }
  bool operator==(const Direction&) const = default;
};

// The workloads in which some flow meets every condition on flow 0, and other flows the rest.
// Beside a victim, only its neighbours count.
struct Region {
  std::vector<Condition> conditions;
  std::optional<Direction> direction;  // set where the mirror image was measured to be healthy
  bool is_data_direction = false;      // `direction` is that of the payload, whichever end posts

  bool contains(const Workload& workload, Edge edge = Edge::measured) const;
  bool contains_as_first(const Workload& workload, const Flow& first, Edge edge) const;
  bool operator==(const Region&) const = default;
};

// How far a workload lies outside a region, leaving its direction aside.
struct Distance {
  int choices = 0;     // conditions on a choice that it does not meet
  double octaves = 0;  // beyond the bounds, summed

  // On one scale, where a wrong choice is about as far as a factor of ten.
  double total() const { return octaves + 3.3 * choices; }
  Distance& operator+=(Distance other) {
    return *this = {choices + other.choices, octaves + other.octaves};
  }
};
Distance distance_to(const Condition& condition, const Workload& workload, const Flow& flow);
Distance distance_to(const Region& region, const Workload& workload);
Distance distance_to(const Region& region, const Workload& workload, const Flow& first);

// Whether one region ends before the other begins, in some amount.
bool are_apart(const Region& one, const Region& other);

// The region with its conditions relaxed just enough to contain the workload.
Region widened(Region region, const Workload& workload);
// The workloads that go at least as far as this one in each of the region's conditions.
Region moved_to(Region region, const Workload& workload);

// The `conditions` of a report. `flows` is how many the reproducer has: with several, a
// condition on one of them says which.
Json region_json(const Region& region, std::size_t flows);
Region read_region(const Node& conditions);

// "bytes_in_flight is at least 272 KiB", one for each condition.
std::string describe(const Condition& condition);
std::vector<std::string> describe(const Region& region, std::size_t flows);

}  // namespace lurcher
