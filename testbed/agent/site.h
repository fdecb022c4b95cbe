#pragma once

#include <map>
#include <optional>
#include <string>

// What the agent can tell of the host that it runs on.
namespace lurcher::agent {

// For the report: "hostname" and "cpu_governor".
std::map<std::string, std::string> host_environment();

// The netdev that carries our launcher's connection. ssh and srun tell; other launchers do not.
std::optional<std::string> control_netdev();

}  // namespace lurcher::agent
