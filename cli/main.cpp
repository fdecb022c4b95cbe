#include <cstdio>

#include "cli/commands.h"
#include "support/error.h"

namespace lurcher {
namespace {

ExitCode fail(const std::exception& error, ExitCode status) {
  std::fflush(stdout);
  std::fprintf(stderr, "lurcher: %s\n", error.what());
  return status;
}

ExitCode run_and_catch(int argc, char** argv) {
  try {
    return std::visit([](const auto& command) { return execute(command); },
                      parse_arguments(argc, argv));
  } catch (const InputError& error) {
    return fail(error, ExitCode::bad_input);
  } catch (const Interrupted& error) {
    return fail(error, ExitCode::interrupted);
  } catch (const std::exception& error) {
    return fail(error, ExitCode::environment);
  }
}

}  // namespace
}  // namespace lurcher

int main(int argc, char** argv) { return static_cast<int>(lurcher::run_and_catch(argc, argv)); }
