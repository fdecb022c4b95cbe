#pragma once

#include <atomic>
#include <deque>

#include "workload/verbs/resources.h"
#include "workload/verbs/threads.h"

namespace lurcher::verbs {

// Threads that stream through memory on one node, from that node's CPUs.
class Load {
 public:
  Load(Resources& resources, const HostLoad& load);  // throws Unsupported
  ~Load();

  void start(Crew& crew);

  // Read and written since the start, as STREAM counts them.
  Bytes bytes_moved() const;

 private:
  struct Streamer {
    Streamer(const Host& host, std::uint32_t node) : cpu(host, node, CpuLease::Reach::only_node) {}
    CpuLease cpu;
    alignas(64) std::atomic<Bytes> moved{0};
    std::uint64_t checksum = 0;  // keeps the compiler from dropping the reads
  };

  void stream(std::size_t index, const StopSignal& stop);

  Resources& resources_;
  HostLoad load_;
  std::deque<Streamer> streamers_;
  Bytes bytes_each_;
  Pages pages_;
};

}  // namespace lurcher::verbs
