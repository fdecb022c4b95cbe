#pragma once

#include "cli/arguments.h"

namespace lurcher {

ExitStatus execute(const StartCommand& command);
ExitStatus execute(const ResumeCommand& command);
ExitStatus execute(const MeasureCommand& command);
ExitStatus execute(const ReportCommand& command);
ExitStatus execute(const AgentCommand& command);
inline ExitStatus execute(ExitStatus already_done) { return already_done; }

}  // namespace lurcher
