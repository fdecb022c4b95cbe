#include <cstdio>

#include "cli/commands.h"
#include "support/error.h"

namespace lurcher {
namespace {

ExitStatus fail(const std::exception& error, ExitStatus status) {
  std::fflush(stdout);
  std::fprintf(stderr, "lurcher: %s\n", error.what());
  return status;
}

ExitStatus run_command(int argc, char** argv) {
  try {
    return std::visit([](const auto& command) { return execute(command); },
                      parse_arguments(argc, argv));
  } catch (const InputError& error) {
    return fail(error, ExitStatus::bad_input);
  } catch (const Interrupted& error) {
    return fail(error, ExitStatus::interrupted);
  } catch (const std::exception& error) {
    return fail(error, ExitStatus::environment);
  }
}

}  // namespace
}  // namespace lurcher

int main(int argc, char** argv) { return static_cast<int>(lurcher::run_command(argc, argv)); }
