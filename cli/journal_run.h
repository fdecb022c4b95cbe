#pragma once

#include <functional>

#include "campaign/journal.h"
#include "cli/arguments.h"

// What happens to a folder when the campaign, profile or sweep in it stops early.
namespace lurcher {

// If `run` throws after an experiment, `report` writes what there is, and the user is told how to
// resume. The error passes through.
void run_resumably(const Journal& journal, const std::function<void()>& run,
                   const std::function<void()>& report);

// For a new folder: it is removed if `start` fails before the first experiment.
ExitCode start_or_discard(Journal journal, const std::function<ExitCode(Journal&)>& start);

}  // namespace lurcher
