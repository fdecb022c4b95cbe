#pragma once

#include <set>
#include <string>
#include <string_view>

namespace lurcher {

// A root file system in the kernel's cpio format. Everything in it is executable.
class Initramfs {
 public:
  // Paths are absolute. Folders are made as needed.
  void add_folder(const std::string& path);
  void add_file(const std::string& path, std::string_view content);

  std::string finish() &&;

 private:
  void add_entry(std::string_view name, unsigned mode, std::string_view content);

  std::string archive_;
  std::set<std::string> paths_;
};

}  // namespace lurcher
