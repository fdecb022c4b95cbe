#pragma once

#include <functional>
#include <string_view>

namespace lurcher {

// Takes a line of progress, such as "booting the lab".
using Log = std::function<void(std::string_view)>;

}  // namespace lurcher
