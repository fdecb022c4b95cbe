#include "testbed/hosts/cpu_wait.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

namespace lurcher {

std::optional<Seconds> cpu_wait_of(pid_t process) {
  std::optional<Seconds> total;
  std::error_code gone;
  std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", process), gone);
  for (; !gone && thread != end(thread); thread.increment(gone)) {
    std::uint64_t running_ns = 0;
    std::uint64_t waiting_ns = 0;
    if (std::ifstream(thread->path() / "schedstat") >> running_ns >> waiting_ns)
      total = total.value_or(Seconds(0)) + std::chrono::nanoseconds(waiting_ns);
  }
  return total;
}

}  // namespace lurcher
