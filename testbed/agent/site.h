#pragma once

#include <map>
#include <optional>
#include <string>

// The agent and the host that it runs on.
namespace lurcher::agent {

// Names this process, and where it may, puts this thread ahead of the others, so that a host that
// is full of traffic still answers. Threads and children that it starts do not inherit that.
void take_post(const char* name);

// For the report: "hostname" and "cpu_governor".
std::map<std::string, std::string> host_environment();

// The netdev that carries our launcher's connection. ssh and srun tell; other launchers do not.
std::optional<std::string> control_netdev();

}  // namespace lurcher::agent
