#include "workload/regions/escape.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "support/text.h"
#include "workload/parameters.h"
#include "workload/reshape.h"
#include "workload/validity.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

// Changes are compared in octaves. Another opcode or transport is a rewrite for an application,
// and another kind of memory nearly so; they count as a factor of eight.
constexpr double kCostOfAChoice = 3;

// One setting of a flow.
struct Dial {
  std::string name;
  ValueType type;
  std::function<Level(const Flow&)> get;
  std::function<void(Flow&, Level)> set;
};

void reshape_requests(Flow& flow, const std::function<void(Request&)>& change) {
  for (Request& request : flow.requests) {
    if (!is_atomic(request.op)) change(request);
  }
  tidy(flow);
}

// Sets a bound on sizes, and takes the request that was the bound along with it.
Dial size_dial(std::string name, Bytes (*bound_of)(const Flow&), bool is_upper) {
  return {std::move(name),
          {Scale::log, Unit::bytes, 1, kLargestMessage},
          [bound_of](const Flow& flow) { return static_cast<Level>(bound_of(flow)); },
          [bound_of, is_upper](Flow& flow, Level level) {
            const Bytes old = bound_of(flow);
            const auto size = static_cast<Bytes>(level);
            reshape_requests(flow, [&](Request& request) {
              if (request.size() == old || (request.size() > size) == is_upper)
                set_size(request, size);
            });
          }};
}

std::vector<Dial> dials_of(const Flow& flow) {
  std::vector<Dial> dials;
  for (const FlowParameter& parameter : flow_parameters()) {
    if (!parameter.matters(flow) || parameter.name == "victim") continue;
    ValueType type = parameter.type;
    // The other transports are not on every NIC, so they are never suggested.
    if (parameter.name == "transport") type.words = type.words.first(kBasicTransports.size());
    dials.push_back({parameter.name, type, parameter.get, parameter.set});
  }
  const bool has_one_size = smallest_request(flow) == largest_request(flow);
  dials.push_back(size_dial(has_one_size ? "size" : "largest_message", largest_request, true));
  if (!has_one_size) dials.push_back(size_dial("smallest_message", smallest_request, false));
  dials.push_back({"sges",
                   {Scale::log, Unit::count, 1, kMostSges},
                   [](const Flow& of) { return static_cast<Level>(longest_sg_list(of)); },
                   [](Flow& of, Level level) {
                     const std::size_t old = longest_sg_list(of);
                     const auto wanted = static_cast<std::size_t>(level);
                     reshape_requests(of, [&](Request& request) {
                       if (request.sges.size() >= std::min(old, wanted))
                         set_elements(request, wanted);
                     });
                   }});
  // Only the three plain opcodes move data as an application means it to be moved.
  dials.push_back({"op",
                   {.words = names_of(Op{}).first(3)},
                   [](const Flow& of) {
                     return level_of(is_send(of.requests[0].op)    ? Op::send
                                     : is_write(of.requests[0].op) ? Op::write
                                                                   : Op::read);
                   },
                   [](Flow& of, Level level) {
                     if (has_request(of, is_atomic)) return;
                     set_ops(of, static_cast<Op>(word_index(level)));
                     tidy(of);
                   }});
  return dials;
}

// A flow may have several opcodes, and ones that are never suggested.
std::string present_value(const Dial& dial, const Flow& flow) {
  if (dial.name != "op") return dial.type.format(dial.get(flow));
  std::vector<std::string> ops;
  for (const Request& request : flow.requests) {
    if (std::ranges::count(ops, name_of(request.op)) == 0) ops.emplace_back(name_of(request.op));
  }
  return join(ops, " and ");
}

// Levels ever farther from `start`: the next multiple of each power of two, which meets any
// alignment, and then each halving.
std::vector<Level> levels_outward(Level start, Level most, bool upwards) {
  std::vector<Level> levels;
  for (Level step = 1; step <= (upwards ? most : start - 1); step *= 2)
    levels.push_back(upwards ? (start / step + 1) * step : (start - 1) / step * step);
  if (upwards) return levels;
  for (Level level = levels.empty() ? start : levels.back(); level > 0;)
    levels.push_back(level /= 2);
  return levels;
}

class EscapeFinder {
 public:
  EscapeFinder(const Workload& workload, const std::function<bool(const Workload&)>& is_clear)
      : workload_(workload), is_clear_(is_clear) {}

  std::vector<Escape> find() {
    std::vector<std::size_t> all;
    for (std::size_t index = 0; index < workload_.flows.size(); ++index) {
      if (!workload_.flows[index].victim || !tests_isolation(workload_)) all.push_back(index);
    }
    for (const std::size_t index : all) {
      for (const Dial& dial : dials_of(workload_.flows[index])) try_dial(dial, {index});
    }
    if (all.size() > 1) {
      for (const Dial& dial : dials_of(workload_.flows[all[0]])) try_dial(dial, all);
    }
    if (const Workload unloaded{workload_.flows}; unloaded != workload_ && is_clear_(unloaded))
      found_.emplace_back(kCostOfAChoice, Escape{"host_load", {}, "running", "none", unloaded});

    std::ranges::stable_sort(found_, {}, &Ranked::first);
    std::vector<Escape> escapes;
    for (Ranked& ranked : found_) {
      if (std::ranges::count(escapes, ranked.second.setting, &Escape::setting) == 0)
        escapes.push_back(std::move(ranked.second));
    }
    return escapes;
  }

 private:
  using Ranked = std::pair<double, Escape>;
  using Flows = std::vector<std::size_t>;

  std::optional<Workload> clear_at(const Dial& dial, const Flows& flows, Level level) const {
    if (!dial.type.allows(level)) return std::nullopt;
    Workload changed = workload_;
    for (const std::size_t index : flows) dial.set(changed.flows[index], level);
    if (changed == workload_ || find_problem(changed) || !is_clear_(changed)) return std::nullopt;
    return changed;
  }

  std::optional<Level> nearest_clear(const Dial& dial, const Flows& flows, Level start,
                                     bool upwards) const {
    Level blocked = start;
    for (Level level : levels_outward(start, dial.type.max, upwards)) {
      if (!clear_at(dial, flows, level)) {
        blocked = level;
        continue;
      }
      while (std::abs(level - blocked) > 1) {
        const Level middle = std::midpoint(level, blocked);
        (clear_at(dial, flows, middle) ? level : blocked) = middle;
      }
      return level;
    }
    return std::nullopt;
  }

  void try_dial(const Dial& dial, const Flows& flows) {
    const Level start = dial.get(workload_.flows[flows[0]]);
    const auto offer = [&](Level level, double cost) {
      const std::optional<Workload> changed = clear_at(dial, flows, level);
      if (!changed) return;
      found_.emplace_back(cost * static_cast<double>(flows.size()),
                          Escape{dial.name, flows, present_value(dial, workload_.flows[flows[0]]),
                                 dial.type.format(level), *changed});
    };
    for (std::size_t word = 0; word < dial.type.words.size(); ++word)
      offer(word_level(word), kCostOfAChoice);
    if (dial.type.scale == Scale::flag) return offer(1 - start, kCostOfAChoice);
    if (is_word(start)) return;
    for (const bool upwards : {false, true}) {
      if (const std::optional<Level> level = nearest_clear(dial, flows, start, upwards))
        offer(*level, std::abs(octaves(start, *level)));
    }
  }

  const Workload& workload_;
  const std::function<bool(const Workload&)>& is_clear_;
  std::vector<Ranked> found_;
};

}  // namespace

std::vector<Escape> find_escapes(const Workload& workload,
                                 const std::function<bool(const Workload&)>& is_clear) {
  return EscapeFinder(workload, is_clear).find();
}

}  // namespace lurcher
