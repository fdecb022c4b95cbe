#pragma once

#include <string>

#include "support/error.h"

namespace lurcher {

// The message of the error that `action` throws, for matchers to look at.
template <typename Error, typename Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

template <typename Action>
std::string input_error(Action action) {
  return error_from<InputError>(action);
}

template <typename Action>
std::string environment_error(Action action) {
  return error_from<EnvironmentError>(action);
}

}  // namespace lurcher
