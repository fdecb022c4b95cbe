#include "testbed/hosts/hosts_testbed.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/error.h"
#include "testbed/agent/port_capabilities.h"
#include "testbed/fit.h"
#include "testbed/hosts/experiment.h"

namespace lurcher {
namespace {

constexpr Bytes kRoceHeaderBytes = 58;        // Ethernet, IPv4, UDP, BTH and ICRC
constexpr Bytes kInfinibandHeaderBytes = 26;  // LRH, BTH and the two CRCs
constexpr Seconds kRetryPause{5};

class HostsTestbed final : public Testbed {
 public:
  HostsTestbed(HostsSetup setup, Log log)
      : setup_(std::move(setup)), log_(std::move(log)), agents_(setup_.hosts.size()) {
    rig_.verbs_patience = setup_.patience.verbs;
    bring_up();
    describe();
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  Measurement run(const Workload& workload, const RunPlan& plan) override {
    std::optional<Problem> problem = find_problem(workload);
    if (!problem) problem = find_misfit(workload, capabilities_);
    if (problem) return not_measured(Outcome::unsupported, problem->message);
    try {
      if (!is_up_) recover();
      return run_between_quiets(workload, plan);
    } catch (const AgentFault& fault) {
      clean_up_after(fault.outcome);
      return not_measured(fault.outcome, fault.what());
    } catch (...) {
      // Orders are left unanswered and traffic may be running. The end of input stops it.
      for (auto& link : agents_) link.reset();
      is_up_ = false;
      throw;
    }
  }

 private:
  Measurement run_between_quiets(const Workload& workload, const RunPlan& plan) {
    // Pauses that were there before the traffic would be blamed on it.
    if (auto lingering = is_quiet_ ? std::nullopt : settle(everyone())) {
      Measurement refused =
          not_measured(Outcome::failed,
                       "pause frames are on the link with none of our traffic, so none was sent");
      refused.lingering = std::move(lingering);
      return refused;
    }
    is_quiet_ = false;
    const Crew crew = crew_for(endpoints_of(workload));
    Measurement measurement = run_experiment(crew, rig_, workload, plan);
    rig_.drained = deadline_in(setup_.drain);
    measurement.lingering = settle(crew);
    return measurement;
  }

  std::optional<Readings> settle(const Crew& crew) {
    const agent::Reply reply = crew.tell({.command = agent::Command::settle});
    is_quiet_ = !reply.lingering;
    if (is_quiet_) return std::nullopt;
    Readings readings;
    for (const auto& [name, news] : reply.endpoints)
      readings[name] = news.window.value_or(Reading());
    return readings;
  }

  // A refusal leaves the workers sound. After anything else they are replaced, and after a hang
  // so are the agents, since the kernel may still hold the call: in the lab that is a reboot.
  void clean_up_after(Outcome outcome) {
    rig_.drained = deadline_in(setup_.drain);
    is_up_ = outcome == Outcome::unsupported;
    for (auto& link : agents_) {
      if (link && (link->is_broken() || outcome == Outcome::hung)) link.reset();
    }
    try {
      everyone().tell(
          {is_up_ ? agent::Command::finish : agent::Command::close, setup_.patience.verbs});
    } catch (const AgentFault&) {
      for (auto& link : agents_) link.reset();
      is_up_ = false;
    }
  }

  void bring_up() {
    std::vector<AgentLink*> launched;
    try {
      for (std::size_t i = 0; i < agents_.size(); ++i) {
        if (agents_[i]) continue;
        if (!setup_.hosts[i].starting.empty()) log_(setup_.hosts[i].starting);
        agents_[i] = std::make_unique<AgentLink>(setup_.hosts[i], log_);
        launched.push_back(agents_[i].get());
      }
      for (AgentLink* link : launched) link->await_hello();
      rig_.ports = everyone().open(setup_.patience.verbs).endpoints;
    } catch (const AgentFault& fault) {
      throw EnvironmentError(fault.what());
    }
    is_up_ = true;
  }

  void recover() {
    const Deadline deadline =
        deadline_in(std::ranges::max(setup_.hosts, {}, &HostSetup::recovery).recovery);
    for (;;) {
      try {
        return bring_up();
      } catch (const EnvironmentError& error) {
        if (Clock::now() >= deadline) throw;
        log_(fmt::format("{}; trying again", error.what()));
      }
      for (auto& link : agents_) link.reset();
      renew_until({}, std::min(deadline, deadline_in(kRetryPause)));
    }
  }

  void describe() {
    verbs::Ports ports;
    for (const auto& [name, news] : rig_.ports) {
      if (news.port) ports[name] = *news.port;
    }
    std::vector<std::string> notes = std::move(capabilities_.notes);
    capabilities_ = agent::capabilities_of(ports);
    capabilities_.notes = std::move(notes);
    for (Endpoint& endpoint : capabilities_.endpoints) {
      endpoint.pcie = rig_.ports.at(endpoint.name).pcie;
    }
    if (setup_.declare) setup_.declare(capabilities_);

    for (const Endpoint& endpoint : capabilities_.endpoints) {
      const verbs::Port& port = ports.at(endpoint.name);
      const bool infiniband = endpoint.link_layer == LinkLayer::infiniband;
      rig_.links[endpoint.name] = {fmt::format("{}/{}:{}", port.host_id, port.device, port.number),
                                   endpoint.link,
                                   infiniband ? kInfinibandHeaderBytes : kRoceHeaderBytes};
    }
  }

  Crew everyone() {
    return crew_where([](const agent::Nic&) { return true; });
  }

  Crew crew_for(const std::vector<std::string>& names) {
    return crew_where([&](const auto& nic) { return std::ranges::count(names, nic.endpoint) > 0; });
  }

  Crew crew_where(const std::function<bool(const agent::Nic&)>& takes_part) {
    std::vector<AgentLink*> links;
    for (const auto& link : agents_) {
      if (link && std::ranges::any_of(link->host().nics, takes_part)) links.push_back(link.get());
    }
    return {links, setup_.patience.silence, [this](const std::string& note) {
              std::vector<std::string>& notes = capabilities_.notes;
              if (std::ranges::count(notes, note) == 0) notes.push_back(note);
            }};
  }

  const HostsSetup setup_;
  const Log log_;
  std::vector<std::unique_ptr<AgentLink>> agents_;  // by host; empty while one is down
  Rig rig_;
  Capabilities capabilities_;
  bool is_up_ = false;
  bool is_quiet_ = false;
};

}  // namespace

std::unique_ptr<Testbed> open_hosts(HostsSetup setup, const Log& log) {
  return std::make_unique<HostsTestbed>(std::move(setup), log);
}

}  // namespace lurcher
