#include "testbed/hosts/setup.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/json_message.h"
#include "support/text.h"

namespace lurcher {
namespace {

constexpr std::string_view kLocalForm = "local:DEVICE[:PORT],..., as in local:mlx5_0,mlx5_1";
constexpr std::string_view kSshForm = "ssh:HOST[/DEVICE[:PORT]],..., as in ssh:n1/mlx5_0,n2/mlx5_0";
constexpr std::size_t kMostEndpoints = 26;
constexpr Seconds kSshRecovery{60};

[[noreturn]] void refuse_spec(std::string_view cause, std::string_view form) {
  throw InputError(fmt::format("{}; write the testbed as {}", cause, form));
}

std::vector<std::string> entries_of(const std::string& list, std::string_view form) {
  std::vector<std::string> entries = split(list, ",");
  for (std::string& entry : entries) entry = std::string(trimmed(entry));
  if (entries.size() > kMostEndpoints) {
    refuse_spec(fmt::format("there can be at most {} endpoints", kMostEndpoints), form);
  }
  if (entries.size() == 1) entries.push_back(entries.front());
  return entries;
}

std::string endpoint_name(std::size_t index) { return {static_cast<char>('a' + index)}; }

verbs::EngineOptions device_and_port(std::string_view text, std::string_view form) {
  const std::size_t colon = text.find(':');
  verbs::EngineOptions options{.device = std::string(text.substr(0, colon))};
  if (options.device.empty()) refuse_spec("a device's name is missing", form);
  if (colon == std::string_view::npos) return options;

  const std::string_view digits = text.substr(colon + 1);
  std::uint8_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end() || port == 0) {
    refuse_spec(fmt::format("the port {} is not a number from 1 to 255", excerpt(digits)), form);
  }
  options.port = port;
  return options;
}

// ssh may put the name into a ProxyCommand, which a shell reads.
void check_host_name(const std::string& name) {
  if (name.empty()) refuse_spec("a host's name is missing", kSshForm);
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-@:%+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (name.starts_with('-') || name.find("@-") != std::string::npos ||
      !std::ranges::all_of(name, is_plain)) {
    refuse_spec(excerpt(name) + " is not a host's name", kSshForm);
  }
  if (std::ranges::count(name, ':') == 1) {
    refuse_spec(excerpt(name) + " is not a host's name (an ssh port belongs in ~/.ssh/config)",
                kSshForm);
  }
}

// ssh cannot reach the terminal from its own process group; BatchMode makes it say so.
HostSetup ssh_host(const std::string& name) {
  return {.name = fmt::format("host '{}'", name),
          .launcher = {"ssh", "-T", "-o", "BatchMode=yes", "--", name, "lurcher", "agent"},
          .starting = "starting the agent on " + name,
          .advice = fmt::format("'ssh {} lurcher --version' must print {} without a prompt; "
                                "install this lurcher in the PATH there",
                                name, agent::release()),
          .recovery = kSshRecovery};
}

}  // namespace

HostsSetup local_setup(const std::string& devices, const std::string& program) {
  HostSetup host{.name = "this host", .launcher = {program, "agent"}};
  for (const std::string& entry : entries_of(devices, kLocalForm)) {
    host.nics.push_back({endpoint_name(host.nics.size()), device_and_port(entry, kLocalForm)});
  }
  return {.hosts = {host}};
}

HostsSetup ssh_setup(const std::string& hosts) {
  HostsSetup setup;
  std::size_t endpoints = 0;
  for (const std::string& entry : entries_of(hosts, kSshForm)) {
    const std::size_t slash = entry.find('/');
    check_host_name(entry.substr(0, slash));
    const HostSetup host = ssh_host(entry.substr(0, slash));
    auto known = std::ranges::find(setup.hosts, host.name, &HostSetup::name);
    if (known == setup.hosts.end()) known = setup.hosts.insert(known, host);

    agent::Nic nic{endpoint_name(endpoints++)};
    if (slash != std::string::npos)
      nic.options = device_and_port(entry.substr(slash + 1), kSshForm);
    known->nics.push_back(nic);
  }
  return setup;
}

}  // namespace lurcher
