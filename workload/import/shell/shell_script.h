#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "workload/import/shell/arithmetic.h"

namespace lurcher {

// What the text says about whether, when and how often a command runs.
struct ShellControl {
  std::optional<std::size_t> job;  // shared by the commands that one `&` puts in the background
  bool is_awaited = false;         // `;` or `&&` follows it
  bool is_repeated = false;
  bool is_in_function = false;
  std::optional<std::size_t> branch;  // shared by the commands that run under one condition
  std::string branch_construct;       // such as "an 'if'"
  std::string copied_by;  // the construct, if an unknown number of copies run at the same time
};

struct ShellCommand {
  std::vector<std::string> words;
  std::size_t line = 0;
  ShellControl control;
};

// Why a variable that the text sets has no certain value, in some part of the text.
struct VariableDoubt {
  std::string construct;
  std::string values;  // what the text may put in it
};
using VariableDoubts = std::map<std::string, VariableDoubt, std::less<>>;

// Follows a script's loops, conditions and functions, far enough to know which values are certain.
// It runs none of them: a variable that they may change is unknown.
class ShellScript {
 public:
  enum class End { line, semicolon, then_if_passed, then_if_failed, pipe, background };

  // What a first reading has learned, so that a loop's start knows what its end changes.
  struct Outline {
    struct Range {
      std::size_t begin;
      std::size_t end;
    };
    std::vector<std::string> assigned;  // variables, in the order of the text
    std::map<std::size_t, Range>
        blocks;  // the blocks that are closed, and their part of `assigned`
  };

  explicit ShellScript(std::optional<Outline> earlier) : earlier_(std::move(earlier)) {}

  // `typed` is the command before its expansions. Throws InputError past a limit.
  void add(std::span<const std::string> words, std::string_view typed, std::size_t line);
  void end_command(End end);
  void open_parenthesis();
  void close_parenthesis();
  void end_case_branch();
  void define_function(std::string name) { function_name_ = std::move(name); }
  void assign(const std::string& name, const std::string& value);

  const Variables& variables() const { return variables_; }
  const VariableDoubts& doubts() const { return doubts_; }
  const Outline& outline() const { return outline_; }
  bool is_in_function() const;
  std::vector<ShellCommand> finish();

 private:
  enum class Kind { condition, choice, loop, group, subshell };

  struct Block {
    Kind kind;
    std::string construct;
    std::string function;
    std::size_t number = 0;
    std::size_t first_command = 0;
    std::size_t first_assigned = 0;
    std::size_t outer_list = 0;
    std::optional<std::size_t> branch;
    bool awaits_pattern = false;
    std::map<std::string, std::optional<std::string>> before;  // what the branch has overwritten
  };

  struct Function {
    std::string name;
    Outline::Range commands;
  };

  bool read_keyword(std::span<const std::string> words);
  bool read_header(std::span<const std::string> words);
  void read_assignments(std::span<const std::string> words);
  void read_assignment(const std::string& word);
  void open(Kind kind, std::string construct);
  void name_group(Block& block);
  void close(Kind kind);
  void start_branch();
  void end_branch(Block& block);
  void repeat(Outline::Range commands, const std::string& construct);
  void follow_calls(const Function& function);
  void note_assigned(const std::string& name);
  void forget(const std::string& name, std::string construct, const std::string& value = "");
  void forget_all_in(std::string_view text, const std::string& construct);
  bool sets_default(const std::string& name) const;
  bool is_in(Kind kind) const { return !blocks_.empty() && blocks_.back().kind == kind; }

  std::optional<Outline> earlier_;
  Outline outline_;
  Variables variables_;
  VariableDoubts doubts_;
  std::set<std::string> integers_;  // declared with -i, so their values are read as arithmetic
  std::vector<ShellCommand> commands_;
  std::vector<Block> blocks_;
  std::vector<Function> functions_;
  std::string function_name_;
  std::string last_test_;
  std::size_t blocks_seen_ = 0;
  std::size_t branches_seen_ = 0;
  std::size_t list_start_ = 0;  // the first command that an `&` would put in the background
  End last_end_ = End::line;
  bool is_command_open_ = false;
};

// Whether the word is NAME=value or NAME+=value.
bool is_assignment(std::string_view word);

}  // namespace lurcher
