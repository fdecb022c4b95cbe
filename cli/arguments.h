#pragma once

#include <optional>
#include <string>
#include <variant>

#include "search/campaign/settings.h"

namespace lurcher {

enum class ExitCode { done = 0, anomaly = 1, bad_input = 2, environment = 3, interrupted = 4 };

// `run`, and `minimize`, which has a workload.
struct StartCommand {
  std::optional<std::string> space;
  std::optional<std::string> workload;
  std::string testbed;
  Budget budget;
  std::uint64_t seed = 1;
  StrategyOptions strategy;
  std::optional<std::string> out;
  bool fail_on_finding = false;
};

struct ResumeCommand {
  std::string folder;
  Budget budget;
  bool fail_on_finding = false;
};

struct MeasureCommand {
  std::string workload;
  std::string testbed;
  Seconds seconds{2};
  bool raw = false;
  bool json = false;
};

struct ReportCommand {
  std::string folder;
  std::optional<std::string> out;
};

struct AgentCommand {
  bool worker = false;
};

// An ExitCode stands for help or a usage error, already printed. Throws InputError.
using Command = std::variant<ExitCode, StartCommand, ResumeCommand, MeasureCommand, ReportCommand,
                             AgentCommand>;
Command parse_arguments(int argc, char** argv);

}  // namespace lurcher
