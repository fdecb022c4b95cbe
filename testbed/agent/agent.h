#pragma once

namespace lurcher {

// The running program, even if its file has since been moved or rebuilt.
inline constexpr const char* kThisProgram = "/proc/self/exe";

// `lurcher agent`: serves one controller on standard input and output until the input ends.
// Returns the exit status.
int run_agent();

// `lurcher agent --worker`: the child that the agent starts to make every verbs call.
int run_worker();

}  // namespace lurcher
