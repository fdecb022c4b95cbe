#include "testbed/inspection.h"

#include <array>

namespace lurcher {

Names names_of(Check::State) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"ok", "unknown", "warning", "error"});
  return kNames;
}

}  // namespace lurcher
