#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/child_process.h"
#include "support/line_channel.h"
#include "testbed/agent/protocol.h"
#include "testbed/hosts/setup.h"
#include "testbed/log.h"

namespace lurcher {

// A launcher, and the agent at its far end. Destroying it ends the agent's input.
class AgentLink {
 public:
  // Both arguments must outlive it.
  AgentLink(const HostSetup& host, const Log& log);

  // Throws EnvironmentError, with what the launcher said, unless an agent of our release answers.
  void await_hello();

  const HostSetup& host() const { return host_; }
  LineChannel& channel() { return channel_; }

  void order(const agent::Order& order);
  void renew_if_due();

  // Never waits. An agent that has gone, or has been silent for too long, gives a `lost` reply.
  // `waited` is the time since the last call.
  std::optional<agent::Reply> poll(Seconds waited, Seconds patience);
  Seconds silence() const { return silence_; }
  bool is_broken() const { return broken_; }

 private:
  void check_hello(const agent::Reply& hello) const;
  agent::Reply give_up(Outcome outcome, const std::string& cause);
  std::string fate(const ChannelBroken& broken);
  void read_errors();
  std::string last_words();

  const HostSetup& host_;
  const Log& log_;
  ChildProcess launcher_;
  LineChannel channel_;
  LineChannel errors_;
  std::deque<std::string> last_lines_;
  std::size_t lines_logged_ = 0;
  Clock::time_point renewed_;
  Seconds silence_{};
  bool broken_ = false;
};

// Waits for the reply to the order that each link has been given, in their order, and keeps every
// lease alive meanwhile.
std::vector<agent::Reply> await_replies(std::span<AgentLink* const> links, Seconds patience);

// Lets the traffic run.
void renew_until(std::span<AgentLink* const> links, Deadline deadline);

}  // namespace lurcher
