#include "workload/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "workload/reader.h"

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
  return flows > 1 && condition.feature->scope == Feature::Scope::flow;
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
    return std::ranges::all_of(conditions, [&](const Condition& condition) {
      return condition.flow != role || condition.holds(workload, flow, edge);
    });
  };
  if ((direction && direction != Direction{first.from, first.to}) || !plays(first, 0)) return false;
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

Json region_json(const Region& region, std::size_t flows) {
  Json json = Json::array();
  for (const Condition& condition : region.conditions)
    json.push_back(condition_json(condition, flows));
  if (region.direction) {
    Json entry{{"feature", "direction"}};
    if (flows > 1) entry["flow"] = 0;
    entry["in"].push_back(region.direction->from + "->" + region.direction->to);
    json.push_back(std::move(entry));
  }
  return json;
}

Region read_region(const Node& conditions) {
  Region region;
  for (const Node& node : conditions.items()) {
    if (normal_name(node.require("feature").scalar()) != "direction") {
      region.conditions.push_back(read_condition(node));
      continue;
    }
    const std::span<const Node> listed = node.require("in").items();
    const std::vector<std::string> ends = split(listed.size() == 1 ? listed[0].scalar() : "", "->");
    if (ends.size() != 2) node.fail("write one direction, as in 'in: [a->b]'");
    region.direction = {read_endpoint_name(node, ends[0]), read_endpoint_name(node, ends[1])};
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
    lines.push_back(
        fmt::format("direction is {}->{}", region.direction->from, region.direction->to));
  }
  return lines;
}

}  // namespace lurcher
