#include "testbed/agent/kernel_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "support/text.h"

namespace lurcher::agent {

KernelLog::KernelLog() : file_(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (file_.is_open()) ::lseek(file_.get(), 0, SEEK_END);
}

std::vector<std::string> KernelLog::take() {
  constexpr int kMostRecords = 4096;  // a driver can log faster than we read
  std::vector<std::string> lines;
  std::array<char, 8192> record;
  for (int i = 0; i < kMostRecords && file_.is_open(); ++i) {
    const ssize_t size = ::read(file_.get(), record.data(), record.size());
    if (size < 0 && errno == EPIPE) continue;  // some were overwritten
    if (size <= 0) break;
    if (auto line = kernel_line({record.data(), static_cast<std::size_t>(size)})) {
      lines.push_back(*std::move(line));
    }
    if (lines.size() > kMostKernelLines) lines.erase(lines.begin());
  }
  return lines;
}

// "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT", and then lines of attributes. The priority holds
// the facility above its three bits of level, and the kernel's is 0.
std::optional<std::string> kernel_line(std::string_view record) {
  constexpr std::size_t kLongestText = 300;
  const std::string_view line = record.substr(0, record.find('\n'));
  const std::size_t semicolon = line.find(';');
  const std::vector<std::string> fields = split(line.substr(0, semicolon), ",");
  if (semicolon == std::string_view::npos || fields.size() < 3 || fields[0].size() != 1 ||
      fields[0] > "7") {
    return std::nullopt;
  }
  return fmt::format("[{:.6f}] {}", std::strtod(fields[2].c_str(), nullptr) / 1e6,
                     line.substr(semicolon + 1, kLongestText));
}

}  // namespace lurcher::agent
