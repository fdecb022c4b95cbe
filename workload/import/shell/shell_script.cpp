#include "workload/import/shell/shell_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "support/text.h"
#include "workload/import/shell/programs.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostShellCommands = 10'000;
constexpr std::size_t kMostBlocks = 1000;
constexpr std::size_t kDeepestBlock = 32;
constexpr std::size_t kLongestValue = 65'536;

// Whether arithmetic such as `i++` or `size *= 2` assigns, and does not only compare.
bool arithmetic_assigns(std::string text) {
  for (const char* comparison : {"==", "!=", " <=", " >="})
    text = join(split(text, comparison), "");
  return has_text(text, "=") || has_text(text, "++") || has_text(text, "--");
}

}  // namespace

bool is_assignment(std::string_view word) {
  const std::string_view rest = word.substr(name_length(word));
  return rest.size() < word.size() && (rest.starts_with('=') || rest.starts_with("+="));
}

void ShellScript::add(std::span<const std::string> words, std::string_view typed,
                      std::size_t line) {
  if (words.empty()) return;
  is_command_open_ = true;
  if (is_in(Kind::choice) && blocks_.back().awaits_pattern && words[0] != "esac") return;
  if (has_text(typed, "[") || has_text(typed, "test ")) last_test_ = typed;
  while (!words.empty() && read_keyword(words)) words = words.subspan(1);
  if (words.empty() || read_header(words)) return;
  if (commands_.size() == kMostShellCommands)
    throw InputError(fmt::format("more than {} commands; import fewer", kMostShellCommands));

  read_assignments(words);
  ShellCommand command{{words.begin(), words.end()}, line, {.is_in_function = is_in_function()}};
  for (const Block& block : blocks_) {
    if (!block.branch) continue;
    command.control.branch = block.branch;
    command.control.branch_construct = block.construct;
  }
  if (last_end_ == End::then_if_failed) {
    command.control.branch = branches_seen_++;
    command.control.branch_construct = "'||'";
  }
  commands_.push_back(std::move(command));
}

// A word that a command may follow on the same line.
bool ShellScript::read_keyword(std::span<const std::string> words) {
  const std::string& word = words[0];
  if (word == "function" && words.size() > 1) {
    function_name_ = words[1];
  } else if (word == "if") {
    open(Kind::condition, "an 'if'");
  } else if (word == "then" || word == "else" || word == "elif") {
    if (is_in(Kind::condition)) start_branch();
  } else if (word == "while" || word == "until") {
    open(Kind::loop, fmt::format("a '{}' loop", word));
  } else if (word == "{") {
    open(Kind::group, "");
  } else if (word == "fi" || word == "esac") {
    close(word == "fi" ? Kind::condition : Kind::choice);
  } else if (word == "done" || word == "}") {
    close(word == "done" ? Kind::loop : Kind::group);
  } else {
    return word == "do" || word == "!" || word == function_name_;
  }
  return true;
}

// `for NAME in ...` or `case WORD in`.
bool ShellScript::read_header(std::span<const std::string> words) {
  const bool has_list = words.size() > 2 && words[2] == "in";
  if (words[0] == "case" && has_list) {
    open(Kind::choice, "a 'case'");
    if (is_in(Kind::choice)) blocks_.back().awaits_pattern = true;
    return true;
  }
  if ((words[0] != "for" && words[0] != "select") || words.size() < 2) return false;
  open(Kind::loop, "a 'for' loop");
  if (words[1].starts_with("((")) {
    forget_all_in(words[1].substr(0, words[1].find('=')), "a 'for' loop");
    forget_all_in(words[1].substr(words[1].rfind(';') + 1), "a 'for' loop");
  } else {
    forget(words[1], "a 'for' loop", join(words.subspan(2), " "));
  }
  return true;
}

void ShellScript::read_assignments(std::span<const std::string> words) {
  constexpr auto kDeclarations =
      std::to_array<std::string_view>({"declare", "export", "local", "readonly", "typeset"});
  constexpr auto kSetters = std::to_array<std::string_view>(
      {"eval", "getopts", "let", "mapfile", "read", "readarray", "unset"});
  const auto command = std::ranges::find_if_not(words, is_assignment);
  if (command != words.end() && !is_listed(kDeclarations, *command)) {
    const std::string text = join({command, words.end()}, " ");
    if (is_listed(kSetters, *command) || text.starts_with("printf -v "))
      forget_all_in(text, fmt::format("'{}'", *command));
    if ((text.starts_with("((") || text.starts_with(": $((")) && arithmetic_assigns(text))
      forget_all_in(text, "'(( ))'");
    return;
  }
  bool are_integers = false;
  for (const std::string& word : words) {
    are_integers |= word.starts_with('-') && has_text(word, "i");
    if (are_integers) integers_.insert(word.substr(0, name_length(word)));
    if (is_assignment(word)) read_assignment(word);
  }
}

void ShellScript::read_assignment(const std::string& word) {
  const bool is_conditional = last_end_ == End::then_if_passed || last_end_ == End::then_if_failed;
  const std::string name = word.substr(0, name_length(word));
  const std::string value = word.substr(word.find('=') + 1);
  const bool appends = word[name.size()] == '+';
  if (value.starts_with('(')) {
    forget(name, "an array", value);
  } else if (value.starts_with('`') || (value.starts_with("$(") && !value.starts_with("$(("))) {
    forget(name, fmt::format("the output of {}", abridged(value, kLongestNameShown)));
  } else if (integers_.contains(name) && (appends || !c_integer(value))) {
    forget(name, "'declare -i'", value);
  } else if (is_conditional && !sets_default(name)) {
    forget(name, last_end_ == End::then_if_passed ? "'&&'" : "'||'", value);
  } else if (appends && !variables_.contains(name)) {
    forget(name, "'+='", value);
  } else {
    assign(name, appends ? variables_[name] + value : value);
  }
}

// As in `[ -z "$SIZE" ] && SIZE=4096`, where the text gives SIZE no other value.
bool ShellScript::sets_default(const std::string& name) const {
  const auto old = variables_.find(name);
  if (!has_text(last_test_, "-z ") || !has_text(last_test_, name)) return false;
  if (old == variables_.end()) return !doubts_.contains(name);
  return old->second.empty() || old->second.starts_with('$');
}

void ShellScript::note_assigned(const std::string& name) {
  if (outline_.assigned.size() == kMostShellCommands)
    throw InputError(fmt::format("more than {} assignments; import less", kMostShellCommands));
  outline_.assigned.push_back(name);
}

void ShellScript::assign(const std::string& name, const std::string& value) {
  if (value.size() > kLongestValue) return forget(name, "a value that is too long");
  note_assigned(name);
  const bool is_default = sets_default(name);
  const auto old = variables_.find(name);
  const bool is_new = old == variables_.end() && !doubts_.contains(name);
  for (Block& block : blocks_) {
    const bool may_be_undone = block.branch || block.kind == Kind::subshell;
    if (!may_be_undone || is_default || (is_new && !block.function.empty())) continue;
    block.before.try_emplace(name,
                             old == variables_.end() ? std::nullopt : std::optional(old->second));
  }
  variables_[name] = value;
}

void ShellScript::forget(const std::string& name, std::string construct, const std::string& value) {
  note_assigned(name);
  VariableDoubt& doubt = doubts_[name];
  doubt.construct = std::move(construct);
  const auto old = variables_.extract(name);
  if (doubt.values.size() < kLongestValue)
    doubt.values += fmt::format(" {} {}", old ? old.mapped() : "", value);
}

void ShellScript::forget_all_in(std::string_view text, const std::string& construct) {
  while (!text.empty()) {
    const std::size_t length = name_length(text);
    if (length > 0) forget(std::string(text.substr(0, length)), construct);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

void ShellScript::end_command(End end) {
  const bool has_command = std::exchange(is_command_open_, false);
  if (!has_command && end == End::line) return;
  last_end_ = end;
  for (ShellCommand& command : std::span(commands_).subspan(list_start_)) {
    if (end == End::background && !command.control.job) command.control.job = commands_.size();
    if (end == End::semicolon || end == End::then_if_passed) command.control.is_awaited = true;
  }
  if (end == End::line || end == End::semicolon || end == End::background)
    list_start_ = commands_.size();
}

void ShellScript::open_parenthesis() {
  if (!is_in(Kind::choice) || !blocks_.back().awaits_pattern) open(Kind::subshell, "");
}

void ShellScript::close_parenthesis() {
  if (is_in(Kind::choice) && std::exchange(blocks_.back().awaits_pattern, false)) {
    last_end_ = End::line;
    return start_branch();
  }
  close(Kind::subshell);
  is_command_open_ = true;
}

void ShellScript::end_case_branch() {
  if (is_in(Kind::choice)) blocks_.back().awaits_pattern = true;
}

void ShellScript::open(Kind kind, std::string construct) {
  Block block{.kind = kind,
              .construct = std::move(construct),
              .function = std::exchange(function_name_, ""),
              .number = blocks_seen_++,
              .first_command = commands_.size(),
              .first_assigned = outline_.assigned.size(),
              .outer_list = list_start_};
  if (blocks_seen_ > kMostBlocks)
    throw InputError(fmt::format("more than {} loops and conditions; import less", kMostBlocks));
  // One that never closes is a word of a sentence, such as "if".
  if (earlier_ && !earlier_->blocks.contains(block.number)) return;
  if (earlier_ && blocks_.size() == kDeepestBlock)
    throw InputError(fmt::format("the script nests deeper than {} levels", kDeepestBlock));

  if (!block.function.empty()) block.construct = fmt::format("the function '{}'", block.function);
  if (kind == Kind::group || kind == Kind::subshell) name_group(block);

  // A loop sees what its last round has set, and a function what is set before it is called.
  if (earlier_ && (kind == Kind::loop || !block.function.empty())) {
    const auto [begin, end] = earlier_->blocks.at(block.number);
    const std::span all = earlier_->assigned;
    for (const std::string& name :
         kind == Kind::loop ? all.subspan(begin, end - begin) : all.subspan(end)) {
      if (variables_.contains(name)) forget(name, block.construct);
    }
  }
  blocks_.push_back(std::move(block));
  list_start_ = commands_.size();
  last_end_ = End::line;
}

// A function's body, and a group after `&&` or `||`, may not run at all.
void ShellScript::name_group(Block& block) {
  if (block.function.empty() && last_end_ == End::then_if_passed) block.construct = "'&&'";
  if (block.function.empty() && last_end_ == End::then_if_failed) block.construct = "'||'";
  if (!block.construct.empty()) {
    block.branch = branches_seen_++;
  } else if (block.kind == Kind::subshell) {
    block.construct = "a subshell";
  }
}

void ShellScript::close(Kind kind) {
  if (std::ranges::count(blocks_, kind, &Block::kind) == 0) return;
  while (!is_in(kind)) blocks_.pop_back();
  Block block = std::move(blocks_.back());
  blocks_.pop_back();
  end_branch(block);
  outline_.blocks[block.number] = {block.first_assigned, outline_.assigned.size()};
  const Outline::Range commands{block.first_command, commands_.size()};
  if (kind == Kind::loop) repeat(commands, block.construct);
  if (!block.function.empty()) functions_.push_back({block.function, commands});
  list_start_ = block.outer_list;
}

void ShellScript::start_branch() {
  end_branch(blocks_.back());
  blocks_.back().branch = branches_seen_++;
  list_start_ = commands_.size();
}

void ShellScript::end_branch(Block& block) {
  for (const auto& [name, old] : std::exchange(block.before, {})) {
    const auto now = variables_.find(name);
    if (now == variables_.end() || now->second != old)
      forget(name, block.construct, old.value_or(""));
  }
}

// Copies in the background pile up, unless each round waits for its own.
void ShellScript::repeat(Outline::Range commands, const std::string& construct) {
  bool is_waited_for = false;
  for (std::size_t i = commands.end; i-- > commands.begin;) {
    ShellControl& control = commands_[i].control;
    is_waited_for |= commands_[i].words[0] == "wait";
    control.is_repeated = true;
    if (control.job && !is_waited_for && control.copied_by.empty()) control.copied_by = construct;
  }
}

bool ShellScript::is_in_function() const {
  return std::ranges::any_of(blocks_, [](const Block& block) { return !block.function.empty(); });
}

void ShellScript::follow_calls(const Function& function) {
  const std::string construct = fmt::format("the function '{}'", function.name);
  const auto [begin, end] = function.commands;
  ShellControl all_calls;
  std::size_t calls = 0;
  for (ShellCommand& command : commands_) {
    if (command.words[0] != function.name) continue;
    ShellControl& call = command.control;
    all_calls.is_repeated |= ++calls > 1 || call.is_repeated;
    if (call.job) all_calls.job = call.job;
    if (!call.copied_by.empty()) all_calls.copied_by = call.copied_by;
    // The function may run its arguments in any way.
    call.branch = branches_seen_++;
    call.branch_construct = construct;
  }
  if (calls > 1 && all_calls.job) all_calls.copied_by = construct;
  if (all_calls.is_repeated) repeat(function.commands, construct);
  for (ShellCommand& command : std::span(commands_).subspan(begin, end - begin)) {
    if (!command.control.job) command.control.job = all_calls.job;
    if (command.control.copied_by.empty()) command.control.copied_by = all_calls.copied_by;
  }
}

std::vector<ShellCommand> ShellScript::finish() {
  // A function is most often defined before those that call it.
  std::for_each(functions_.rbegin(), functions_.rend(),
                [&](const Function& function) { follow_calls(function); });
  return std::move(commands_);
}

}  // namespace lurcher
