#include "testbed/hosts/every_rail.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "support/error.h"

namespace lurcher {
namespace {

struct RailPort {
  std::size_t host;
  agent::Nic nic;  // under the name that the user gave
  engine::Port port;
  bool is_one_of_several = false;  // under that name
};

// The ports of which a rail has at most one: those that a host's name stands for, or those that
// the user listed for a host.
using PortGroup = std::vector<RailPort>;

// In the order that people count: mlx5_2 before mlx5_10.
std::vector<engine::Port> active_ports_in(const agent::EndpointReplies& listing) {
  std::vector<engine::Port> ports;
  for (const auto& [label, entry] : listing) {
    if (entry.port) ports.push_back(*entry.port);
  }
  std::ranges::sort(ports, [](const engine::Port& one, const engine::Port& other) {
    const int order = ::strverscmp(one.device.c_str(), other.device.c_str());
    return order != 0 ? order < 0 : one.number < other.number;
  });
  return ports;
}

// If no port fits, the NIC stays as it is, and opening it gives the cause.
PortGroup ports_meant_by(std::size_t host, const agent::Nic& nic,
                         const std::vector<engine::Port>& active) {
  const engine::EngineOptions& wanted = nic.options;
  PortGroup group;
  for (const engine::Port& port : active) {
    if (!wanted.device.empty() && (wanted.device != port.device || !group.empty())) continue;
    if (wanted.port && wanted.port != port.number) continue;
    engine::EngineOptions& options = group.emplace_back(RailPort{host, nic, port}).nic.options;
    options.device = port.device;
    options.port = port.number;
  }
  if (group.empty()) group.push_back({host, nic, {.device = wanted.device}});
  for (RailPort& each : group) each.is_one_of_several = group.size() > 1;
  return group;
}

std::vector<PortGroup> port_groups(const HostsSetup& setup,
                                   const std::vector<agent::EndpointReplies>& listings) {
  std::vector<PortGroup> groups;
  for (std::size_t host = 0; host < setup.hosts.size(); ++host) {
    const std::vector<engine::Port> active = active_ports_in(listings.at(host));
    PortGroup listed;
    for (const agent::Nic& nic : setup.hosts[host].nics) {
      PortGroup meant = ports_meant_by(host, nic, active);
      if (nic.options.device.empty()) {
        groups.push_back(std::move(meant));
      } else {
        listed.push_back(meant.front());
      }
    }
    if (!listed.empty()) groups.push_back(std::move(listed));
  }
  return groups;
}

// Nothing for a link-local address, whose prefix is the same on every network.
std::optional<std::string> subnet_of(const engine::Gid& gid) {
  std::array<std::uint8_t, 16> address{};
  if (!gid.prefix_length || gid.address.starts_with("fe80:") ||
      ::inet_pton(AF_INET6, gid.address.c_str(), address.data()) != 1) {
    return std::nullopt;
  }
  std::string bits;
  for (const std::uint8_t byte : address) bits += fmt::format("{:08b}", byte);
  return bits.substr(0, *gid.prefix_length);
}

bool share_subnet(const engine::Port& one, const engine::Port& other) {
  return std::ranges::any_of(one.gids, [&](const engine::Gid& gid) {
    const std::optional<std::string> subnet = subnet_of(gid);
    return subnet && std::ranges::count(other.gids, subnet, subnet_of) > 0;
  });
}

// The best evidence comes first. Names decide on a flat network, where all ports share a subnet,
// and on a routed one, where none do.
enum class Match { name_and_subnet, subnet, name, fabric };
constexpr std::array kMatches{Match::name_and_subnet, Match::subnet, Match::name, Match::fabric};

bool matches(Match match, const engine::Port& one, const engine::Port& other) {
  if (one.fabric != other.fabric) return false;
  const bool same_name = one.device == other.device && one.number == other.number;
  if (match == Match::name_and_subnet) return same_name && share_subnet(one, other);
  if (match == Match::subnet) return share_subnet(one, other);
  return match == Match::fabric || same_name;
}

// Returns the rails whose new port is a guess: it was left over when the others had been matched.
std::vector<std::size_t> add_to_rails(PortGroup left, std::vector<std::vector<RailPort>>& rails) {
  std::set<std::size_t> taken;
  std::vector<std::size_t> guessed;
  for (const Match match : kMatches) {
    const bool is_a_guess = match == Match::fabric && !taken.empty();
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      if (taken.contains(rail)) continue;
      const auto found = std::ranges::find_if(left, [&](const RailPort& each) {
        return matches(match, rails[rail].front().port, each.port);
      });
      if (found == left.end()) continue;
      rails[rail].push_back(*found);
      left.erase(found);
      taken.insert(rail);
      if (is_a_guess) guessed.push_back(rail);
    }
  }
  for (const RailPort& unmatched : left) rails.push_back({unmatched});
  return guessed;
}

std::string note_on_guess(const HostsSetup& setup, const RailPort& one, const RailPort& other) {
  return fmt::format(
      "{} of {} is paired with {} of {} only because both were left over; if they are on different "
      "rails, name the devices in the testbed",
      one.port.device, setup.hosts[one.host].name, other.port.device, setup.hosts[other.host].name);
}

std::vector<std::string> notes_on_unused_ports(
    const HostsSetup& setup, const std::vector<agent::EndpointReplies>& listings) {
  std::vector<std::string> notes;
  for (std::size_t host = 0; host < setup.hosts.size(); ++host) {
    if (!setup.hosts[host].leaves_device_open()) continue;
    for (const auto& [label, entry] : listings.at(host)) {
      if (!entry.fault) continue;
      notes.push_back(
          fmt::format("{}: {} is left out: {}", setup.hosts[host].name, label, *entry.fault));
    }
  }
  return notes;
}

}  // namespace

std::vector<std::string> use_every_rail(HostsSetup& setup,
                                        const std::vector<agent::EndpointReplies>& listings) {
  std::vector<std::string> notes = notes_on_unused_ports(setup, listings);
  std::vector<std::vector<RailPort>> rails;
  for (const PortGroup& group : port_groups(setup, listings)) {
    for (const std::size_t rail : add_to_rails(group, rails))
      notes.push_back(note_on_guess(setup, rails[rail].front(), rails[rail].back()));
  }

  for (HostSetup& host : setup.hosts) host.nics.clear();
  std::vector<DeclaredEndpoint> endpoints;
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    for (RailPort& each : rails[rail]) {
      std::string& name = each.nic.endpoint;
      DeclaredEndpoint declared =
          *std::ranges::find(setup.endpoints, name, &DeclaredEndpoint::name);
      if (each.is_one_of_several) name += fmt::format(".{}", rail);
      if (std::ranges::count(endpoints, name, &DeclaredEndpoint::name) > 0) {
        throw InputError(
            fmt::format("'{}' names both an endpoint and a rail of another; rename it "
                        "in the testbed file",
                        name));
      }
      declared.name = name;
      declared.rail = rail;
      endpoints.push_back(declared);
      setup.hosts[each.host].nics.push_back(each.nic);
      if (rails[rail].size() > 1) continue;
      notes.push_back(fmt::format("{}: no other host has an active port to match {}:{}",
                                  setup.hosts[each.host].name, each.port.device, each.port.number));
    }
  }
  setup.endpoints = std::move(endpoints);
  return notes;
}

}  // namespace lurcher
