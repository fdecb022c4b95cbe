#include "workload/import/perftest_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <set>
#include <utility>

#include "support/text.h"
#include "workload/import/shell/shell_text.h"
#include "workload/parameters.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostOutputs = 2048;

struct BannerEntry {
  std::string_view label;
  const char* flag;
  std::string_view when;  // for a flag without a value: what the banner shows if it is given
};

constexpr auto kBanner = std::to_array<BannerEntry>({
    {"Number of qps", "qp"},
    {"Connection type", "connection"},
    {"TX depth", "tx-depth"},
    {"RX depth", "rx-depth"},
    {"CQ Moderation", "cq-mod"},
    {"Mtu", "mtu"},
    {"Max inline data", "inline_size"},
    {"Outstand reads", "outs"},
    {"Recv Post List", "recv_post_list"},
    {"Post List", "post_list"},
    {"Using SRQ", "use-srq", "ON"},
    {"rdma_cm QPs", "rdma_cm", "ON"},
    {"PCIe relax order", "disable_pcie_relaxed", "OFF"},
    {"Dual-port", "dualport", "ON"},
});

// From a title such as "RDMA_Write Bidirectional BW Test". It is centred, so what stands before the
// wide gap is a log's prefix.
std::optional<PerftestOutput> output_titled(std::string_view line) {
  if (!line.ends_with(" BW Test")) return std::nullopt;
  if (has_text(line, "    ")) line = trimmed(line.substr(line.rfind("    ")));
  PerftestOutput output;
  if (line.starts_with("RDMA_Write")) output.program = "ib_write_bw";
  if (line.starts_with("RDMA_Read")) output.program = "ib_read_bw";
  if (line.starts_with("Send")) output.program = "ib_send_bw";
  if (line.starts_with("Atomic")) output.program = "ib_atomic_bw";
  if (output.program.empty()) return std::nullopt;
  if (line.starts_with("RDMA_Write_imm")) output.flags["write_with_imm"];
  if (has_text(line, "Bidirectional")) output.flags["bidirectional"];
  if (has_text(line, "Multicast")) output.flags["mcg"];
  if (has_text(line, "CMP_AND_SWAP")) output.flags["atomic_type"] = "CMP_AND_SWAP";
  return output;
}

// A line has one or two entries, as in "Number of qps : 1   Transport type : IB".
void read_banner_line(std::string_view line, PerftestOutput& output) {
  for (const BannerEntry& entry : kBanner) {
    const std::size_t start = line.find(entry.label);
    if (start == std::string_view::npos || line.substr(0, start).ends_with("Recv ")) continue;
    const std::string_view rest = trimmed(line.substr(start + entry.label.size()));
    if (!rest.starts_with(':')) continue;
    std::string_view value = trimmed(rest.substr(1));
    value = value.substr(0, value.find_first_of(" ["));
    if (entry.when.empty() ? !value.empty() : value == entry.when)
      output.flags.try_emplace(entry.flag, entry.when.empty() ? value : "");
  }
}

// perftest's MB is 2^20 bytes.
std::optional<BitRate> unit_in_header(std::string_view line) {
  if (has_text(line, "average[Gb/sec]")) return BitRate::from_gbps(1);
  if (has_text(line, "average[MB/sec]") || has_text(line, "average[MiB/sec]"))
    return BitRate::from_bytes_per_s(kMiB);
  return std::nullopt;
}

// The size and the average of "bytes iterations peak average rate".
std::optional<std::pair<Bytes, double>> result_in(std::string_view line, std::size_t prefix_words) {
  constexpr double kLargestFigure = 1e12;
  const std::vector<std::string> words = words_in(line);
  std::vector<double> numbers;
  // A label before the header is not before each row.
  const std::size_t first = words.size() < prefix_words + 5 ? 0 : prefix_words;
  for (std::size_t i = first; i < words.size() && numbers.size() < 5; ++i) {
    char* end = nullptr;
    numbers.push_back(std::strtod(words[i].c_str(), &end));
    if (*end != '\0' || std::isnan(numbers.back()) || numbers.back() < 0 ||
        numbers.back() > kLargestFigure)
      return std::nullopt;
  }
  if (numbers.size() < 5 || numbers[0] > kLargestMessage) return std::nullopt;
  return std::pair(static_cast<Bytes>(numbers[0]), numbers[3]);
}

class OutputReader {
 public:
  std::vector<PerftestOutput> read(const std::vector<std::string>& lines) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      std::string_view line = lines[i];
      line.remove_prefix(std::min(line.find_first_not_of("> "), line.size()));
      read_line(line, i);
    }
    end_table();
    return outputs_;
  }

 private:
  void read_line(std::string_view line, std::size_t number) {
    if (has_text(line, "Waiting for client to connect")) is_server_next_ = true;
    if (std::optional<PerftestOutput> titled = output_titled(line)) {
      start(std::move(*titled), number);
    } else if (mentions_generator(line) || line.ends_with("Latency Test")) {
      end_table();
      is_in_banner_ = false;
    } else if (line.starts_with("Local results") || line.starts_with("Remote results")) {
      is_one_direction_next_ = true;
    } else if (const std::optional<BitRate> unit = unit_in_header(line)) {
      end_table();
      if (std::exchange(is_one_direction_next_, false)) return;
      if (!is_in_banner_) start({}, number);
      is_in_banner_ = false;
      unit_ = unit;
      prefix_words_ =
          has_text(line, "#bytes") ? words_in(line.substr(0, line.find("#bytes"))).size() : 0;
    } else if (is_in_banner_) {
      read_banner_line(line, outputs_.back());
    } else if (const auto result = unit_ ? result_in(line, prefix_words_) : std::nullopt) {
      rates_[result->first].push_back(*unit_ * result->second);
    }
  }

  void start(PerftestOutput output, std::size_t number) {
    end_table();
    if (outputs_.size() == kMostOutputs)
      throw InputError(fmt::format("the output of more than {} tests; import fewer", kMostOutputs));
    output.line = number;
    output.is_server = std::exchange(is_server_next_, false);
    outputs_.push_back(std::move(output));
    is_in_banner_ = true;
  }

  // With --run_infinitely a size has many rows, and their median is taken.
  void end_table() {
    for (auto& [size, rates] : rates_) {
      std::ranges::sort(rates);
      outputs_.back().results[size] = rates[rates.size() / 2];
    }
    rates_.clear();
    unit_.reset();
  }

  std::vector<PerftestOutput> outputs_;
  std::map<Bytes, std::vector<BitRate>> rates_;
  std::optional<BitRate> unit_;
  std::size_t prefix_words_ = 0;  // such as a timestamp before each line of the table
  bool is_in_banner_ = false;
  bool is_server_next_ = false;
  bool is_one_direction_next_ = false;
};

bool could_print(const CommandLine& command, const PerftestOutput& output) {
  const Flags& flags = command.flags;
  if (command.invocation.program == kCollieProgram) return false;
  const auto agrees = [&](const char* name, std::string_view otherwise) {
    const auto shown = output.flags.find(name);
    const std::string typed = flags.text(name, otherwise);
    return shown == output.flags.end() || is_unresolved(typed) ||
           lower_case(shown->second) == lower_case(typed);
  };
  const auto size = c_integer(flags.text("size"));
  const bool is_datagram_test = lower_case(flags.text("connection")) == "ud";
  if (size && !flags.has("all") && !is_datagram_test && !output.results.empty() &&
      !output.results.contains(static_cast<Bytes>(*size))) {
    return false;
  }
  return output.program.empty() ||
         (output.program == command.invocation.program && agrees("qp", "1") &&
          agrees("connection", "RC") &&
          flags.has("bidirectional") == output.flags.contains("bidirectional"));
}

void apply_output(const PerftestOutput& output, CommandLine& command, Remarks& remarks) {
  std::vector<std::string> shown;
  for (const auto& [name, value] : output.flags) {
    const std::string typed = fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value);
    if ((name == "dualport" || name == "mcg") && !command.flags.has(name))
      remarks.add(Handling::unsupported, typed, "perftest's banner shows it");
    if (!command.flags.has(name) || command.flags.text(name) != value) shown.push_back(typed);
    command.flags.set(name, {typed + " in perftest's banner", value});
  }
  if (!shown.empty()) remarks.add(Handling::mapped, join(shown, " "), "from perftest's banner");
  const bool lacks_size = !command.flags.has("size") || is_unresolved(command.flags.text("size"));
  if (output.results.size() == 1 && lacks_size && !command.flags.has("all") &&
      !output.program.empty()) {
    const std::string size = std::to_string(output.results.begin()->first);
    if (command.flags.has("size") || command.invocation.arguments.empty())
      command.flags.set("size", {"-s " + size, size});
  }
  command.results = output.results;
}

}  // namespace

std::vector<PerftestOutput> read_perftest_outputs(const std::vector<std::string>& lines) {
  return OutputReader().read(lines);
}

void attach_outputs(const std::vector<PerftestOutput>& outputs, std::vector<CommandLine>& commands,
                    Remarks& remarks) {
  std::set<const CommandLine*> answered;
  for (const PerftestOutput& output : outputs) {
    // The nearest command above it, and of the right role if there is one.
    CommandLine* best = nullptr;
    std::pair<bool, bool> best_fit;
    for (CommandLine& command : commands) {
      if (answered.contains(&command) || !could_print(command, output)) continue;
      const bool is_above = command.invocation.line < output.line;
      const std::pair fit(is_above, command.peers.empty() == output.is_server);
      if (best == nullptr || fit > best_fit || (fit == best_fit && is_above))
        std::tie(best, best_fit) = std::pair(&command, fit);
    }
    if (best == nullptr) {
      remarks.add(Handling::warning, fmt::format("perftest's output at line {}", output.line + 1),
                  "left out: it fits no command, or that command already has an output");
      continue;
    }
    answered.insert(best);
    apply_output(output, *best, remarks);
  }
}

std::vector<CommandLine> commands_behind(const std::vector<PerftestOutput>& outputs,
                                         Remarks& remarks) {
  const bool has_clients = std::ranges::any_of(outputs, [](const PerftestOutput& output) {
    return !output.is_server && !output.program.empty();
  });
  std::vector<CommandLine> commands;
  for (const PerftestOutput& output : outputs) {
    if (output.program.empty() || (output.is_server && has_clients)) continue;
    if (output.results.empty()) {
      throw InputError(
          "perftest's output has no result, so the message size is not known; paste its command "
          "too");
    }
    CommandLine& command = commands.emplace_back(
        CommandLine{.invocation = {.program = output.program}, .peers = {"its server"}});
    if (output.results.size() > 1) command.flags.set("all", {"-a", ""});
    apply_output(output, command, remarks);
    command.invocation.arguments = {std::to_string(output.line)};
    remarks.add(Handling::warning, "no command",
                "the output does not show the kind of memory or its node; paste the command too");
  }
  return commands;
}

}  // namespace lurcher
