#include "testbed/agent/agent.h"

#include "support/error.h"

namespace lurcher {

int run_agent() { throw EnvironmentError("this build has no traffic engine"); }
int run_worker() { return run_agent(); }

}  // namespace lurcher
