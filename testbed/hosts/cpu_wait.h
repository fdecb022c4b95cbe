#pragma once

#include <sys/types.h>

#include <optional>

#include "support/units.h"

namespace lurcher {

// How long the threads of a process have been ready to run with no CPU free, all together.
// Nothing if the kernel keeps no such count.
std::optional<Seconds> cpu_wait_of(pid_t process);

}  // namespace lurcher
