#include "search/space/knobs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "workload/parameters.h"
#include "workload/reshape.h"

namespace lurcher {
namespace {

using Suspicion = Knob::Suspicion;

// One full packet: it fits UD, and is neither a small message nor a large one.
constexpr Level kBenignSize = 4096;

Suspicion suspicion_of(const FlowParameter& parameter) {
  if (parameter.tier == Tier::core) {
    const bool rare = parameter.name == "threads" || parameter.name == "recv_batch" ||
                      parameter.name.ends_with(".mr_size");
    return rare ? Suspicion::rare : Suspicion::usual;
  }
  // Pacing, starving or checking a flow ends nearly any anomaly, which says nothing of its cause.
  const bool is_a_mode =
      parameter.type.scale == Scale::words_only || parameter.type.scale == Scale::flag;
  const bool observes = parameter.name == "verify" || parameter.name == "latency_probe";
  return is_a_mode && !observes ? Suspicion::rare : Suspicion::only_if_set;
}

Level benign_op(const Space& space) {
  const Domain& ops = space.domain("op");
  return ops.nearest(level_of(ops.contains(level_of(Op::write)) ? Op::write : Op::send));
}

Request& largest_of(Flow& flow) {
  return *std::ranges::max_element(flow.requests, {}, &Request::size);
}
Request& smallest_of(Flow& flow) {
  return *std::ranges::min_element(flow.requests, {}, &Request::size);
}

// The smallest or the largest size moves past a third request only if that one moves too.
void clamp_sizes(Flow& flow, Bytes least, Bytes most) {
  for (Request& request : flow.requests) {
    const Bytes size = std::clamp(request.size(), least, most);
    if (size != request.size() && !is_atomic(request.op)) set_size(request, size);
  }
}

class KnobMaker {
 public:
  KnobMaker(const Workload& workload, std::size_t flow, const Space& space)
      : workload_(workload),
        index_(flow),
        flow_(workload.flows[flow]),
        space_(space.kind_of(flow_)) {}

  std::vector<Knob> make(const std::optional<Condition>& odd_size) {
    if (flow_.victim) return {};
    for (const FlowParameter& parameter : flow_parameters()) {
      if (!parameter.matters(flow_)) continue;
      add(parameter.name, space_.domain(parameter.name), parameter.default_level(),
          suspicion_of(parameter), parameter.set);
      if (parameter.name == "transport" && space_.cycle.empty()) add_op();
    }
    if (!std::ranges::all_of(flow_.requests, is_atomic, &Request::op)) {
      add_sizes(odd_size);
      if (space_.cycle.empty()) add_elements();
      add_receive_elements();
    }
    if (index_ == 0) add_load();
    return knobs_;
  }

 private:
  void add_whole(std::string_view name, const Domain& domain, Level benign, Suspicion suspicion,
                 std::function<void(Workload&, Level)> turn) {
    if (!domain.varies()) return;
    knobs_.push_back(
        {&feature(name), index_, domain, domain.nearest(benign), suspicion, std::move(turn)});
  }

  void add(std::string_view name, const Domain& domain, Level benign, Suspicion suspicion,
           const std::function<void(Flow&, Level)>& turn) {
    add_whole(name, domain, benign, suspicion,
              [turn, index = index_](Workload& workload, Level level) {
                turn(workload.flows[index], level);
                tidy(workload.flows[index]);
              });
  }

  void add_op() {
    if (std::ranges::count(flow_.requests, flow_.requests[0].op, &Request::op) !=
        std::ssize(flow_.requests))
      return;
    add("op", space_.domain("op"), benign_op(space_), Suspicion::usual,
        [](Flow& flow, Level level) { set_ops(flow, static_cast<Op>(word_index(level))); });
  }

  void add_sizes(const std::optional<Condition>& odd_size) {
    const auto resizing = [&odd_size](Request& (*which)(Flow&)) {
      return [odd_size, which](Flow& flow, Level level) {
        Request& request = which(flow);
        if (const auto grain = odd_size ? odd_size->not_multiple_of : std::nullopt) {
          level += static_cast<Level>(request.size()) % *grain - level % *grain;
        } else if (odd_size && std::has_single_bit(static_cast<Bytes>(level))) {
          level = std::max<Level>(level + 1, 3);
        }
        set_size(request, static_cast<Bytes>(level));
        if (flow.requests.size() < 3 || !is_plain(flow)) return;
        const bool is_largest = which == largest_of;
        clamp_sizes(flow, is_largest ? 0 : request.size(),
                    is_largest ? request.size() : kLargestMessage);
      };
    };
    const auto sizes_of = [&](std::vector<Request>::const_iterator request) {
      return space_.sizes_of(flow_, static_cast<std::size_t>(request - flow_.requests.begin()));
    };
    const auto smallest = std::ranges::min_element(flow_.requests, {}, &Request::size);
    const auto largest = std::ranges::max_element(flow_.requests, {}, &Request::size);
    if (flow_.requests.size() == 1) {
      return add("message_size", sizes_of(largest), kBenignSize, Suspicion::usual,
                 resizing(largest_of));
    }
    add("smallest_message", sizes_of(smallest).within(0, static_cast<Level>(largest->size())),
        kBenignSize, Suspicion::usual, resizing(smallest_of));
    if (!space_.cycle.empty() || !is_plain(flow_) || is_mix(flow_)) return add_size_ceiling();
    add("largest_message",
        sizes_of(largest).within(static_cast<Level>(smallest->size()), kLargestMessage),
        kBenignSize, Suspicion::usual, resizing(largest_of));
  }

  // Such a flow often has several payloads, and the largest falls only if they all do.
  void add_size_ceiling() {
    std::vector<Domain> allowed;
    Domain ceilings(space_.domain("size").type(), static_cast<Level>(largest_request(flow_)));
    auto lowest = static_cast<Level>(smallest_request(flow_));
    for (std::size_t i = 0; i < flow_.requests.size(); ++i) {
      allowed.push_back(space_.sizes_of(flow_, i));
      if (flow_.requests[i].size() == largest_request(flow_)) ceilings.add(allowed.back());
      lowest = std::max(lowest, allowed.back().lowest());
    }
    add("largest_message", ceilings.within(lowest, kLargestMessage), kBenignSize, Suspicion::usual,
        [allowed](Flow& flow, Level level) {
          const Bytes floor = std::min(largest_request(flow), static_cast<Bytes>(level));
          for (std::size_t i = 0; i < std::min(allowed.size(), flow.requests.size()); ++i) {
            if (flow.requests[i].size() >= floor)
              set_size(flow.requests[i], static_cast<Bytes>(allowed[i].nearest(level)));
          }
        });
  }

  void add_elements() {
    add("sges", space_.domain("sges"), 1, Suspicion::usual, [](Flow& flow, Level level) {
      for (Request& request : flow.requests) {
        const auto wanted = static_cast<std::size_t>(level);
        if (&request == &largest_of(flow) || request.sges.size() > wanted)
          set_elements(request, wanted);
      }
    });
    const SgShape shape = SgShape::of(flow_.requests[0].sges);
    if (flow_.requests.size() == 1 && shape.head) {
      const auto even = static_cast<Level>(shape.size / shape.elements);
      Domain heads(space_.domain("size").type(), 1);
      heads.add(1, even);
      add("smallest_element", heads, even, Suspicion::only_if_set,
          [](Flow& flow, Level level) { set_head(flow.requests[0], static_cast<Bytes>(level)); });
    }
  }

  void add_receive_elements() {
    if (has_request(flow_, consumes_receive)) {
      add("receive_sges", space_.domain("receive_sges"), 1, Suspicion::rare,
          [](Flow& flow, Level level) {
            set_receive_elements(flow, static_cast<std::size_t>(level));
          });
    }
  }

  void add_load() {
    if (workload_.host_load.size() != 1) return;
    const std::string& endpoint = workload_.host_load[0].endpoint;
    for (const LoadParameter& parameter : load_parameters()) {
      std::string name = "host_load." + parameter.name;
      Domain domain = space_.domain(name).within(parameter.type.min, parameter.type.max);
      const bool is_threads = parameter.name == "threads";
      if (is_threads && takes_from(flow_, endpoint)) name = "sender_load";
      if (is_threads && delivers_to(flow_, endpoint)) name = "receiver_load";
      add_whole(name, domain, parameter.default_level(),
                is_threads ? Suspicion::usual : Suspicion::only_if_set,
                [&parameter](Workload& workload, Level level) {
                  parameter.set(workload.host_load[0], level);
                });
    }
  }

  const Workload& workload_;
  std::size_t index_;
  const Flow& flow_;
  const Space& space_;
  std::vector<Knob> knobs_;
};

std::optional<Level> round_level_between(Level low, Level high, int steps_an_octave) {
  const double middle =
      std::sqrt(std::max(static_cast<double>(low), 0.5) * static_cast<double>(high));
  const auto octave =
      static_cast<Level>(std::bit_floor(static_cast<std::uint64_t>(std::max(middle, 1.0))));
  for (Level step = octave; step >= std::max<Level>(octave / steps_an_octave, 1); step /= 2) {
    const Level below = static_cast<Level>(middle) / step * step;
    const bool above_first =
        middle * middle > static_cast<double>(below) * static_cast<double>(below + step);
    for (const Level level :
         {above_first ? below + step : below, above_first ? below : below + step}) {
      if (low < level && level < high) return level;
    }
  }
  return std::nullopt;
}

}  // namespace

Level Knob::level(const Workload& workload) const {
  return feature->value(workload, workload.flows[flow]);
}

Workload Knob::at(Workload workload, Level level) const {
  turn(workload, level);
  return workload;
}

std::vector<Knob> knobs_of(const Workload& workload, std::size_t flow, const Space& space,
                           const std::optional<Condition>& odd_size) {
  return KnobMaker(workload, flow, space).make(odd_size);
}

std::span<const Product> all_products() {
  static const std::vector<Product> kProducts{
      {&feature("bytes_in_flight"),
       {"qps", "send_depth", "window", "message_size", "largest_message"}},
      {&feature("local.working_set"), {"local.mrs", "local.mr_size"}},
      {&feature("remote.working_set"), {"remote.mrs", "remote.mr_size"}}};
  return kProducts;
}

std::string_view without_side(const Feature& sided) {
  return std::string_view(sided.name).substr(sided.name.find('.') + 1);
}

bool is_about(const Condition& condition, const Knob& knob) {
  const auto is_a_size = [](const Feature& one) {
    return one.name.find("message") != std::string::npos;
  };
  const Feature& bounded = *condition.feature;
  if (is_a_size(bounded) && knob.is("message_size")) return true;
  if (bounded.name == "total_qps") return knob.is("qps");
  const bool is_factor = std::ranges::any_of(all_products(), [&](const Product& product) {
    return product.feature == &bounded &&
           std::ranges::count(product.factors, knob.feature->name) > 0;
  });
  return is_factor ||
         (condition.flow == knob.flow && without_side(bounded) == without_side(*knob.feature));
}

std::string_view ceiling_of(const Knob& knob) {
  if (knob.is("batch")) return "send_depth";
  if (knob.is("recv_batch")) return "recv_depth";
  return knob.is("threads") ? "qps" : "";
}

std::optional<Level> midpoint(const Domain& domain, Level one, Level other, int steps_an_octave) {
  const auto [low, high] = std::minmax(one, other);
  if (is_word(low)) return std::nullopt;
  std::optional<Level> middle;
  if (domain.type().scale != Scale::linear) {
    middle = round_level_between(low, high, steps_an_octave);
  } else if (high - low > std::max<Level>((domain.highest() - domain.lowest()) / 16, 1)) {
    middle = (low + high) / 2;
  }
  if (!middle) return std::nullopt;
  const Domain between = domain.numbers().within(low + 1, high - 1);
  return between.empty() ? std::nullopt : std::optional(between.nearest(*middle));
}

Workload approach(const Workload& workload, const Knob& knob, Level target,
                  const Permits& permits) {
  if (Workload turned = knob.at(workload, target); permits(turned)) return turned;
  Workload best = workload;
  Level reached = knob.level(workload);
  while (const std::optional<Level> middle = midpoint(knob.domain, reached, target)) {
    Workload turned = knob.at(workload, *middle);
    const bool allowed = permits(turned);
    if (allowed) best = std::move(turned);
    (allowed ? reached : target) = *middle;
  }
  return best;
}

Flow benign_flow(const Direction& direction, const Space& space) {
  Flow flow{.from = direction.from, .to = direction.to};
  for (const FlowParameter& parameter : flow_parameters()) {
    parameter.set(flow, space.domain(parameter.name).nearest(parameter.default_level()));
  }
  for (const auto& [request, sizes, weights] : space.cycle) {
    flow.requests.push_back(request);
    if (sizes) set_size(flow.requests.back(), static_cast<Bytes>(sizes->nearest(kBenignSize)));
  }
  if (!space.cycle.empty()) return flow;
  const SgShape shape{static_cast<Bytes>(space.domain("size").nearest(kBenignSize)),
                      static_cast<std::size_t>(space.domain("sges").lowest())};
  flow.requests.assign(static_cast<std::size_t>(space.domain("requests").lowest()),
                       {Op::write, shape.list()});
  set_ops(flow, static_cast<Op>(word_index(benign_op(space))));
  return flow;
}

}  // namespace lurcher
