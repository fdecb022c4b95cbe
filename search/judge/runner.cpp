#include "search/judge/runner.h"

#include <array>

namespace lurcher {

Names names_of(Purpose) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"calibration", "search", "control", "confirmation", "minimising", "diagnosis"});
  return kNames;
}

}  // namespace lurcher
