#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "testbed/agent/protocol.h"
#include "testbed/capabilities.h"

namespace lurcher {

// One agent, and the NICs that it drives.
struct HostSetup {
  std::string name;                   // as messages call it: "host 'n1'", "the lab"
  std::vector<std::string> launcher;  // any command that ends in running `lurcher agent` there
  std::vector<agent::Nic> nics;

  std::string starting;        // the line of progress, if starting takes a while
  std::string advice;          // what to check when no agent answers
  Seconds start_patience{30};  // for the agent's first word
  Seconds recovery{};          // how long to keep trying to reach a host that was lost
  std::shared_ptr<const void> launcher_needs;  // kept for as long as the launcher may be run
};

struct Patience {
  Seconds silence{10};  // an agent that answers nothing for this long is lost
  Seconds verbs{20};    // a step that takes this long has hung; large workloads get more
};

struct HostsSetup {
  std::vector<HostSetup> hosts;
  Patience patience;
  // How long the network can hold packets that no host's counters show.
  Seconds drain{};
  // Puts in what the hosts cannot tell of themselves, such as a link's real rate.
  std::function<void(Capabilities&)> declare;
};

// "DEVICE[:PORT],...". One device is both a and b. `program` is the lurcher binary. Like the next,
// it throws InputError.
HostsSetup local_setup(const std::string& devices, const std::string& program);

// "HOST[/DEVICE[:PORT]],...". One entry is both a and b.
HostsSetup ssh_setup(const std::string& hosts);

}  // namespace lurcher
