#pragma once

#include "cli/arguments.h"

namespace lurcher {

ExitCode execute(const StartCommand& command);
ExitCode execute(const ResumeCommand& command);
ExitCode execute(const MeasureCommand& command);
ExitCode execute(const ReportCommand& command);
ExitCode execute(const AgentCommand& command);
inline ExitCode execute(ExitCode already_done) { return already_done; }

}  // namespace lurcher
