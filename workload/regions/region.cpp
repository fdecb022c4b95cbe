#include "workload/regions/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "workload/format/reader.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

struct LevelKey {
  std::string_view name;
  std::optional<Level> Condition::*member;
};
constexpr std::array<LevelKey, 6> kLevelKeys{{{"min", &Condition::min},
                                              {"max", &Condition::max},
                                              {"multiple_of", &Condition::multiple_of},
                                              {"not_multiple_of", &Condition::not_multiple_of},
                                              {"healthy_below", &Condition::healthy_below},
                                              {"healthy_above", &Condition::healthy_above}}};

bool names_its_flow(const Condition& condition, std::size_t flows) {
  return (flows > 1 || condition.flow > 0) && condition.feature->scope == Feature::Scope::flow;
}

Json condition_json(const Condition& condition, std::size_t flows) {
  const ValueType& type = condition.feature->type;
  Json json{{"feature", condition.feature->name}};
  if (names_its_flow(condition, flows)) json["flow"] = condition.flow;
  for (const Level level : condition.in) json["in"].push_back(type.to_json(level));
  for (const auto& [name, member] : kLevelKeys) {
    if (const std::optional<Level>& level = condition.*member) {
      json[std::string(name)] = type.to_json(*level);
    }
  }
  if (condition.either_side) json["either_side"] = true;
  return json;
}

Condition read_condition(const Node& node) {
  std::vector<std::string_view> names{"feature", "flow", "in", "either_side"};
  for (const LevelKey& key : kLevelKeys) names.push_back(key.name);
  node.allow_only(names);
  names.clear();
  for (const Feature& known : all_features()) names.push_back(known.name);

  Condition condition{.feature = &all_features()[node.require("feature").choice(names)]};
  const auto level_in = [&](const Node& value) {
    const std::string& text = value.scalar();
    return value.located([&] { return condition.feature->type.parse(text); });
  };
  if (const Node* list = node.find("in")) {
    for (const Node& item : list->items()) condition.in.push_back(level_in(item));
  }
  for (const auto& [name, member] : kLevelKeys) {
    if (const Node* value = node.find(name)) condition.*member = level_in(*value);
  }
  if (condition.multiple_of == 0 || condition.not_multiple_of == 0) {
    node.fail("nothing is a multiple of 0; write 2 or more");
  }
  if (condition.min && condition.max && *condition.min > *condition.max) {
    node.fail("'min' is above 'max'; swap them");
  }
  if (const Node* flag = node.find("either_side")) condition.either_side = flag->flag();
  if (const Node* flow = node.find("flow")) {
    condition.flow = static_cast<std::size_t>(flow->whole(Unit::count));
  }
  return condition;
}

std::vector<std::string> clauses(const Condition& condition) {
  const ValueType& type = condition.feature->type;
  std::vector<std::string> parts;
  for (const Level level : condition.in) parts.push_back(type.format(level));
  if (!parts.empty()) return {join(parts, " or ")};
  if (condition.min && condition.max) {
    parts.push_back(condition.min == condition.max
                        ? type.format(*condition.min)
                        : fmt::format("between {} and {}", type.format(*condition.min),
                                      type.format(*condition.max)));
  } else if (condition.min) {
    parts.push_back("at least " + type.format(*condition.min));
  } else if (condition.max) {
    parts.push_back("at most " + type.format(*condition.max));
  }
  if (condition.multiple_of)
    parts.push_back("a multiple of " + type.format(*condition.multiple_of));
  if (condition.not_multiple_of) {
    parts.push_back("not a multiple of " + type.format(*condition.not_multiple_of));
  }
  return parts;
}

const char* direction_name(const Region& region) {
  return region.is_data_direction ? "data_direction" : "direction";
}

bool goes_the_way_of(const Region& region, const Flow& flow) {
  if (!region.direction) return true;
  if (!region.is_data_direction) return region.direction == Direction{flow.from, flow.to};
  return std::ranges::any_of(flow.requests, [&](const Request& request) {
    return region.direction == Direction{source_of(flow, request), sink_of(flow, request)};
  });
}

// The flow's value that lies closest to the condition's bounds.
std::optional<Level> closest_amount(const Condition& condition, const Workload& workload,
                                    const Flow& flow, double& octaves_outside) {
  std::optional<Level> closest;
  for (const Feature* which :
       {condition.feature, condition.either_side ? other_side(*condition.feature) : nullptr}) {
    if (which == nullptr || (!condition.min && !condition.max)) continue;
    for (const Level value : which->values(workload, flow)) {
      if (is_word(value)) continue;
      const Level bound = std::min(std::max(value, condition.min.value_or(0)),
                                   condition.max.value_or(which->type.max));
      const double gap = std::abs(octaves(value, bound));
      if (closest && gap >= octaves_outside) continue;
      closest = value;
      octaves_outside = gap;
    }
  }
  return closest;
}

Distance distance_as(std::size_t role, const Region& region, const Workload& workload,
                     const Flow& flow) {
  Distance distance;
  for (const Condition& condition : region.conditions) {
    if (condition.flow == role) distance += distance_to(condition, workload, flow);
  }
  return distance;
}

// The flow that comes closest to the conditions on the region's flow number `role`.
const Flow& closest_flow(std::size_t role, const Region& region, const Workload& workload) {
  return *std::ranges::min_element(workload.flows, {}, [&](const Flow& flow) {
    return std::pair(flow.victim, distance_as(role, region, workload, flow).total());
  });
}

std::size_t flows_named_in(const Region& region) {
  std::size_t flows = 1;
  for (const Condition& condition : region.conditions) flows = std::max(flows, condition.flow + 1);
  return flows;
}

// False if nothing would be left of the condition.
bool relax(Condition& condition, const Workload& workload, const Flow& flow) {
  if (condition.holds(workload, flow)) return true;
  double gap = 0;
  if (const std::optional<Level> value = closest_amount(condition, workload, flow, gap)) {
    if (value < condition.min) condition.min = value;
    if (condition.max && value > condition.max) condition.max = value;
    if (condition.healthy_below >= value) condition.healthy_below.reset();
    if (condition.healthy_above <= value) condition.healthy_above.reset();
  } else if (!condition.in.empty() && condition.feature->type.scale != Scale::flag) {
    std::ranges::copy(condition.feature->values(workload, flow), std::back_inserter(condition.in));
    std::ranges::sort(condition.in, std::greater());
    condition.in.erase(std::unique(condition.in.begin(), condition.in.end()), condition.in.end());
  }
  return condition.holds(workload, flow);
}

bool ends_before(const Condition& low, const Condition& high) {
  const bool is_one_amount =
      low.feature == high.feature ||
      (low.feature->name == "largest_message" && high.feature->name == "smallest_message");
  return is_one_amount && low.flow == high.flow && low.max && high.min && *low.max < *high.min &&
         !low.admits(*high.min, Edge::outer);
}

}  // namespace

bool Condition::admits(Level value, Edge edge) const {
  if (!in.empty()) return std::ranges::count(in, value) > 0;
  const bool outer = edge == Edge::outer;
  const bool high_enough =
      !min || (outer && healthy_below ? value > *healthy_below : value >= *min);
  const bool low_enough = !max || (outer && healthy_above ? value < *healthy_above : value <= *max);
  return !is_word(value) && high_enough && low_enough &&
         (!multiple_of || value % *multiple_of == 0) &&
         (!not_multiple_of || value % *not_multiple_of != 0);
}

bool Condition::holds(const Workload& workload, const Flow& of, Edge edge) const {
  const auto holds_for = [&](const Feature* which) {
    return which != nullptr && std::ranges::any_of(which->values(workload, of), [&](Level value) {
             return admits(value, edge);
           });
  };
  return holds_for(feature) || (either_side && holds_for(other_side(*feature)));
}

bool Region::contains_as_first(const Workload& workload, const Flow& first, Edge edge) const {
  const auto plays = [&](const Flow& flow, std::size_t role) {
    if (flow.victim && tests_isolation(workload)) return false;
    return std::ranges::all_of(conditions, [&](const Condition& condition) {
      return condition.flow != role || condition.holds(workload, flow, edge);
    });
  };
  if (!goes_the_way_of(*this, first) || !plays(first, 0)) return false;
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    return condition.flow == 0 || std::ranges::any_of(workload.flows, [&](const Flow& other) {
             return &other != &first && plays(other, condition.flow);
           });
  });
}

bool Region::contains(const Workload& workload, Edge edge) const {
  return std::ranges::any_of(
      workload.flows, [&](const Flow& flow) { return contains_as_first(workload, flow, edge); });
}

Distance distance_to(const Condition& condition, const Workload& workload, const Flow& flow) {
  if (condition.holds(workload, flow)) return {};
  double gap = 0;
  closest_amount(condition, workload, flow, gap);
  return {gap == 0 ? 1 : 0, gap};
}

Distance distance_to(const Region& region, const Workload& workload) {
  return distance_to(region, workload, closest_flow(0, region, workload));
}

Distance distance_to(const Region& region, const Workload& workload, const Flow& first) {
  Distance sum = distance_as(0, region, workload, first);
  for (std::size_t role = 1; role < flows_named_in(region); ++role) {
    sum += distance_as(role, region, workload, closest_flow(role, region, workload));
  }
  return sum;
}

bool are_apart(const Region& one, const Region& other) {
  return std::ranges::any_of(one.conditions, [&](const Condition& own) {
    return std::ranges::any_of(other.conditions, [&](const Condition& others) {
      return ends_before(own, others) || ends_before(others, own);
    });
  });
}

Region widened(Region region, const Workload& workload) {
  const Flow& first = closest_flow(0, region, workload);
  if (!goes_the_way_of(region, first)) region.direction.reset();
  std::vector<Condition> kept;
  for (Condition condition : region.conditions) {
    const Flow& flow = closest_flow(condition.flow, region, workload);
    if (&flow == &first) condition.flow = 0;
    if (relax(condition, workload, flow)) kept.push_back(std::move(condition));
  }
  region.conditions = std::move(kept);
  return region;
}

Region moved_to(Region region, const Workload& workload) {
  region = widened(std::move(region), workload);
  for (Condition& condition : region.conditions) {
    double gap = 0;
    const std::optional<Level> value =
        closest_amount(condition, workload, closest_flow(condition.flow, region, workload), gap);
    if (!value || condition.min.has_value() == condition.max.has_value()) continue;
    (condition.min ? condition.min : condition.max) = value;
    condition.healthy_below = condition.healthy_above = std::nullopt;
  }
  return region;
}

Json region_json(const Region& region, std::size_t flows) {
  Json json = Json::array();
  for (const Condition& condition : region.conditions)
    json.push_back(condition_json(condition, flows));
  if (region.direction) {
    Json entry{{"feature", direction_name(region)}};
    if (flows > 1) entry["flow"] = 0;
    entry["in"].push_back(region.direction->from + "->" + region.direction->to);
    json.push_back(std::move(entry));
  }
  return json;
}

Region read_region(const Node& conditions) {
  Region region;
  for (const Node& node : conditions.items()) {
    const std::string name = normal_name(node.require("feature").scalar());
    if (name != "direction" && name != "data_direction") {
      region.conditions.push_back(read_condition(node));
      continue;
    }
    const std::span<const Node> listed = node.require("in").items();
    const std::vector<std::string> ends = split(listed.size() == 1 ? listed[0].scalar() : "", "->");
    if (ends.size() != 2) node.fail("write one direction, as in 'in: [a->b]'");
    region.direction = {read_endpoint_name(node, ends[0]), read_endpoint_name(node, ends[1])};
    region.is_data_direction = name != "direction";
  }
  return region;
}

std::string describe(const Condition& condition) {
  const std::string& name = condition.feature->name;
  return fmt::format(
      "{} is {}",
      condition.either_side ? name.substr(name.find('.') + 1) + " on either side" : name,
      join(clauses(condition), " and "));
}

std::vector<std::string> describe(const Region& region, std::size_t flows) {
  std::vector<std::string> lines;
  for (const Condition& condition : region.conditions) {
    lines.push_back(describe(condition));
    if (names_its_flow(condition, flows))
      lines.back() += fmt::format(" in flow {}", condition.flow);
  }
  if (region.direction) {
    lines.push_back(fmt::format("{} is {}->{}", direction_name(region), region.direction->from,
                                region.direction->to));
  }
  return lines;
}

}  // namespace lurcher
