#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lurcher {

struct ShellCommand {
  std::vector<std::string> words;
  std::string prompt_host;  // from a prompt such as `user@host:~$`
  bool is_awaited = false;  // `;` or `&&` follows it
};

// The simple commands in pasted text, without prompts, comments and redirections. Nothing is run:
// $(( )) and the variables that the text itself sets are expanded, and any other expansion stays
// as it was typed. Throws InputError for an open quote.
std::vector<ShellCommand> shell_commands(std::string_view text);

// Whether the word is NAME=value.
bool is_assignment(std::string_view word);

// Whether the word still holds an expansion, or a placeholder such as <size>.
bool is_unresolved(std::string_view word);

}  // namespace lurcher
