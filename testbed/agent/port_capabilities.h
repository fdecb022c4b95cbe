#pragma once

#include "testbed/capabilities.h"
#include "workload/verbs/port.h"

namespace lurcher::agent {

// What a testbed of these ports can do. A feature counts only if every port has it.
Capabilities capabilities_of(const verbs::Ports& ports);

}  // namespace lurcher::agent
