#pragma once

#include <span>
#include <string_view>

namespace lurcher {

// A text file that the build compiled in; see lurcher_embed in cmake/targets.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

}  // namespace lurcher
