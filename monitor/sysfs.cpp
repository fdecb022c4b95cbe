#include "monitor/sysfs.h"

#include <dirent.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <memory>

#include "support/files.h"
#include "support/text.h"

namespace lurcher::sysfs {

std::string port_folder(const std::string& root, const std::string& device, unsigned port) {
  return fmt::format("{}/class/infiniband/{}/ports/{}", root, device, port);
}

std::string netdev_folder(const std::string& root, const std::string& netdev) {
  return fmt::format("{}/class/net/{}", root, netdev);
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::vector<std::string> entries(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  std::vector<std::string> names;
  if (!listing) return names;
  while (const dirent* entry = ::readdir(listing.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

std::string last_part(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::optional<std::string> text(const std::string& path) {
  const std::string content(trimmed(read_file(path).value_or("")));
  return content.empty() ? std::nullopt : std::optional(content);
}

std::optional<std::uint64_t> count(const std::string& path) {
  const std::string content = text(path).value_or("");
  const char* end = content.data() + content.size();
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(content.data(), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<double> leading_number(const std::string& path) {
  const std::string content = text(path).value_or("");
  double value = 0;
  std::from_chars(content.data(), content.data() + content.size(), value);
  return value > 0 ? std::optional(value) : std::nullopt;
}

std::optional<std::string> driver_of(const std::string& folder) {
  const auto path = real_path(folder + "/device/driver");
  if (!path) return std::nullopt;
  const std::string name = last_part(*path);
  return name.substr(0, name.find('.'));  // a sub-function's is "mlx5_core.sf"
}

}  // namespace lurcher::sysfs
