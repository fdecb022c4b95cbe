#include "testbed/lab/initramfs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "support/units.h"

namespace lurcher {
namespace {

constexpr unsigned kPermissions = 0755;

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace

void Initramfs::add_folder(const std::string& path) {
  if (path.empty() || !paths_.insert(path).second) return;
  add_folder(parent_of(path));
  add_entry(path.substr(1), S_IFDIR | kPermissions, "");
}

void Initramfs::add_file(const std::string& path, std::string_view content) {
  if (!paths_.insert(path).second) return;
  add_folder(parent_of(path));
  add_entry(path.substr(1), S_IFREG | kPermissions, content);
}

std::string Initramfs::finish() && {
  add_entry("TRAILER!!!", 0, "");
  return std::move(archive_);
}

// The "newc" layout of the kernel's Documentation/driver-api/early-userspace/buffer-format.rst.
void Initramfs::add_entry(std::string_view name, unsigned mode, std::string_view content) {
  const auto align = [&] { archive_.resize(round_up(archive_.size(), 4)); };
  // Inode, mode, owner, group, links, time, size, four device numbers, name's size, checksum.
  archive_ += fmt::format("070701{0:08x}{1:08x}{0:08x}{0:08x}{2:08x}{0:08x}{3:08x}{0:032x}", 0,
                          mode, 1, content.size());
  archive_ += fmt::format("{:08x}{:08x}{}", name.size() + 1, 0, name);
  archive_.push_back('\0');
  align();
  archive_ += content;
  align();
}

}  // namespace lurcher
