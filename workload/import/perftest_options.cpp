#include "workload/import/perftest_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text.h"
#include "workload/import/arithmetic.h"
#include "workload/import/shell_text.h"

namespace lurcher {
namespace {

enum class Takes { nothing, value, perhaps_a_number };

struct PerftestOption {
  std::string_view name;
  std::string_view letter;
  Takes takes;
  Fate fate;
  std::string_view note;
};

constexpr Takes kFlagOnly = Takes::nothing;
constexpr Takes kValued = Takes::value;
constexpr std::string_view kOtherAccelerator = "Lurcher registers only CUDA memory";
constexpr std::string_view kEncryption = "Lurcher does not encrypt";
constexpr std::string_view kOnlyDc = "Lurcher has no DC transport";

// The options of perftest's bandwidth tests, from its src/perftest_parameters.c.
constexpr auto kPerftestOptions = std::to_array<PerftestOption>({
    {"all", "a", kFlagOnly, Fate::mapped},
    {"atomic_type", "A", kValued, Fate::mapped},
    {"bidirectional", "b", kFlagOnly, Fate::mapped},
    {"connection", "c", kValued, Fate::mapped},
    {"cq-mod", "Q", kValued, Fate::mapped},
    {"data_validation", "", kFlagOnly, Fate::mapped},
    {"disable_pcie_relaxed", "", kFlagOnly, Fate::mapped},
    {"flow_label", "", kValued, Fate::mapped},
    {"inline_size", "I", kValued, Fate::mapped},
    {"ipv6", "", kFlagOnly, Fate::mapped},
    {"mr_per_qp", "", kFlagOnly, Fate::mapped},
    {"mtu", "m", kValued, Fate::mapped},
    {"odp", "", kFlagOnly, Fate::mapped},
    {"outs", "o", kValued, Fate::mapped},
    {"post_list", "l", kValued, Fate::mapped},
    {"qp", "q", kValued, Fate::mapped},
    {"qp-timeout", "u", kValued, Fate::mapped},
    {"rate_limit", "", kValued, Fate::mapped},
    {"rate_limit_type", "", kValued, Fate::mapped},
    {"rate_units", "", kValued, Fate::mapped},
    {"rdma_cm", "R", kFlagOnly, Fate::mapped},
    {"recv_post_list", "", kValued, Fate::mapped},
    {"retry_count", "", kValued, Fate::mapped},
    {"reversed", "", kFlagOnly, Fate::mapped},
    {"rx-depth", "r", kValued, Fate::mapped},
    {"size", "s", kValued, Fate::mapped},
    {"sl", "S", kValued, Fate::mapped},
    {"tclass", "", kValued, Fate::mapped},
    {"tos", "T", kValued, Fate::mapped},
    {"tx-depth", "t", kValued, Fate::mapped},
    {"use-srq", "", kFlagOnly, Fate::mapped},
    {"use_cuda", "", Takes::perhaps_a_number, Fate::mapped},
    {"use_cuda_dmabuf", "", kFlagOnly, Fate::mapped, "Lurcher tries dma-buf first"},
    {"use_hugepages", "", kFlagOnly, Fate::mapped},
    {"write_with_imm", "", kFlagOnly, Fate::mapped},

    {"CPU-freq", "F", kFlagOnly, Fate::cosmetic},
    {"com_rdma_cm", "", kFlagOnly, Fate::cosmetic},
    {"comm_rdma_cm", "z", kFlagOnly, Fate::cosmetic},
    {"cpu_util", "", kFlagOnly, Fate::cosmetic},
    {"dont_xchg_versions", "", kFlagOnly, Fate::cosmetic},
    {"duration", "D", kValued, Fate::cosmetic},
    {"ipv6-addr", "", kFlagOnly, Fate::cosmetic},
    {"iters", "n", kValued, Fate::cosmetic},
    {"limit_bw", "w", kValued, Fate::cosmetic},
    {"limit_msgrate", "y", kValued, Fate::cosmetic},
    {"margin", "f", kValued, Fate::cosmetic},
    {"no_lock", "", kFlagOnly, Fate::cosmetic},
    {"noPeak", "N", kFlagOnly, Fate::cosmetic},
    {"out_json", "", kFlagOnly, Fate::cosmetic},
    {"out_json_file", "", kValued, Fate::cosmetic},
    {"output", "", kValued, Fate::cosmetic},
    {"payload_file_path", "", kValued, Fate::cosmetic},
    {"perform_warm_up", "", kFlagOnly, Fate::cosmetic},
    {"port", "p", kValued, Fate::cosmetic},
    {"report-both", "", kFlagOnly, Fate::cosmetic},
    {"report-counters", "W", kValued, Fate::cosmetic},
    {"report-cycles", "C", kFlagOnly, Fate::cosmetic},
    {"report-histogrm", "H", kFlagOnly, Fate::cosmetic},
    {"report-min-bw", "", kValued, Fate::cosmetic},
    {"report-per-port", "", kFlagOnly, Fate::cosmetic},
    {"report-unsorted", "U", kFlagOnly, Fate::cosmetic},
    {"report_gbits", "", kFlagOnly, Fate::cosmetic},
    {"run_infinitely", "", kFlagOnly, Fate::cosmetic},
    {"use_old_post_send", "", kFlagOnly, Fate::cosmetic},
    {"wait_destroy", "", kValued, Fate::cosmetic},

    {"bind_source_ip", "", kValued, Fate::testbed},
    {"force-link", "", kValued, Fate::testbed},
    {"gid-index", "x", kValued, Fate::testbed},
    {"ib-dev", "d", kValued, Fate::testbed},
    {"ib-port", "i", kValued, Fate::testbed},
    {"source_ip", "", kValued, Fate::testbed},

    {"burst_size", "", kValued, Fate::warning, "Lurcher paces evenly; see 'burst' for bursts"},
    {"use_cuda_bus_id", "", kValued, Fate::warning,
     "taken to be the GPU nearest the NIC; if it is not, set 'numa' to its number"},

    {"aes_xts", "", kFlagOnly, Fate::unsupported, kEncryption},
    {"congest_type", "", kValued, Fate::unsupported, "Lurcher leaves congestion control alone"},
    {"dlid", "", kValued, Fate::unsupported, "Lurcher sends to the peer's own LID"},
    {"dualport", "O", kFlagOnly, Fate::unsupported,
     "make each port an endpoint, and write a flow for each"},
    {"encrypt_on_tx", "", kFlagOnly, Fate::unsupported, kEncryption},
    {"events", "e", kFlagOnly, Fate::unsupported, "a workload cannot ask to sleep on CQ events"},
    {"hop_limit", "L", kValued, Fate::unsupported, "a workload has no hop limit"},
    {"inline_recv", "", kValued, Fate::unsupported, "Lurcher has no inline receives"},
    {"log_active_dci_streams", "", kValued, Fate::unsupported, kOnlyDc},
    {"log_dci_streams", "", kValued, Fate::unsupported, kOnlyDc},
    {"mcg", "g", kFlagOnly, Fate::unsupported, "Lurcher has no multicast"},
    {"MGID", "M", kValued, Fate::unsupported, "Lurcher has no multicast"},
    {"mmap", "", kValued, Fate::unsupported, "Lurcher does not register mapped files"},
    {"mmap-offset", "", kValued, Fate::unsupported, "Lurcher does not register mapped files"},
    {"no_ddp", "", kFlagOnly, Fate::unsupported, "a workload cannot choose how data is placed"},
    {"pkey_index", "", kValued, Fate::unsupported, "Lurcher uses the default partition"},
    {"typical_pkt_size", "", kValued, Fate::unsupported, "Lurcher paces only in software"},
    {"use-null-mr", "", kFlagOnly, Fate::unsupported, "Lurcher always moves real memory"},
    {"use_hl", "", kValued, Fate::unsupported, kOtherAccelerator},
    {"use_mlu", "", kValued, Fate::unsupported, kOtherAccelerator},
    {"use_neuron", "", kValued, Fate::unsupported, kOtherAccelerator},
    {"use_ooo", "", kFlagOnly, Fate::unsupported, "a workload cannot choose how data is placed"},
    {"use_rocm", "", kValued, Fate::unsupported, kOtherAccelerator},
    {"vector", "X", kValued, Fate::unsupported, "a workload cannot ask to sleep on CQ events"},
});

// By its whole name, or by a prefix that only it has.
const PerftestOption* long_option(std::string_view typed) {
  const PerftestOption* found = nullptr;
  std::vector<std::string> candidates;
  for (const PerftestOption& option : kPerftestOptions) {
    if (option.name == typed) return &option;
    if (!option.name.starts_with(typed)) continue;
    found = &option;
    candidates.push_back("--" + std::string(option.name));
  }
  if (candidates.size() <= 1) return found;
  throw InputError(
      fmt::format("--{} could be any of {}; write it in full", typed, join(candidates, ", ")));
}

class OptionReader {
 public:
  OptionReader(const Invocation& invocation, Remarks& remarks)
      : party_{invocation}, words_(invocation.arguments), remarks_(remarks) {}

  Party read() {
    while (!words_.empty()) {
      const std::string word = next_word();
      if (word == "--") continue;
      if (word.starts_with("--")) {
        read_long(word);
      } else if (word.size() > 1 && word.starts_with('-')) {
        read_letters(word);
      } else {
        read_host(word);
      }
    }
    party_.port = party_.flags.text("port", "18515");
    party_.device = party_.flags.text("ib-dev") + ":" + party_.flags.text("ib-port", "1");
    return party_;
  }

 private:
  std::string next_word() {
    const std::string& word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  bool number_follows() const { return !words_.empty() && c_integer(words_.front()); }

  void read_host(const std::string& word) {
    if (!party_.peers.empty()) {
      throw InputError(fmt::format(
          "perftest takes one host, and both '{}' and '{}' stand alone; {}", party_.peers[0], word,
          is_unresolved(word + party_.peers[0]) ? "write out the variable" : "is a dash missing?"));
    }
    if (word.starts_with('$'))
      remarks_.add(Fate::warning, word, "not set here; taken for the host");
    party_.peers.push_back(word);
  }

  void read_unknown(std::string typed, std::string_view name) {
    if (typed.find('=') == std::string::npos && number_follows()) typed += " " + next_word();
    std::vector<std::string_view> names;
    names.reserve(kPerftestOptions.size());
    for (const PerftestOption& option : kPerftestOptions) names.push_back(option.name);
    remarks_.add(Fate::unsupported, typed,
                 name.size() == 1 ? "not a flag that Lurcher knows perftest to have"
                                  : fmt::format("not a flag that Lurcher knows perftest to have "
                                                "(the nearest is --{})",
                                                nearest_name(name, names)));
  }

  void read_long(const std::string& word) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(2, equals - 2);
    const PerftestOption* option = long_option(name);
    if (option == nullptr) return read_unknown(word, name);
    if (equals == std::string::npos) return accept(*option, word, std::nullopt);
    if (option->takes == Takes::nothing)
      throw InputError(fmt::format("{}: --{} takes no value", word, option->name));
    accept(*option, word, word.substr(equals + 1));
  }

  void read_letters(const std::string& word) {
    for (std::size_t i = 1; i < word.size(); ++i) {
      const std::string letter = word.substr(i, 1);
      const auto* option = std::ranges::find(kPerftestOptions, letter, &PerftestOption::letter);
      if (option == kPerftestOptions.end()) return read_unknown("-" + word.substr(i), letter);
      if (option->takes != Takes::nothing && i + 1 < word.size())
        return accept(*option, "-" + word.substr(i), word.substr(i + 1));
      accept(*option, "-" + letter, std::nullopt);
    }
  }

  void accept(const PerftestOption& option, std::string typed, std::optional<std::string> value) {
    const bool takes_next = option.takes == Takes::value ||
                            (option.takes == Takes::perhaps_a_number && !words_.empty() &&
                             (number_follows() || words_.front().starts_with('$')));
    if (!value && takes_next) {
      if (words_.empty()) throw InputError(fmt::format("{} needs a value", typed));
      typed += " " + value.emplace(next_word());
    }
    const std::string name(option.name);
    if (party_.flags.has(name)) {
      throw InputError(fmt::format("{} repeats {}, which perftest refuses; keep one", typed,
                                   party_.flags.typed(name)));
    }
    party_.flags.set(name, {typed, value.value_or("")});
    remarks_.add(option.fate, typed, std::string(option.note));
  }

  Party party_;
  std::span<const std::string> words_;
  Remarks& remarks_;
};

}  // namespace

Party read_perftest_line(const Invocation& invocation, Remarks& remarks) {
  return OptionReader(invocation, remarks).read();
}

}  // namespace lurcher
