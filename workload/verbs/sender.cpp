#include "workload/verbs/sender.h"

#include <algorithm>

#include "workload/verbs/pacer.h"

namespace lurcher::verbs {
namespace {

// What one completion stands for: the requests since the last, from one phase of the cycle.
struct Stretch {
  Bytes bytes = 0;
  Bytes read_bytes = 0;
  std::uint64_t unseen_requests = 0;
  Bytes unseen_bytes = 0;
  std::uint32_t next_phase = 0;
};

std::vector<Stretch> stretches_of(const Flow& flow, std::uint32_t length) {
  const auto cycle = static_cast<std::uint32_t>(flow.requests.size());
  std::vector<Stretch> stretches(cycle);
  for (std::uint32_t index = 0; index < cycle; ++index) {
    const Request& request = flow.requests[index];
    const Bytes size = request.size();
    const bool is_unseen = flow.transport == Transport::uc && !consumes_receive(request.op);
    for (std::uint32_t phase = 0; phase < cycle; ++phase) {
      const std::uint64_t times =
          length / cycle + ((index + cycle - phase) % cycle < length % cycle);
      Stretch& stretch = stretches[phase];
      stretch.bytes += times * size;
      if (request.op == Op::read) stretch.read_bytes += times * size;
      if (is_unseen) stretch.unseen_requests += times;
      if (is_unseen) stretch.unseen_bytes += times * size;
      stretch.next_phase = (phase + length) % cycle;
    }
  }
  return stretches;
}

// One QP's send queue.
struct Lane {
  ibv_qp* qp = nullptr;
  Lane* next = nullptr;  // among those with room for a batch
  std::uint32_t room = 0;
  std::uint32_t cursor = 0;
  std::uint32_t before_signal = 0;  // unsignalled requests still to post
  std::uint32_t completed_phase = 0;
  std::uint64_t completed = 0;
  bool is_queued = false;
  bool takes_posts = true;
  bool has_failed = false;
};

class Sender final : public Worker {
 public:
  Sender(const Station& station, const FlowRegions& regions, std::vector<DatagramTarget> targets)
      : cqs_(station.cqs),
        batch_(station.flow.batch),
        interval_(signal_interval(station.flow)),
        // Polling many CQs costs as much as ringing as many doorbells.
        round_(static_cast<std::uint32_t>(std::max<std::size_t>(256, cqs_.count()))),
        ring_(station.flow, regions, station.share, RequestRing::Building::beforehand_if_short),
        pacer_(station.flow, static_cast<double>(station.qps.size()) / station.flow.qps, batch_),
        stretches_(stretches_of(station.flow, interval_)),
        lanes_(station.qps.size()),
        targets_(std::move(targets)) {
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      lanes_[i] = {.qp = station.qps[i],
                   .room = station.flow.send_depth,
                   .cursor = ring_.first_cursor(i, lanes_.size()),
                   .before_signal = interval_ - 1};
      enqueue(lanes_[i]);
      by_number_.emplace_back(lanes_[i].qp->qp_num, &lanes_[i]);
    }
    std::ranges::sort(by_number_);
  }

  std::vector<std::uint64_t> requests_by_qp() const override {
    std::vector<std::uint64_t> requests(lanes_.size());
    std::ranges::transform(lanes_, requests.begin(), &Lane::completed);
    return requests;
  }

 private:
  void work(const StopSignal& stop) override {
    while (!stop.is_raised()) {
      const std::uint32_t posted = last_ == nullptr ? 0 : post_round(pacer_.allowance(round_));
      pacer_.spend(posted);
      if (cqs_.poll([this](const ibv_wc& entry) { complete(entry); }) > 0) {
        meter_.note_progress();
      } else if (posted == 0) {
        const bool is_full = last_ == nullptr;
        meter_.note_waiting(is_full ? Meter::Wait::queue_full : Meter::Wait::pause);
        cqs_.wait(stop, is_full ? Deadline::max() : pacer_.next_step());
      }
    }
  }

  std::uint32_t post_round(std::uint32_t doorbells) {
    Lane* last = last_;
    std::uint32_t rung = 0;
    while (rung < doorbells && last != nullptr) {
      Lane& lane = *last->next;
      if (lane.takes_posts) [[likely]] {
        post(lane);
        ++rung;
        if (lane.room >= batch_) {
          last = &lane;
          continue;
        }
      }
      lane.is_queued = false;
      last->next = lane.next;
      if (last == &lane) last = nullptr;
    }
    last_ = last;
    return rung;
  }

  void post(Lane& lane) {
    ibv_send_wr* batch = ring_.take(lane.cursor);
    if (!targets_.empty()) address(lane, batch);
    lane.room -= batch_;
    if (lane.before_signal >= batch_) {
      lane.before_signal -= batch_;
      return ring_doorbell(lane, batch);
    }
    const std::uint32_t first = lane.before_signal;
    std::uint32_t index = first;
    for (; index < batch_; index += interval_) {
      batch[index].send_flags |= IBV_SEND_SIGNALED;
      batch[index].wr_id = reinterpret_cast<std::uint64_t>(&lane);
    }
    lane.before_signal = index - batch_;
    ring_doorbell(lane, batch);
    for (index = first; index < batch_; index += interval_) {
      batch[index].send_flags &= ~unsigned{IBV_SEND_SIGNALED};
    }
  }

  void address(const Lane& lane, ibv_send_wr* batch) const {
    const DatagramTarget& target = targets_[static_cast<std::size_t>(&lane - lanes_.data())];
    for (ibv_send_wr& request : std::span(batch, batch_)) {
      request.wr.ud = {target.path, target.qp_number, target.qkey};
    }
  }

  static void ring_doorbell(Lane& lane, ibv_send_wr* batch) {
    ibv_send_wr* refused;
    if (const int result = ibv_post_send(lane.qp, batch, &refused); result != 0) [[unlikely]] {
      check_failed_post(lane.qp, result, "ibv_post_send");
      lane.takes_posts = false;
    }
  }

  void complete(const ibv_wc& entry) {
    if (entry.status != IBV_WC_SUCCESS) [[unlikely]] {
      return fail(entry);
    }
    Lane& lane = *reinterpret_cast<Lane*>(entry.wr_id);
    const Stretch& stretch = stretches_[lane.completed_phase];
    FlowCounts& counts = meter_.counts();
    ++counts.sent.completions;
    counts.sent.requests += interval_;
    counts.sent.bytes += stretch.bytes;
    counts.read_bytes += stretch.read_bytes;
    counts.unseen_requests += stretch.unseen_requests;
    counts.unseen_bytes += stretch.unseen_bytes;
    lane.completed_phase = stretch.next_phase;
    lane.completed += interval_;
    lane.room += interval_;
    if (!lane.is_queued && lane.room >= batch_) enqueue(lane);
  }

  // An unsignalled request can fail too, and its ID names no lane.
  void fail(const ibv_wc& entry) {
    meter_.note_error(entry.status);
    const auto found = std::ranges::lower_bound(by_number_, entry.qp_num, {}, &Numbered::first);
    if (found == by_number_.end() || found->first != entry.qp_num) return;
    found->second->takes_posts = false;
    if (!std::exchange(found->second->has_failed, true)) ++meter_.counts().failed_qps;
  }

  void enqueue(Lane& lane) {
    lane.is_queued = true;
    lane.next = last_ == nullptr ? &lane : std::exchange(last_->next, &lane);
    last_ = &lane;
  }

  using Numbered = std::pair<std::uint32_t, Lane*>;

  CompletionQueues& cqs_;
  const std::uint32_t batch_;
  const std::uint32_t interval_;
  const std::uint32_t round_;  // doorbells between polls
  RequestRing ring_;
  Pacer pacer_;
  std::vector<Stretch> stretches_;
  std::vector<Lane> lanes_;
  Lane* last_ = nullptr;  // the tail of a circular queue; null when every lane is full
  std::vector<DatagramTarget> targets_;
  std::vector<Numbered> by_number_;
};

}  // namespace

std::unique_ptr<Worker> make_sender(const Station& station, const FlowRegions& regions,
                                    std::vector<DatagramTarget> targets) {
  return std::make_unique<Sender>(station, regions, std::move(targets));
}

}  // namespace lurcher::verbs
