#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/names.h"

namespace lurcher {

inline constexpr std::string_view kCollieProgram = "collie_engine";

// The word without its folder.
std::string_view program_of(std::string_view word);

// A generator is a program whose traffic can be imported: a perftest bandwidth test, or Collie.
bool is_generator(std::string_view word);
bool mentions_generator(std::string_view text);

// Whether the program prints its arguments, as `echo` and a script's `log_info` do.
bool is_printer(std::string_view word);

bool is_listed(Names names, std::string_view name);
bool has_text(std::string_view text, std::string_view part);
std::vector<std::string> words_in(std::string_view text);

// Whether the word starts with one or two dashes and a letter.
bool is_flag(std::string_view word);

}  // namespace lurcher
