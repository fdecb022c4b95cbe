#include "workload/import/shell/wrappers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "support/error.h"
#include "support/text.h"
#include "workload/import/perftest_export.h"
#include "workload/import/shell/programs.h"
#include "workload/import/shell/shell_text.h"

namespace lurcher {
namespace {

using Words = std::span<const std::string>;

// Commands that send no traffic and set nothing up, even where they name a generator.
constexpr auto kIgnoredCommands = std::to_array<std::string_view>(
    {"[",      "[[",   ":",    "awk",  "cat",     "cd",      "chmod", "cp",   "declare",
     "exit",   "grep", "hash", "head", "kill",    "killall", "ldd",   "ln",   "local",
     "ls",     "make", "man",  "mv",   "pgrep",   "pidof",   "pkill", "ps",   "readonly",
     "return", "rm",   "scp",  "sed",  "set",     "shift",   "sleep", "tail", "tee",
     "trap",   "true", "type", "wait", "whereis", "which"});

// Wrappers that leave the traffic as it is.
constexpr auto kNeutralWrappers = std::to_array<std::string_view>(
    {"bash",   "command", "docker",  "env",     "eval",
     "exec",   "ip",      "kubectl", "mpiexec", "mpirun",
     "nohup",  "numactl", "oc",      "podman",  "run_perftest_loopback",
     "setsid", "sh",      "srun",    "ssh",     "stdbuf",
     "sudo",   "taskset", "time",    "timeout", "watch"});

constexpr int kDeepestQuoting = 4;
constexpr std::size_t kMostInvocations = 2048;

bool quotes_a_generator(const std::string& word) {
  return has_text(word, " ") && mentions_generator(word);
}

bool is_mpi(std::string_view name) { return name == "mpirun" || name == "mpiexec"; }

// The first word that is neither an option nor the value of one of these letters.
std::string first_operand(Words words, std::string_view letters_with_values) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('-')) return words[i];
    if (words[i].size() == 2 && letters_with_values.find(words[i][1]) != std::string::npos) ++i;
  }
  return "";
}

// The value of any of these options, as in `-n 2` or `--ntasks=2`.
std::optional<std::string> option_value(Words words, std::initializer_list<std::string> names) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    for (const std::string& name : names) {
      if (words[i] == name && i + 1 < words.size()) return words[i + 1];
      if (words[i].starts_with(name + "=")) return words[i].substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

// As `sleep` and `timeout` read it; nothing for an unknown value.
std::optional<Seconds> shell_duration(const std::string& word) {
  char* end = nullptr;
  const double number = std::strtod(word.c_str(), &end);
  if (end == word.c_str() || !(number >= 0)) return std::nullopt;
  return Seconds(number * (*end == 'm' ? 60 : *end == 'h' ? 3600 : 1));
}

struct WrapperOption {
  std::string name;
  std::string value;
  std::string typed;
};

std::vector<WrapperOption> numactl_options(Words words) {
  std::vector<WrapperOption> options;
  for (std::size_t i = 0; i < words.size() && words[i].starts_with('-'); ++i) {
    const std::string& word = words[i];
    const std::size_t length = word.starts_with("--") ? std::min(word.find('='), word.size()) : 2;
    WrapperOption option{word.substr(0, length), "", "numactl " + word};
    if (option.name == "--" || option.name == "-l" || option.name == "--localalloc") continue;
    option.value = word.substr(std::min(word.size(), length + (length > 2 ? 1 : 0)));
    if (option.value.empty() && i + 1 < words.size())
      option.typed += " " + (option.value = words[++i]);
    options.push_back(std::move(option));
  }
  return options;
}

void read_numactl(Words words, Invocation& invocation, Remarks& remarks) {
  constexpr auto kForMemory =
      std::to_array<std::string_view>({"-m", "--membind", "-p", "--preferred"});
  constexpr auto kForCpus =
      std::to_array<std::string_view>({"-N", "--cpunodebind", "-c", "--cpubind"});
  std::optional<std::uint32_t> memory_node;
  std::optional<std::uint32_t> cpu_node;
  for (const auto& [name, value, typed] : numactl_options(words)) {
    const bool for_memory = is_listed(kForMemory, name);
    const std::optional<std::int64_t> node = c_integer(value);
    if (node && *node >= 0 && *node < 1024 && (for_memory || is_listed(kForCpus, name))) {
      (for_memory ? memory_node : cpu_node) = static_cast<std::uint32_t>(*node);
      remarks.add(Handling::mapped, typed);
    } else if (name == "-C" || name == "--physcpubind") {
      remarks.add(Handling::warning, typed,
                  "Lurcher picks the CPUs itself; set 'numa' to their node");
    } else if (value == kFarNodeVariable) {
      invocation.numa = Placement{Placement::Kind::far};
    } else if (value.starts_with("netdev:")) {
      remarks.add(Handling::mapped, typed, "assumed to be the NIC's own node");
    } else {
      remarks.add(Handling::unsupported, typed, "each side's memory lies on one node, by number");
    }
  }
  if (memory_node && cpu_node && memory_node != cpu_node)
    remarks.add(Handling::warning, "numactl",
                "only the memory's node is kept, not that of the CPUs");
  if (const auto node = memory_node ? memory_node : cpu_node)
    invocation.numa = Placement{Placement::Kind::numbered, *node};
}

void read_variable(const std::string& word, Remarks& remarks) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"MLX", "RDMAV_", "IBV_", "BNXT_", "IRDMA_", "CUDA_", "LD_", "HUGETLB_"});
  if (std::ranges::none_of(kPrefixes,
                           [&](std::string_view start) { return word.starts_with(start); }))
    return;
  remarks.add(Handling::testbed, word,
              "it can change the result; set it for the agent, in the testbed's launcher");
}

bool starts_copies(std::string_view name, Words rest) {
  constexpr auto kAlways = std::to_array<std::string_view>(
      {"ansible", "clush", "parallel", "pdsh", "pssh", "run_perftest_multi_devices", "xargs"});
  if (!is_mpi(name) && name != "srun") return is_listed(kAlways, name);
  const auto count = option_value(rest, {"-np", "--np", "-n", "--ntasks"});
  return count.value_or(option_value(rest, {"-N", "--nodes"}).value_or("1")) != "1";
}

// Whether the wrapper returns before its command ends.
bool detaches(std::string_view name, Words rest) {
  const auto has_letter = [&](char letter) {
    return std::ranges::any_of(rest, [&](const std::string& word) {
      return is_flag(word) && word[1] != '-' && word.size() < 6 &&
             word.find(letter) != std::string::npos;
    });
  };
  if (name == "ssh" || name == "setsid") return has_letter('f');
  if (name == "docker" || name == "podman" || name == "screen") return has_letter('d');
  return name == "tmux" || name == "systemd-run";
}

void read_launcher(std::string_view name, Words rest, bool is_first, Invocation& invocation) {
  std::optional<std::string> target;
  if (name == "ssh") target = first_operand(rest, "FJilop");
  if (name == "exec" && !is_first) target = first_operand(rest, "cenuw");
  if (is_mpi(name)) target = option_value(rest, {"-H", "-host", "--host"});
  if (name == "srun") target = option_value(rest, {"-w", "--nodelist"});
  if (target) invocation.machine = target->substr(target->find('@') + 1);
}

// Whether the command only looks for the generator, stops it or prints its name.
bool only_names_it(Words wrappers, Words rest) {
  if (std::ranges::any_of(wrappers, [](const std::string& word) {
        return is_listed(kIgnoredCommands, word) || word == "echo";
      })) {
    return true;
  }
  const auto first = std::ranges::find_if_not(wrappers, is_assignment);
  if (first == wrappers.end()) return false;
  if (*first == "command") return first + 1 != wrappers.end() && first[1].starts_with('-');
  if (is_listed(kNeutralWrappers, program_of(*first))) return false;
  return is_printer(*first) || *first == "test" || *first == "export" ||
         (rest.size() == 1 && !has_text(rest[0], " -"));
}

bool asks_for_help(Words arguments) {
  constexpr auto kFlags = std::to_array<std::string_view>({"-h", "--help", "-V", "--version"});
  return std::ranges::any_of(arguments,
                             [&](const std::string& word) { return is_listed(kFlags, word); });
}

class InvocationFinder {
 public:
  explicit InvocationFinder(Remarks& remarks) : remarks_(remarks) {}

  Invocations find(const PastedText& text) {
    std::size_t last_line = 0;
    for (const ShellCommand& command : read(text.commands)) {
      Invocation invocation{.line = command.line, .terminal = text.terminals.at(command.line)};
      invocation.machine = invocation.terminal.machine;
      invocation.control = command.control;
      invocation.control.is_awaited |= text.is_script;
      read_command(command.words, invocation, 0);
      has_exited_ |= text.is_script && command.words[0] == "exit" && !command.control.branch &&
                     command.line != last_line;
      last_line = command.line;
    }
    return std::move(found_);
  }

 private:
  // Jobs and branches are numbered anew, so that those of a quoted script are distinct.
  std::vector<ShellCommand> read(std::string_view text) {
    ShellText shell = read_shell_text(text);
    found_.doubts.merge(shell.doubts);
    for (const std::string& typed : shell.defaults)
      remarks_.add(Handling::warning, typed, "the default is taken");
    const std::size_t first = numbers_used_;
    for (ShellCommand& command : shell.commands) {
      for (std::optional<std::size_t>* number : {&command.control.job, &command.control.branch}) {
        if (*number) numbers_used_ = std::max(numbers_used_, (** number += first) + 1);
      }
    }
    return std::move(shell.commands);
  }

  void read_command(Words words, Invocation invocation, int depth) {
    if (is_mpi(program_of(words[0])) && std::ranges::count(words, ":") > 0)
      return read_mpi_programs(words, invocation, depth);
    const auto start = std::ranges::find_if(words, [&](const std::string& word) {
      return !is_assignment(word) &&
             (is_generator(word) || quotes_a_generator(word) || may_be_generator(word));
    });
    if (start == words.end()) return note_other_command(words, invocation);
    const Words wrappers(words.begin(), start);
    const Words rest(start, words.end());
    if (only_names_it(wrappers, rest)) return note_stop(wrappers);
    if (may_be_generator(*start)) throw unknown_value(*start, *start, found_.doubts);
    read_wrappers(wrappers, invocation);
    if (!is_generator(*start)) return read_quoted(join(rest, " "), invocation, depth + 1);
    if (asks_for_help(rest)) return;

    invocation.program = program_of(*start);
    const auto end = std::find(start, words.end(), ":::");  // GNU parallel's own list follows
    invocation.arguments.insert(invocation.arguments.begin(), start + 1, end);
    for (const std::string& argument : invocation.arguments)
      expect_no_hidden_flags(argument, invocation);
    if (found_.all.size() == kMostInvocations)
      throw InputError(fmt::format("more than {} commands; import fewer", kMostInvocations));
    if (has_exited_)
      remarks_.add(Handling::warning, "exit", "the commands after it are imported all the same");
    invocation.pause_before = std::exchange(pause_, Seconds(0));
    invocation.follows_wait = std::exchange(has_waited_, false);
    found_.all.push_back(std::move(invocation));
  }

  // `mpirun A : B` runs both at once.
  void read_mpi_programs(Words words, Invocation invocation, int depth) {
    for (auto start = words.begin() + 1;; ++start) {
      const auto end = std::find(start, words.end(), ":");
      std::vector<std::string> program{words[0]};
      program.insert(program.end(), start, end);
      invocation.control.job = numbers_used_++;
      read_command(program, invocation, depth);
      if (end == words.end()) break;
      start = end;
    }
    has_waited_ = true;
  }

  void read_quoted(const std::string& text, const Invocation& outer, int depth) {
    if (text.starts_with('['))
      throw InputError("a list of arguments is not read; write it as a command line");
    if (depth > kDeepestQuoting)
      throw InputError("a command is quoted too many times over; paste the innermost one");
    for (const ShellCommand& command : read(text)) {
      Invocation invocation = outer;
      ShellControl& control = invocation.control;
      const ShellControl& inner = command.control;
      if (inner.job) control.job = inner.job;
      if (inner.branch)
        std::tie(control.branch, control.branch_construct) =
            std::tie(inner.branch, inner.branch_construct);
      if (!inner.copied_by.empty()) control.copied_by = inner.copied_by;
      if (inner.job && control.is_repeated && control.copied_by.empty())
        control.copied_by = "a loop";
      control.is_repeated |= inner.is_repeated;
      control.is_awaited |= inner.is_awaited;
      read_command(command.words, invocation, depth);
    }
  }

  void read_concurrency(std::string_view name, Words rest, ShellControl& control) {
    if (detaches(name, rest) && !control.job) {
      control.job = numbers_used_++;
      if (control.is_repeated) control.copied_by = "a loop";
    }
    if (starts_copies(name, rest)) control.copied_by = fmt::format("'{}'", name);
  }

  void read_wrappers(Words words, Invocation& invocation) {
    const auto first = std::ranges::find_if_not(words, is_assignment);
    if (first != words.end() && !is_listed(kNeutralWrappers, program_of(*first))) {
      remarks_.add(Handling::warning, join(Words(first, words.end()), " "),
                   "left out; only one copy of the program that it starts is imported");
    }
    for (std::size_t i = 0; i < words.size() && i < kMostWrapperWords; ++i) {
      const std::string_view name = program_of(words[i]);
      const Words rest = words.subspan(i + 1);
      read_launcher(name, rest, i == 0, invocation);
      read_concurrency(name, rest, invocation.control);
      if (is_assignment(words[i])) read_variable(words[i], remarks_);
      if (name == "numactl") read_numactl(rest, invocation, remarks_);
      if (name == "timeout") invocation.timeout = shell_duration(first_operand(rest, "ks"));
      // This script of perftest's starts a server and its client on one host.
      if (name == "run_perftest_loopback") invocation.arguments = {"localhost"};
      if (name == "taskset") {
        const std::size_t count = !rest.empty() && rest[0].starts_with('-') ? 3 : 2;
        remarks_.add(Handling::warning,
                     join(words.subspan(i, std::min(count, words.size() - i)), " "),
                     std::string(kPinningNote));
      }
    }
  }

  const VariableDoubt* doubt_about(std::string_view word) const {
    if (!word.starts_with('$')) return nullptr;
    word.remove_prefix(word.starts_with("${") ? 2 : 1);
    const auto found = found_.doubts.find(word.substr(0, name_length(word)));
    return found == found_.doubts.end() ? nullptr : &found->second;
  }

  // As `ib_${verb}_bw`, or `$test` in a loop over the tests.
  bool may_be_generator(const std::string& word) const {
    const std::string_view name = program_of(word);
    const VariableDoubt* doubt = doubt_about(name);
    const std::string_view program = name.substr(0, name.find(' '));
    return (program.starts_with("ib_") && is_unresolved(program) && !program.ends_with("_lat") &&
            !has_text(program, ".")) ||
           (doubt != nullptr && has_text(doubt->values, "_bw"));
  }

  void expect_no_hidden_flags(const std::string& word, const Invocation& invocation) const {
    const VariableDoubt* doubt = doubt_about(word);
    const bool is_function_argument = invocation.control.is_in_function && is_all_arguments(word);
    if (is_function_argument ||
        (doubt != nullptr && (has_text(doubt->values, " -") || has_text(doubt->values, "(-") ||
                              has_text(doubt->values, "\"-") || has_text(doubt->values, "'-")))) {
      throw unknown_value(word, word, found_.doubts);
    }
  }

  void note_stop(Words words) {
    constexpr auto kStoppers =
        std::to_array<std::string_view>({"wait", "kill", "pkill", "killall"});
    has_waited_ |= std::ranges::any_of(
        words, [&](const std::string& word) { return is_listed(kStoppers, word); });
  }

  void note_other_command(Words words, const Invocation& invocation) {
    note_stop(words);
    if (words[0] == "export" || is_assignment(words[0])) {
      for (const std::string& word : words) read_variable(word, remarks_);
      return;
    }
    const std::string_view name = program_of(words[0]);
    if (name == "sleep" && words.size() > 1)
      pause_ += shell_duration(words[1]).value_or(Seconds(0));
    if (name.starts_with("ib_") && name.ends_with("_lat")) {
      remarks_.add(invocation.control.job ? Handling::unsupported : Handling::warning,
                   std::string(name),
                   "a latency test is left out; add 'latency_probe: true' to a _bw test");
    } else if (name == "source" || name == ".") {
      remarks_.add(Handling::warning, abridged(join(words, " "), kLongestNameShown),
                   "not read; a variable that this file changes keeps the value in the text");
    } else if (words[0].starts_with('-')) {
      remarks_.add(Handling::unsupported, join(words, " "),
                   "flags without a command; the line before needs a backslash at its end");
    } else if (!is_listed(kIgnoredCommands, name) && !is_printer(name) &&
               ++other_commands_ <= kMostOtherCommands) {
      remarks_.add(Handling::testbed, abridged(join(words, " "), kLongestNameShown),
                   "not a traffic generator, so not imported");
    }
  }

  static constexpr std::size_t kMostOtherCommands = 32;
  static constexpr std::size_t kMostWrapperWords = 256;

  Remarks& remarks_;
  Invocations found_;
  std::size_t numbers_used_ = 0;
  std::size_t other_commands_ = 0;
  Seconds pause_{0};
  bool has_waited_ = false;
  bool has_exited_ = false;
};

}  // namespace

Invocations find_invocations(const PastedText& text, Remarks& remarks) {
  return InvocationFinder(remarks).find(text);
}

}  // namespace lurcher
