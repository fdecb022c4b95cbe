#include "testbed/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "support/error.h"
#include "support/text.h"
#include "workload/endpoint_letters.h"
#include "workload/footprint.h"
#include "workload/parameters.h"

namespace lurcher {
namespace {

// Collects the first reason why a workload does not fit.
class FitCheck {
 public:
  explicit FitCheck(const Capabilities& capabilities) : capabilities_(capabilities) {}

  std::optional<Problem> check(const Workload& workload) {
    for (const std::string& name : endpoints_of(workload)) {
      if (capabilities_.find_endpoint(name) != nullptr) continue;
      return Problem{"direction", unknown_endpoint(name, capabilities_)};
    }
    for (const Flow& flow : workload.flows) {
      check_features(flow);
      for (const Side side : kSides) check_side(flow, side);
    }
    for (const HostLoad& load : workload.host_load) check_load(load);
    check_totals(workload);
    return problem_;
  }

 private:
  void refuse(std::string_view field, std::string message) {
    if (!problem_) problem_ = Problem{std::string(field), std::move(message)};
  }

  void refuse_missing(std::string_view field, std::string_view name) {
    const auto why = capabilities_.missing.find(std::string(name));
    refuse(field, fmt::format("this testbed has no '{}'{}", name,
                              why == capabilities_.missing.end() ? "; leave it out of the workload"
                                                                 : ": " + why->second));
  }

  template <NamedEnum Enum>
  void need(std::string_view field, Enum value, const std::vector<Enum>& offered) {
    if (std::ranges::count(offered, value) == 0) refuse_missing(field, name_of(value));
  }

  void need_extra(const std::string& name) {
    if (!capabilities_.honours(name)) refuse_missing(name, name);
  }

  void at_most(std::string_view field, std::uint64_t value, std::uint64_t limit,
               const Endpoint& endpoint) {
    if (value <= limit) return;
    refuse(field, fmt::format("'{}' needs {} on endpoint '{}', which allows {}; lower it", field,
                              value, endpoint.name, limit));
  }

  void check_features(const Flow& flow) {
    need("transport", flow.transport, capabilities_.transports);
    for (const Request& request : flow.requests) need("op", request.op, capabilities_.ops);
    if (!flow.receives.empty()) need_extra("receives");
    for (const std::string& name : request_extras(flow)) need_extra(name);
    for (const FlowParameter& parameter : flow_parameters()) {
      if (parameter.tier == Tier::extra && !parameter.is_default(flow)) need_extra(parameter.name);
    }
    // A testbed that supports one of these and lists no choices accepts them all.
    if (flow.gid != GidKind::automatic && !capabilities_.gids.empty()) {
      need("gid", flow.gid, capabilities_.gids);
    }
    if (flow.connection != Connection::automatic && !capabilities_.connections.empty()) {
      need("connection", flow.connection, capabilities_.connections);
    }
  }

  void check_mrs(const Memory& memory, Side side, const Endpoint& endpoint) {
    const std::string prefix(name_of(side));
    need(prefix + ".kind", memory.kind, capabilities_.memory_kinds);
    check_placement(prefix + ".numa", memory.numa, memory.kind, endpoint);
    if (memory.kind == MemoryKind::device && memory.relaxed_ordering) {
      refuse(prefix + ".relaxed_ordering", "device memory has no 'relaxed_ordering'; leave it out");
    }
  }

  void check_side(const Flow& flow, Side side) {
    const Endpoint& endpoint = *capabilities_.find_endpoint(flow.endpoint(side));
    for (const OwnMemory& own : memories_at(flow, side)) {
      check_mrs(own.value_or(flow.memory(side)), side, endpoint);
    }
    at_most("mtu", flow.mtu, endpoint.max_mtu, endpoint);
    at_most("size", largest_request(flow), endpoint.max_message, endpoint);
    at_most("threads", flow.threads, endpoint.cpus, endpoint);
    if (has_request(flow, awaits_response)) {
      at_most("outstanding_reads", flow.outstanding_reads, endpoint.max_outstanding_reads,
              endpoint);
    }
    if (posts(flow, side)) check_send_queue(flow, side, endpoint);
    if (!posts(flow, other(side))) return;
    at_most("recv_depth", flow.recv_depth, endpoint.max_recv_depth.value_or(endpoint.max_depth),
            endpoint);
    for (const SgList& receive : flow.receives) {
      at_most("receives", receive.size(), endpoint.max_recv_sges.value_or(endpoint.max_sges),
              endpoint);
    }
  }

  void check_send_queue(const Flow& flow, Side side, const Endpoint& endpoint) {
    at_most("send_depth", flow.send_depth, endpoint.max_depth, endpoint);
    const bool ud_limit = flow.transport == Transport::ud && endpoint.max_ud_inline;
    at_most("inline", inline_bytes(flow, side),
            ud_limit ? *endpoint.max_ud_inline : endpoint.max_inline, endpoint);
    for (const Request& request : flow.requests) {
      if (request.by != side) continue;
      const bool own_limit = request.op == Op::read && endpoint.max_read_sges;
      at_most("sges", request.sges.size(), own_limit ? *endpoint.max_read_sges : endpoint.max_sges,
              endpoint);
    }
    if (endpoint.max_send_queue_bytes) {
      at_most("send_depth", flow.send_depth,
              *endpoint.max_send_queue_bytes / send_slot_bytes(flow, side), endpoint);
    }
  }

  void check_placement(const std::string& field, Placement placement, MemoryKind kind,
                       const Endpoint& endpoint) {
    const bool gpu = kind == MemoryKind::gpu;
    const std::uint32_t count = gpu ? endpoint.gpus : endpoint.numa_nodes;
    const std::uint32_t needed = placement.kind == Placement::Kind::far ? 2 : placement.number + 1;
    if (needed <= count) return;
    refuse(field, fmt::format("'{}' needs {} {} on endpoint '{}', which has {}", field, needed,
                              gpu ? "GPUs" : "NUMA nodes", endpoint.name, count));
  }

  void check_load(const HostLoad& load) {
    const Endpoint& endpoint = *capabilities_.find_endpoint(load.endpoint);
    need_extra("host_load");
    for (const LoadParameter& parameter : load_parameters()) {
      if (parameter.tier == Tier::extra && !parameter.is_default(load)) {
        need_extra("host_load." + parameter.name);
      }
    }
    check_placement("host_load.numa", load.numa, MemoryKind::host, endpoint);
    at_most("host_load.threads", load.threads, endpoint.cpus, endpoint);
  }

  void check_totals(const Workload& workload) {
    std::map<std::string, Footprint> by_host;
    for (const Endpoint& endpoint : capabilities_.endpoints) {
      const Footprint own = footprint_on(workload, endpoint.name);
      at_most("qps", own.qps, endpoint.max_qps, endpoint);
      at_most("mrs", own.mrs, endpoint.max_mrs, endpoint);

      Footprint& host = by_host[endpoint.host.empty() ? endpoint.name : endpoint.host];
      host.pinned += own.pinned;
      check_memory("pinned", host.pinned, endpoint.max_pinned_bytes, endpoint);
      for (const auto& [kind, limit] : endpoint.max_bytes_of_kind) {
        Bytes& used = host.by_kind[static_cast<std::size_t>(kind)];
        used += own.of_kind(kind);
        check_memory(name_of(kind), used, limit, endpoint);
      }
    }
  }

  void check_memory(std::string_view what, Bytes needed, Bytes limit, const Endpoint& endpoint) {
    if (needed <= limit) return;
    refuse("mrs",
           fmt::format("the workload needs {} of {} memory at endpoint '{}', which allows {}; "
                       "use fewer or smaller MRs and queues",
                       format_bytes(needed), what, endpoint.name, format_bytes(limit)));
  }

  const Capabilities& capabilities_;
  std::optional<Problem> problem_;
};

template <typename Number>
void apply_limit(const char* name, Number& value, DeviceLimit rule, std::uint64_t limit,
                 const Log& log) {
  if (rule == DeviceLimit::exact || (rule == DeviceLimit::lower && value <= limit)) return;
  const ValueType& type = flow_parameter(name).type;
  limit = std::clamp<std::uint64_t>(limit, static_cast<std::uint64_t>(type.min),
                                    static_cast<std::uint64_t>(type.max));
  if (type.scale == Scale::power_of_two) limit = std::bit_floor(limit);
  if (value != limit && log)
    log(fmt::format("{} is {}, the device's limit, in place of {}", name, limit, value));
  value = static_cast<Number>(limit);
}

void replace_missing_gpus(Workload& workload, const Capabilities& capabilities, const Log& log) {
  const bool has_the_kind = std::ranges::count(capabilities.memory_kinds, MemoryKind::gpu) > 0;
  std::vector<std::string> lacking;
  for (Flow& flow : workload.flows) {
    for (const Side side : kSides) {
      const Endpoint* endpoint = capabilities.find_endpoint(flow.endpoint(side));
      if (endpoint == nullptr || (has_the_kind && endpoint->gpus > 0)) continue;
      const auto replace = [&](Memory& memory) {
        if (memory.kind != MemoryKind::gpu) return;
        memory.kind = MemoryKind::host;
        memory.numa = {};
        if (std::ranges::count(lacking, endpoint->name) == 0) lacking.push_back(endpoint->name);
      };
      replace(flow.memory(side));
      for (Request& request : flow.requests) {
        if (OwnMemory& own = request.memory(side)) replace(*own);
      }
    }
  }
  if (!lacking.empty() && log)
    log(fmt::format("there is no GPU memory at {}, so host memory stands in", join(lacking, ", ")));
}

}  // namespace

Workload fit_to_device(Workload workload, DeviceLimits limits, const Capabilities& capabilities,
                       const Log& log) {
  if (limits.gpu != DeviceLimit::exact) replace_missing_gpus(workload, capabilities, log);
  for (Flow& flow : workload.flows) {
    const Endpoint* from = capabilities.find_endpoint(flow.from);
    const Endpoint* to = capabilities.find_endpoint(flow.to);
    if (from == nullptr || to == nullptr) continue;
    apply_limit("mtu", flow.mtu, limits.mtu, std::min(from->max_mtu, to->max_mtu), log);
    for (Request& request : flow.requests) {
      if (is_datagram(flow.transport) && is_send(request.op) && request.size() > flow.mtu)
        request.sges = {flow.mtu};
    }
    if (!has_request(flow, awaits_response) || limits.outstanding_reads == DeviceLimit::exact)
      continue;
    // A testbed without the setting runs at its own limit, whatever that is.
    const bool has_setting = capabilities.honours("outstanding_reads");
    apply_limit("outstanding_reads", flow.outstanding_reads,
                has_setting ? limits.outstanding_reads : DeviceLimit::highest,
                has_setting ? std::min(from->max_outstanding_reads, to->max_outstanding_reads)
                            : Flow().outstanding_reads,
                log);
  }
  return workload;
}

std::string unknown_endpoint(const std::string& name, const Capabilities& capabilities) {
  std::vector<std::string_view> names;
  for (const Endpoint& endpoint : capabilities.endpoints) names.push_back(endpoint.name);
  if (name != endpoint_letters(names.size())) return unknown_name("endpoint", name, names);
  return fmt::format(
      "unknown endpoint '{}', since the testbed has only {}; give it more hosts or NICs, or a "
      "simulator's profile more 'endpoints'",
      name, names.size());
}

std::optional<Problem> find_misfit(const Workload& workload, const Capabilities& capabilities) {
  return FitCheck(capabilities).check(workload);
}

void expect_endpoints(const Workload& workload, const Capabilities& capabilities) {
  const std::optional<Problem> misfit = find_misfit(workload, capabilities);
  if (misfit && misfit->field == "direction") throw InputError(misfit->message);
}

void expect_fit(const Workload& workload, const Capabilities& capabilities) {
  expect_endpoints(workload, capabilities);
  if (const auto misfit = find_misfit(workload, capabilities))
    throw EnvironmentError(misfit->message);
}

}  // namespace lurcher
