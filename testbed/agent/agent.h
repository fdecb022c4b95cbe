#pragma once

namespace lurcher {

// `lurcher agent`: serves one controller on standard input and output until the input ends.
// Returns the exit status.
int run_agent();

// `lurcher agent --worker`: the child that the agent starts to make every verbs call.
int run_worker();

}  // namespace lurcher
