#include "search/space/space.h"

#include <fmt/core.h>

#include <algorithm>

#include "workload/parameters.h"

namespace lurcher {
namespace {

// An MR size of `auto` is the size that it comes to, in a space that lists only sizes.
Level level_in(const Space& space, const FlowParameter& parameter, const Flow& flow) {
  const Level level = parameter.get(flow);
  if (!parameter.name.ends_with(".mr_size") || space.domain(parameter.name).contains(level))
    return level;
  const Side side = parameter.name.starts_with("local") ? Side::local : Side::remote;
  return static_cast<Level>(mr_bytes(flow, side));
}

// Calls `visit(name, level)` for each value of the workload that a space has a say in.
template <typename Visit>
void for_each_setting(const Workload& workload, const Space& space, Visit visit) {
  visit("flows", std::ssize(workload.flows));
  for (const Flow& flow : workload.flows) {
    visit("requests", std::ssize(flow.requests));
    for (const Request& request : flow.requests) {
      visit("op", level_of(request.op));
      if (is_atomic(request.op)) continue;
      visit("size", static_cast<Level>(request.size()));
      if (!request.sges.empty()) visit("sges", std::ssize(request.sges));
    }
    if (has_request(flow, consumes_receive)) {
      visit("receive_sges", feature("receive_sges").value(workload, flow));
    }
    for (const FlowParameter& parameter : flow_parameters()) {
      if (!parameter.matters(flow)) continue;
      visit(parameter.name, level_in(space, parameter, flow));
    }
  }
  if (workload.host_load.empty()) visit("host_load.threads", 0);
  for (const HostLoad& load : workload.host_load) {
    for (const LoadParameter& parameter : load_parameters()) {
      visit("host_load." + parameter.name, parameter.get(load));
    }
  }
}

}  // namespace

std::string Space::origin_of(std::string_view name) const {
  for (const std::string_view known : {name, std::string_view("flow")}) {
    if (const auto found = origins.find(known); found != origins.end()) return found->second;
  }
  return file + ":1";
}

bool Space::allows(const Direction& direction) const {
  return std::ranges::count(directions, direction) > 0;
}

bool Space::contains(const Workload& workload) const {
  bool inside = true;
  for_each_setting(workload, *this, [&](std::string_view name, Level level) {
    inside = inside && domain(name).contains(level);
  });
  const auto runs_where_allowed = [&](const Flow& flow) { return allows({flow.from, flow.to}); };
  const auto loads_where_allowed = [&](const HostLoad& load) {
    return load_endpoints.empty() || std::ranges::count(load_endpoints, load.endpoint) > 0;
  };
  return inside && std::ranges::all_of(workload.flows, runs_where_allowed) &&
         std::ranges::all_of(workload.host_load, loads_where_allowed) &&
         !find_excess(workload, *this);
}

void Space::include(const Workload& workload) {
  for_each_setting(workload, *this, [&](std::string_view name, Level level) {
    Domain& values = domain(name);
    if (values.contains(level)) return;
    const bool joins_a_range = !is_word(level) && values.has_numbers();
    const Level other = joins_a_range ? values.nearest(level) : level;
    values.add(std::min(level, other), std::max(level, other));
  });
  for (const Flow& flow : workload.flows) {
    if (!allows({flow.from, flow.to})) directions.push_back({flow.from, flow.to});
  }
  for (const HostLoad& load : workload.host_load) {
    if (!load_endpoints.empty()) load_endpoints.push_back(load.endpoint);
  }
  if (find_excess(workload, *this)) limits.clear();
}

std::optional<Problem> find_excess(const Workload& workload, const Space& space) {
  for (const Condition& limit : space.limits) {
    for (const Flow& flow : workload.flows) {
      if (limit.holds(workload, flow)) continue;
      return Problem{
          limit.feature->name,
          fmt::format(
              "no workload is left where {}; loosen the limit{}", describe(limit),
              limit.feature->name == "fan_in" ? ", or give the testbed more endpoints" : "")};
    }
  }
  return std::nullopt;
}

}  // namespace lurcher
