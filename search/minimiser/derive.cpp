#include "search/minimiser/derive.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "workload/parameters.h"
#include "workload/reshape.h"

namespace lurcher {
namespace {

Level value_of(std::string_view name, const Workload& workload) {
  return feature(name).value(workload, workload.flows[0]);
}

void require(Survey& survey, std::string_view name, Level least) {
  Condition condition{.feature = &feature(name)};
  if (condition.feature->type.scale == Scale::flag || is_word(least)) {
    condition.in = {least};
  } else {
    condition.min = least;
  }
  std::vector<Condition>& conditions = survey.region().conditions;
  if (std::ranges::count(conditions, condition) == 0) conditions.push_back(condition);
}

void state_companion(Survey& survey, std::size_t companion) {
  Workload without = survey.core();
  without.flows.erase(without.flows.begin() + static_cast<std::ptrdiff_t>(companion));
  if (survey.oracle().ask(without) != Answer::absent) return;
  for (const char* name : {"bidirectional", "loopback_beside_inbound", "fan_in", "flows"}) {
    if (value_of(name, without) < value_of(name, survey.core())) {
      return require(survey, name, value_of(name, survey.core()));
    }
  }
}

// A loopback flow may be needed as such, or may merely be where the anomaly was met.
void state_loopback(Survey& survey) {
  const auto crossing =
      std::ranges::find_if_not(survey.oracle().space().directions, &Direction::is_loopback);
  if (!survey.core().flows[0].is_loopback() || crossing == survey.oracle().space().directions.end())
    return;
  Workload across = survey.core();
  across.flows[0].from = crossing->from;
  across.flows[0].to = crossing->to;
  for (HostLoad& load : across.host_load)
    load.endpoint = sink_of(across.flows[0], across.flows[0].requests[0]);
  if (survey.oracle().ask(across) == Answer::absent) require(survey, "loopback", 1);
}

// `auto` stands for a size too, and a factor must be a number.
Level amount_of(const Knob& knob, const Workload& workload) {
  const Level level = knob.level(workload);
  if (!is_word(level)) return level;
  const Side side = knob.feature->name.starts_with("local") ? Side::local : Side::remote;
  return static_cast<Level>(mr_bytes(workload.flows[0], side));
}

// Reaches a level by scaling the factors in turn, each making up what the last left over.
Knob product_knob(const Feature& product, std::vector<Knob> factors, const Oracle& oracle) {
  Domain all(product.type, 1);
  all.add(1, product.type.max);
  const auto turn = [&product, factors = std::move(factors), &oracle](Workload& workload,
                                                                      Level wanted) {
    const auto scale = [&](const Knob& factor, Level least) {
      const auto now = static_cast<double>(product.value(workload, workload.flows[0]));
      const double scaled = static_cast<double>(amount_of(factor, workload)) *
                            static_cast<double>(wanted) / std::max(now, 1.0);
      auto level = static_cast<Bytes>(std::ceil(std::min(scaled, 0x1p53)));
      if (factor.domain.type().unit == Unit::bytes && level > kPageBytes)
        level = round_up(level, 256);
      const Level target = std::max(static_cast<Level>(level), least);
      workload = approach(workload, factor, factor.domain.numbers().nearest(target),
                          [&](const Workload& turned) { return oracle.can_run(turned); });
    };
    // A message counts in full until its last byte has arrived, so large ones blur the bound.
    for (const Knob& factor : factors) {
      if (factor.is("message_size") && factor.level(workload) > factor.benign &&
          wanted < product.value(workload, workload.flows[0])) {
        scale(factor, factor.benign);
      }
    }
    for (const Knob& factor : factors) scale(factor, 0);
  };
  return {&product, 0, all, 1, Knob::Suspicion::usual, turn};
}

void find_product(Survey& survey, const Product& wanted) {
  std::vector<Knob> factors;
  for (const std::string_view factor : wanted.factors) {
    const Knob* knob = survey.find_knob(factor);
    if (knob != nullptr && knob->domain.has_numbers()) factors.push_back(*knob);
  }
  const auto bounded = std::ranges::find_if(factors, [&](const Knob& factor) {
    const Condition* condition = survey.find_condition(factor);
    return condition != nullptr && condition->healthy_below;
  });
  const Feature& product = *wanted.feature;
  const Level at_core = product.value(survey.core(), survey.core().flows[0]);
  if (bounded == factors.end() || at_core == 0) return;

  std::vector<Knob> others;
  for (const Knob& factor : factors) {
    const Condition* condition = survey.find_condition(factor);
    if (&factor != &*bounded && (condition == nullptr || !condition->max)) others.push_back(factor);
  }
  // Sizes and depths make up for it first, so that the trade stays within one QP if it can.
  std::ranges::reverse(others);
  const Workload healthy =
      bounded->at(survey.core(), *survey.find_condition(*bounded)->healthy_below);
  const Knob makes_up = product_knob(product, others, survey.oracle());
  const Workload traded = makes_up.at(healthy, at_core);
  const Level enough =
      makes_up.level(bounded->at(survey.core(), *survey.find_condition(*bounded)->min));
  if (makes_up.level(traded) < enough || makes_up.level(healthy) >= enough) return;
  if (survey.oracle().ask(traded) != Answer::holds) return;
  survey.replace_by_product(product_knob(product, factors, survey.oracle()), factors,
                            makes_up.level(healthy));
}

bool holds_beside(Survey& survey, Level size) {
  Workload mixed = survey.core();
  Flow& flow = mixed.flows[0];
  flow.requests.push_back(flow.requests[0]);
  set_size(flow.requests[1],
           static_cast<Bytes>(survey.oracle().space().domain("size").nearest(size)));
  tidy(flow);
  return survey.oracle().ask(mixed) == Answer::holds;
}

// Marks the conditions that `swapped` breaks as true of either side, if the anomaly holds there.
bool holds_on_the_other_side(Survey& survey, const Workload& swapped,
                             std::span<Condition* const> conditions) {
  const auto is_broken = [&](const Condition* condition) {
    return !condition->holds(swapped, swapped.flows[0], Edge::outer);
  };
  if (std::ranges::none_of(conditions, is_broken) || survey.oracle().ask(swapped) != Answer::holds)
    return false;
  for (Condition* condition : conditions) condition->either_side = is_broken(condition);
  return true;
}

}  // namespace

void state_structure(Survey& survey) {
  const Workload& core = survey.core();
  for (std::size_t companion = 1; companion < core.flows.size(); ++companion)
    state_companion(survey, companion);
  state_loopback(survey);
  if (survey.find_knob("op") == nullptr && survey.oracle().space().domain("op").varies()) {
    for (const Request& request : core.flows[0].requests)
      require(survey, "op", level_of(request.op));
  }
  Workload unloaded = core;
  unloaded.host_load.clear();
  if (survey.oracle().ask(unloaded) != Answer::absent) return;
  for (const char* name : {"receiver_load", "sender_load", "host_load.threads"}) {
    if (survey.find_knob(name) != nullptr) return require(survey, name, 1);
  }
  require(survey, "host_load.threads", 1);
}

void find_products(Survey& survey) {
  for (const Product& product : all_products()) find_product(survey, product);
}

void find_total_qps(Survey& survey) {
  const Knob* qps = survey.find_knob("qps");
  Condition* own = qps == nullptr ? nullptr : survey.find_condition(*qps);
  if (own == nullptr) return;
  const Level at_core = qps->level(survey.core());
  const Level others = value_of("total_qps", survey.core()) - at_core;
  const auto with_qps_elsewhere = [&](Level here, Level more) {
    Workload shared = qps->at(survey.core(), here);
    const Flow first = shared.flows[0];
    if (shared.flows.size() == 1) {
      shared.flows.push_back(benign_flow({first.to, first.from}, survey.oracle().space()));
      more = std::max<Level>(more - shared.flows[1].qps, 0);
    }
    shared.flows[1].qps += static_cast<std::uint32_t>(more);
    return survey.oracle().ask(shared);
  };
  Condition total{.feature = &feature("total_qps")};
  const auto move_bound = [&](std::optional<Level> Condition::*bound) {
    total.*bound = *std::exchange(own->*bound, std::nullopt) + others;
  };
  // No more than is needed, or the other flow might show the anomaly by itself.
  if (own->healthy_below &&
      with_qps_elsewhere(*own->healthy_below, *own->min - *own->healthy_below) == Answer::holds) {
    move_bound(&Condition::min);
    move_bound(&Condition::healthy_below);
  }
  if (own->healthy_above &&
      with_qps_elsewhere(at_core, *own->healthy_above - at_core) == Answer::absent) {
    move_bound(&Condition::max);
    move_bound(&Condition::healthy_above);
  }
  if (!total.min && !total.max) return;
  if (own->min || own->max) return survey.region().conditions.push_back(total);
  *own = total;
}

void find_size_mixes(Survey& survey) {
  const Knob* size = survey.find_knob("message_size");
  const Condition* found = size == nullptr ? nullptr : survey.find_condition(*size);
  if (found == nullptr) return;
  const Condition both = *found;
  std::vector<Condition>& conditions = survey.region().conditions;
  std::erase(conditions, both);
  Condition smallest{.feature = &feature("smallest_message")};
  Condition largest{.feature = &feature("largest_message")};
  if (both.min) {
    const bool one_is_enough = holds_beside(survey, both.healthy_below.value_or(0) / 2);
    Condition& bounded = one_is_enough ? largest : smallest;
    bounded.min = both.min;
    bounded.healthy_below = both.healthy_below;
  }
  if (both.max) {
    const bool one_is_enough = holds_beside(survey, *both.healthy_above);
    Condition& bounded = one_is_enough ? smallest : largest;
    bounded.max = both.max;
    bounded.healthy_above = both.healthy_above;
  }
  for (const Condition& condition : {smallest, largest}) {
    if (condition.min || condition.max) conditions.push_back(condition);
  }
}

Workload mirrored(Workload workload) {
  const Flow first = workload.flows[0];
  const auto exchange = [&](std::string& name) {
    name = name == first.from ? first.to : (name == first.to ? first.from : name);
  };
  for (Flow& flow : workload.flows) {
    exchange(flow.from);
    exchange(flow.to);
  }
  for (HostLoad& load : workload.host_load) exchange(load.endpoint);
  return workload;
}

void find_mirrors(Survey& survey) {
  std::vector<Condition>& conditions = survey.region().conditions;
  std::vector<Condition*> one_sided;
  for (Condition& condition : conditions) {
    const Feature* twin = condition.flow == 0 ? other_side(*condition.feature) : nullptr;
    // Where both sides have a condition on one setting, both are needed.
    if (twin != nullptr && std::ranges::count(conditions, twin, &Condition::feature) == 0)
      one_sided.push_back(&condition);
  }
  Workload swapped = survey.core();
  std::swap(swapped.flows[0].local, swapped.flows[0].remote);
  if (!holds_on_the_other_side(survey, swapped, one_sided) && one_sided.size() > 1) {
    for (Condition* condition : one_sided) {
      const Knob* here = survey.find_knob(condition->feature->name);
      const Knob* there = survey.find_knob(other_side(*condition->feature)->name);
      if (here == nullptr || there == nullptr) continue;
      const Workload& core = survey.core();
      holds_on_the_other_side(survey,
                              there->at(here->at(core, there->level(core)), here->level(core)),
                              {&condition, 1});
    }
  }
  const Flow& first = survey.core().flows[0];
  if (survey.oracle().ask(mirrored(survey.core())) == Answer::absent)
    survey.region().direction = {first.from, first.to};
}

}  // namespace lurcher
