#include "search/space/clip.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "search/space/sampler.h"
#include "support/text.h"
#include "testbed/fit.h"
#include "workload/format/reader.h"
#include "workload/parameters.h"

namespace lurcher {
namespace {

constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 60;

std::string in_brief(const Domain& domain) { return abridged(domain.format(), 200); }

class Clipper {
 public:
  Clipper(const Space& space, const Capabilities& capabilities)
      : result_{space, {}}, capabilities_(capabilities) {}

  ClippedSpace run() {
    resolve_directions();
    clip_cycle();
    clip_choices();
    clip_amounts();
    clip_extras();
    return result_;
  }

 private:
  Space& space() { return result_.space; }

  void check_endpoint(const std::string& name, std::string_view field) {
    if (capabilities_.find_endpoint(name) != nullptr) return;
    throw InputError(fmt::format("{}: {}: {}", space().origin_of(field), field,
                                 unknown_endpoint(name, capabilities_)));
  }

  void add_directions(const std::string& pattern) {
    std::set<std::pair<std::string, std::string>> present;
    for (const Direction& direction : space().directions)
      present.emplace(direction.from, direction.to);
    for (const Endpoint& from : capabilities_.endpoints) {
      for (const Endpoint& to : capabilities_.endpoints) {
        const Direction direction{from.name, to.name};
        const bool matches = pattern == "any" || (pattern == "loopback") == direction.is_loopback();
        if (matches && !present.contains({from.name, to.name}))
          space().directions.push_back(direction);
      }
    }
  }

  void resolve_directions() {
    for (const Direction& direction : space().directions) {
      check_endpoint(direction.from, "direction");
      check_endpoint(direction.to, "direction");
    }
    for (const std::string& name : space().load_endpoints)
      check_endpoint(name, "host_load.endpoint");
    const std::vector<Endpoint>& endpoints = capabilities_.endpoints;
    if (!space().origins.contains("direction")) {
      space().directions = {{endpoints[0].name, endpoints[endpoints.size() > 1 ? 1 : 0].name}};
    }
    std::set<std::string> patterns_seen;
    for (const std::string& pattern : std::exchange(space().direction_patterns, {})) {
      if (patterns_seen.insert(pattern).second) add_directions(pattern);
    }
    if (space().directions.empty()) {
      throw EnvironmentError(fmt::format("{}: direction: 'across' needs a testbed of two endpoints",
                                         space().origin_of("direction")));
    }
  }

  void narrow(const std::string& name, const Domain& kept, const std::string& why) {
    Domain& domain = space().domain(name);
    if (kept == domain) return;
    if (kept.empty()) {
      throw EnvironmentError(
          fmt::format("{}: {}: this testbed can run none of {} ({}); widen the "
                      "space, or use another testbed",
                      space().origin_of(name), name, in_brief(domain), why));
    }
    result_.losses.push_back(
        fmt::format("{}: {} ({}); the space has {}", name, in_brief(kept), why, in_brief(domain)));
    domain = kept;
  }

  std::string why_missing(std::string_view name) const {
    const auto found = capabilities_.missing.find(std::string(name));
    return fmt::format("no {}{}", name,
                       found == capabilities_.missing.end() ? "" : ": " + found->second);
  }

  template <NamedEnum Enum>
  void keep_offered(const std::string& name, const std::vector<Enum>& offered) {
    std::vector<std::string> reasons;
    const Domain kept = space().domain(name).without_words([&](Level level) {
      const auto value = static_cast<Enum>(word_index(level));
      const bool lost = name_of(value) != "auto" && std::ranges::count(offered, value) == 0;
      if (lost) reasons.push_back(why_missing(name_of(value)));
      return lost;
    });
    narrow(name, kept, join(reasons, "; "));
  }

  // What suits only some endpoints stays in the space; the sampler fits each workload.
  template <typename Limit>
  Level most(Limit Endpoint::*limit) const {
    return static_cast<Level>(std::min<std::uint64_t>(
        std::ranges::max(capabilities_.endpoints, {}, limit).*limit, kNoLimit));
  }

  void keep_up_to(const std::string& name, Level limit) {
    Domain& domain = space().domain(name);
    // A default that the device cannot reach gives way; a value that the user chose does not.
    if (!space().origins.contains(name) && domain.within(0, limit).empty()) {
      domain = Domain(domain.type(), limit);
    }
    narrow(name, domain.within(0, limit), "the testbed's limit is " + domain.type().format(limit));
  }

  void keep_placements(const std::string& name, Level places) {
    const Domain kept = space().domain(name).within(0, places - 1).without_words([&](Level level) {
      return places < 2 && level != flow_parameter("local.numa").default_level();
    });
    narrow(name, kept,
           fmt::format("the hosts have {} NUMA node{}", places, places == 1 ? "" : "s"));
  }

  void clip_cycle() {
    Flow flow;
    for (RequestSpace& allowed : space().cycle) {
      flow.requests.push_back(allowed.request);
      if (!allowed.sizes) continue;
      const Domain fitting = allowed.sizes->within(0, most(&Endpoint::max_message));
      if (!fitting.empty()) allowed.sizes = fitting;
    }
    const auto refuse = [&](std::string_view name) {
      throw EnvironmentError(
          fmt::format("{}: requests: this testbed cannot run the cycle ({}); use another testbed",
                      space().origin_of("requests"), why_missing(name)));
    };
    for (const Request& request : flow.requests) {
      if (std::ranges::count(capabilities_.ops, request.op) == 0) refuse(name_of(request.op));
    }
    for (const std::string& extra : request_extras(flow)) {
      if (!capabilities_.honours(extra)) refuse(extra);
    }
  }

  void clip_choices() {
    // Few testbeds have XRC, DC or SRD, so `any` loses nothing worth reporting without them.
    Domain& transports = space().domain("transport");
    if (std::ranges::all_of(every<Transport>(),
                            [&](Transport one) { return transports.contains(level_of(one)); })) {
      transports = transports.without_words([&](Level level) {
        const auto one = static_cast<Transport>(word_index(level));
        return std::ranges::count(kBasicTransports, one) == 0 &&
               std::ranges::count(capabilities_.transports, one) == 0;
      });
    }
    keep_offered("transport", capabilities_.transports);
    keep_offered("op", capabilities_.ops);
    if (!capabilities_.gids.empty()) keep_offered("gid", capabilities_.gids);
    if (!capabilities_.connections.empty()) keep_offered("connection", capabilities_.connections);
    for (const std::string side : {"local", "remote"}) {
      keep_offered(side + ".kind", capabilities_.memory_kinds);
      keep_placements(side + ".numa", std::max(most(&Endpoint::numa_nodes), most(&Endpoint::gpus)));
    }
    keep_placements("host_load.numa", most(&Endpoint::numa_nodes));
  }

  void clip_amounts() {
    keep_up_to("qps", most(&Endpoint::max_qps));
    keep_up_to("mtu", most(&Endpoint::max_mtu));
    keep_up_to("size", most(&Endpoint::max_message));
    keep_up_to("inline", most(&Endpoint::max_inline));
    if (capabilities_.honours("outstanding_reads")) {
      keep_up_to("outstanding_reads", most(&Endpoint::max_outstanding_reads));
    }
    for (const char* name : {"threads", "host_load.threads"})
      keep_up_to(name, most(&Endpoint::cpus));
    for (const char* name : {"sges", "receive_sges"}) keep_up_to(name, most(&Endpoint::max_sges));
    for (const char* name : {"local.mrs", "remote.mrs"}) keep_up_to(name, most(&Endpoint::max_mrs));
    for (const char* name : {"send_depth", "recv_depth", "batch", "recv_batch"}) {
      keep_up_to(name, most(&Endpoint::max_depth));
    }
  }

  void clip_extras() {
    std::vector<std::string> fixed;
    const auto hold = [&](const std::string& name, const std::string& extra, Level level) {
      Domain& domain = space().domain(name);
      if (capabilities_.honours(extra)) return;
      if (!domain.contains(level)) narrow(name, domain.numbers().within(1, 0), why_missing(extra));
      if (domain.varies()) fixed.push_back(name);
      domain = Domain(domain.type(), level);
    };
    hold("receive_sges", "receives", 1);
    hold("host_load.threads", "host_load", 0);
    for (const FlowParameter& parameter : flow_parameters()) {
      if (parameter.tier == Tier::extra)
        hold(parameter.name, parameter.name, parameter.default_level());
    }
    for (const LoadParameter& parameter : load_parameters()) {
      const std::string name = "host_load." + parameter.name;
      if (parameter.tier == Tier::extra) hold(name, name, parameter.default_level());
    }
    if (!fixed.empty()) {
      result_.losses.push_back("held at their defaults, as the testbed lacks them: " +
                               join(fixed, ", "));
    }
  }

  ClippedSpace result_;
  const Capabilities& capabilities_;
};

// A kind whose count may be 0 is left out if the testbed cannot run it.
ClippedSpace clip_kinds(const Space& space, const Capabilities& capabilities) {
  ClippedSpace result{space};
  result.space.kinds.clear();
  for (const Space& kind : space.kinds) {
    const std::string label = kind.kind_name.empty() ? "" : kind.kind_name + ": ";
    try {
      const ClippedSpace clipped = Clipper(kind, capabilities).run();
      result.space.kinds.push_back(clipped.space);
      for (const std::string& loss : clipped.losses) result.losses.push_back(label + loss);
    } catch (const EnvironmentError& error) {
      const bool is_the_only_one = result.space.kinds.empty() && &kind == &space.kinds.back();
      if (!kind.domain("flows").contains(0) || is_the_only_one) throw;
      result.losses.push_back(fmt::format("{}left out ({})", label, error.what()));
    }
  }
  result.space.sum_up_kinds();
  return result;
}

// A testbed that limits nothing, with every endpoint that the space names.
Capabilities boundless(const Space& space) {
  Capabilities all{.transports = every<Transport>(),
                   .ops = every<Op>(),
                   .memory_kinds = every<MemoryKind>(),
                   .extras = all_extras()};
  std::vector<std::string> names = space.load_endpoints;
  for (const Direction& direction : space.directions) {
    names.insert(names.end(), {direction.from, direction.to});
  }
  if (std::set(names.begin(), names.end()).size() > kMostNamedEndpoints) {
    throw InputError(fmt::format("{}: names more than {} endpoints; write 'direction: any'",
                                 space.origin_of("direction"), kMostNamedEndpoints));
  }
  names.insert(names.end(), {"a", "b", "c", "d", "e", "f", "g", "h"});
  for (const std::string& name : names) {
    if (all.find_endpoint(name) != nullptr) continue;
    all.endpoints.push_back({.name = name,
                             .gpus = 1024,
                             .cpus = 1024,
                             .numa_nodes = 1024,
                             .max_qps = kNoLimit,
                             .max_mrs = kNoLimit,
                             .max_sges = kNoLimit,
                             .max_depth = kNoLimit,
                             .max_message = kNoLimit,
                             .max_pinned_bytes = kNoLimit,
                             .max_inline = kNoLimit,
                             .max_outstanding_reads = kNoLimit});
  }
  return all;
}

template <typename Error>
ClippedSpace clip_or_throw(const Space& space, const Capabilities& capabilities,
                           std::string_view verdict) {
  if (!space.victim.empty()) expect_fit({space.victim}, capabilities);
  ClippedSpace clipped =
      space.kinds.empty() ? Clipper(space, capabilities).run() : clip_kinds(space, capabilities);
  if (const auto problem = Sampler(clipped.space, capabilities).why_empty()) {
    throw Error(
        fmt::format("{}: {}: {}", space.origin_of(problem->field), verdict, problem->message));
  }
  return clipped;
}

}  // namespace

ClippedSpace clip(const Space& space, const Capabilities& capabilities) {
  return clip_or_throw<EnvironmentError>(space, capabilities,
                                         "nothing in this space fits the testbed");
}

void check_has_valid_workloads(const Space& space) {
  const Capabilities any_device = boundless(space);
  // Or the other kinds would hide one that is never valid.
  for (Space kind : space.kinds) {
    kind.domain("flows") = Domain(kind.domain("flows").type(), 1);
    kind.limits.clear();
    clip_or_throw<InputError>(kind, any_device, "no flow of this kind is valid");
  }
  clip_or_throw<InputError>(space, any_device, "nothing in this space is valid");
}

}  // namespace lurcher
