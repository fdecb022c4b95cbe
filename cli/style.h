#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace lurcher {

enum class Colour { bold, faint, red, green, yellow };

// Whether the stream is a terminal that understands escape sequences.
bool is_smart_terminal(std::FILE* stream);

// The text in colour on such a terminal, unless NO_COLOR is set. Never with control characters
// of its own.
std::string painted(std::string_view text, Colour colour, std::FILE* stream = stdout);

}  // namespace lurcher
