#include "workload/verbs/flow_end.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "support/error.h"
#include "support/text.h"
#include "workload/footprint.h"
#include "workload/verbs/receiver.h"
#include "workload/verbs/sender.h"

namespace lurcher::verbs {
namespace {

// RC with patient settings, on the load's own way through the fabric.
Flow service_flow(const Flow& load) {
  return {.requests = {{Op::write, {}}},
          .mtu = load.mtu,
          .connection = load.connection,
          .gid = load.gid,
          .traffic_class = load.traffic_class,
          .service_level = load.service_level,
          .flow_label = load.flow_label,
          .ack_timeout = 16};
}

MrPlan mr_plan(const Port& port, const Flow& flow, Side side) {
  unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access(flow, side);
  // iWARP answers a READ with what is in effect a WRITE.
  if (port.fabric == Fabric::iwarp && side == Side::local && has_request(flow, awaits_response)) {
    access |= IBV_ACCESS_REMOTE_WRITE;
  }
  return {.memory = flow.memory(side),
          .count = flow.memory(side).mrs,
          .bytes = registered_bytes(flow, side),
          .access = access,
          .has_spare = flow.mr_churn > 0};
}

// QP numbers are reused, so a new PSN and Q_Key keep out the last experiment's stragglers.
std::uint32_t fresh_psn() {
  constexpr std::uint32_t kLargestPsn = (1U << 23) - 1;
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_int_distribution<std::uint32_t>(1, kLargestPsn)(random);
}

}  // namespace

FlowEnd::FlowEnd(Resources& resources, const Flow& flow, std::uint32_t index, Side side,
                 const Port& peer)
    : resources_(resources),
      side_(side),
      path_(resources, flow, side, peer),
      service_path_(resources, service_flow(flow), side, peer),
      mrs_(resources, mr_plan(resources.port, flow, side)),
      queues_(resources, path_.flow(), side),
      address_{.flow = index, .side = side, .first_psn = fresh_psn()} {
  for (const QpHandle& qp : queues_.qps()) links_.push_back({qp.get(), &path_});
  if (flow.latency_probe) links_.push_back({probe_.emplace(resources, side).qp(), &service_path_});
  if (flow.mr_churn > 0 || flow.qp_churn > 0) churn_.emplace(resources, path_, side, mrs_);
  in_parallel(links_.size(), [this](std::size_t i) {
    links_[i].path->move_to_init(links_[i].qp, address_.first_psn);
  });

  for (const Link& link : links_) address_.qp_numbers.push_back(link.qp->qp_num);
  if (side == Side::local) return;
  address_.base = mrs_.address_of(0);
  address_.stride = mrs_.address_of(1) - mrs_.address_of(0);
  for (std::size_t mr = 0; mr < mrs_.count(); ++mr) {
    address_.rkeys.push_back(mrs_.remote_region(mr).key);
  }
  if (probe_) {
    address_.probe_address = probe_->target().address;
    address_.probe_rkey = probe_->target().key;
  }
}

void FlowEnd::check_peer(const EndAddress& peer) const {
  const std::size_t mrs = side_ == Side::local ? flow().remote.mrs : 0;
  if (peer.qp_numbers.size() == links_.size() && peer.rkeys.size() == mrs) return;
  throw EnvironmentError(fmt::format(
      "the other end of flow {} has {} QPs and {} MRs, not {} and {}; run one version of Lurcher "
      "on every host",
      address_.flow + 1, peer.qp_numbers.size(), peer.rkeys.size(), links_.size(), mrs));
}

void FlowEnd::connect(const EndAddress& peer, Connector* connector) {
  check_peer(peer);
  peer_ = peer;
  if (side_ == Side::local) {
    make_senders();
  } else if (has_threads(flow(), side_)) {
    make_receivers();
  }
  if (uses_cm()) return connector->add(links_, peer_);
  in_parallel(links_.size(), [this](std::size_t i) {
    links_[i].path->move_to_ready(links_[i].qp, i,
                                  {peer_.qp_numbers[i], address_.first_psn, peer_.first_psn});
  });
}

std::vector<Region> FlowEnd::local_regions() const {
  std::vector<Region> regions(mrs_.count());
  for (std::size_t mr = 0; mr < regions.size(); ++mr) regions[mr] = mrs_.local_region(mr);
  return regions;
}

void FlowEnd::make_senders() {
  FlowRegions regions{local_regions(), {}};
  for (const std::uint32_t key : peer_.rkeys) {
    regions.remote.push_back({peer_.base + regions.remote.size() * peer_.stride, key});
  }
  const bool is_datagram = flow().transport == Transport::ud;
  for (std::uint32_t label = 0; is_datagram && label < path_.label_count(); ++label) {
    datagram_paths_.push_back(path_.create_handle(resources_.device.pd(), label));
  }
  for (std::uint32_t thread = 0; thread < flow().threads; ++thread) {
    std::vector<DatagramTarget> targets;
    for (std::size_t i = thread; is_datagram && i < flow().qps; i += flow().threads) {
      targets.push_back({datagram_paths_[i % datagram_paths_.size()].get(), peer_.qp_numbers[i],
                         peer_.first_psn});
    }
    workers_.push_back(make_sender(queues_.station(thread), regions, std::move(targets)));
  }
}

void FlowEnd::make_receivers() {
  const std::vector<Region> regions = local_regions();
  for (std::uint32_t thread = 0; thread < flow().threads; ++thread) {
    workers_.push_back(make_receiver(queues_.station(thread), regions, queues_.srq(thread)));
  }
}

void FlowEnd::start(Crew& crew, Clock::time_point start) {
  for (std::uint32_t thread = 0; thread < workers_.size(); ++thread) {
    crew.launch(
        queues_.station(thread).cqs.cpu(),
        [&worker = *workers_[thread], start](const auto& stop) { worker.run(stop, start); });
  }
  if (probe_ && side_ == Side::local) {
    crew.launch(probe_->cpu(), [this](const StopSignal& stop) {
      probe_->run(stop, {peer_.probe_address, peer_.probe_rkey});
    });
  }
  if (churn_) crew.launch(churn_->cpu(), [this](const StopSignal& stop) { churn_->run(stop); });
}

void FlowEnd::add_counts(FlowCounts& counts, Seconds now) const {
  for (const auto& worker : workers_) {
    FlowCounts part = worker->meter().read(now);
    part.queue_full /= static_cast<double>(workers_.size());
    verbs::add_counts(counts, part);
  }
  if (side_ == Side::local) counts.elapsed = now;
}

void FlowEnd::silence() {
  queues_.silence();
  if (probe_) verbs::silence(probe_->qp());
}

void FlowEnd::add_totals(FlowTotals& totals) {
  std::vector<std::uint64_t> requests;
  for (const auto& worker : workers_) {
    worker->meter().add_errors(totals.errors);
    std::ranges::copy(worker->requests_by_qp(), std::back_inserter(requests));
  }
  if (const double all = std::accumulate(requests.begin(), requests.end(), 0.0); all > 0) {
    totals.slowest_qp_share =
        static_cast<double>(std::ranges::min(requests) * requests.size()) / all;
  }
  if (probe_ && side_ == Side::local) totals.latency = probe_->summary();
  for (const auto& [name, value] : details()) {
    totals.details[fmt::format("{}.{}", name_of(side_), name)] = value;
  }
  if (side_ == Side::remote) return;
  totals.details["polling"] = name_of(resources_.polling());
  totals.details["connection"] = name_of(uses_cm() ? Connection::rdma_cm : Connection::verbs);
}

Details FlowEnd::details() const {
  Details details = mrs_.backing().details();
  details["gid"] = describe(path_.own_gid());
  details["cqs"] = std::to_string(queues_.cq_count());
  if (churn_) details.merge(churn_->details());
  return details;
}

}  // namespace lurcher::verbs
