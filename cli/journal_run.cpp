#include "cli/journal_run.h"

#include <fmt/core.h>

#include "support/process/command_words.h"
#include "support/process/interrupt.h"

namespace lurcher {

void run_resumably(const Journal& journal, const std::function<void()>& run,
                   const std::function<void()>& report) {
  try {
    run();
  } catch (const std::exception&) {
    if (journal.tally().experiments == 0) throw;
    try {
      report();
    } catch (const EnvironmentError& error) {
      fmt::print(stderr, "lurcher: {}\n", error.what());
    }
    fmt::print(stderr, "To continue: lurcher resume {}\n", shell_word(journal.folder()));
    throw;
  }
}

ExitCode start_or_discard(Journal journal, const std::function<ExitCode(Journal&)>& start) {
  try {
    return start(journal);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception&) {
    if (journal.tally().experiments == 0) std::move(journal).discard();
    throw;
  }
}

}  // namespace lurcher
