#include "reports/model/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "support/formats/quantity.h"
#include "support/text.h"
#include "workload/parameters.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

std::string what_happens(const Finding& finding) {
  const Verdict& verdict = finding.reproducer().verdict;
  switch (finding.symptom()) {
    case Symptom::host_failure:
      return "A host hangs or dies";
    case Symptom::data_corruption:
      return "Data arrives corrupted";
    case Symptom::suspected_deadlock:
      return "Traffic stops and the link stays paused, as in a PFC deadlock,";
    case Symptom::pause_storm:
      return "A NIC sends pauses continuously";
    case Symptom::pause_flood:
      return fmt::format("The link is paused {} of the time",
                         format_share(verdict.pause_ratio.value_or(0)));
    case Symptom::link_errors:
      return "A link flaps or has symbol errors";
    case Symptom::retransmissions:
      return "Packets are retransmitted, though no link is oversubscribed,";
    case Symptom::error_completion:
      return "Requests complete with errors";
    case Symptom::livelock:
      return "The wire stays busy and almost nothing arrives";
    case Symptom::stall:
      return "Traffic stops";
    case Symptom::throughput_collapse:
      return fmt::format("{} {} of what is expected",
                         verdict.flows.size() > 1 ? "A flow's throughput" : "Throughput",
                         (finding.deepest ? "falls as low as " : "collapses to ") +
                             format_share(finding.worst().verdict.attained.value_or(0)));
    case Symptom::isolation_failure:
      return fmt::format("The victim falls {} {} of its fair rate",
                         finding.deepest ? "as low as" : "to",
                         format_share(finding.worst().attained()));
    case Symptom::starvation:
      return "A flow or a QP is starved";
    case Symptom::latency_spike:
      break;
  }
  return "Latency spikes";
}

// How a sentence says that a feature has some value; one that is not here goes by its name.
constexpr auto kSubjects = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"batch", "the batch is"},
    {"bytes_in_flight", "the data in flight to one port is"},
    {"fan_in", "the number of senders to one port is"},
    {"flows", "the number of flows is"},
    {"kind", "the memory is"},
    {"largest_element", "the largest SG element is"},
    {"largest_message", "the largest message is"},
    {"message_size", "a message is"},
    {"mr_size", "the MR size is"},
    {"mrs", "the MR count is"},
    {"mtu", "the MTU is"},
    {"numa", "the NUMA node is"},
    {"offset", "the buffer offset is"},
    {"outstanding_requests", "the number of outstanding requests is"},
    {"posted_receives", "the number of posted receives is"},
    {"recv_batch", "the receive batch is"},
    {"senders", "the number of NICs that send at once is"},
    {"sink.kind", "the data goes to memory that is"},
    {"sink.numa", "the data goes to a node that is"},
    {"sink.offset", "the data goes to a buffer whose offset is"},
    {"source.kind", "the data comes from memory that is"},
    {"source.numa", "the data comes from a node that is"},
    {"threads", "the number of threads is"},
    {"op", "the requests include"},
    {"qps", "the QP count is"},
    {"receiver_load", "the number of threads loading the receiver's memory is"},
    {"recv_depth", "the receive depth is"},
    {"send_depth", "the send depth is"},
    {"sender_load", "the number of threads loading the sender's memory is"},
    {"sges", "the SG list length is"},
    {"smallest_element", "the smallest SG element is"},
    {"smallest_message", "the smallest message is"},
    {"total_qps", "the total QP count is"},
    {"transport", "the transport is"},
    {"window", "the window is"},
    {"round", "the number of cycles in a round is"},
    {"working_set", "the working set is"},
    {"working_set_4k", "the working set in 4 KiB pages is"},
});

constexpr auto kWholePhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bidirectional is true", "data flows both ways"},
    {"bidirectional is false", "data flows one way"},
    {"far_memory is true", "memory is far from the NIC"},
    {"power_of_two_size is false", "a message's size is no power of two"},
    {"sink.relaxed_ordering is false", "the data is written with strict ordering"},
    {"waits is true", "a request waits for the one before it"},
    {"both_ends_post is true", "both ends post on one QP"},
    {"fenced is true", "a request has a fence"},
    {"own_signal is true", "a request has a signal setting of its own"},
    {"own_inline is true", "a request has an inline setting of its own"},
    {"own_memory is true", "a request has MRs of its own"},
    {"weighted is true", "the requests are a weighted mix"},
    {"srq is true", "receives come from an SRQ"},
    {"loopback is true", "the flow is loopback"},
    {"loopback is false", "the flow crosses the link"},
    {"loopback_beside_inbound is true", "the receiver also runs loopback traffic"},
});

// The table of conditions has a bound to the byte, and a sentence has no use for that.
std::string with_round_sizes(std::string text, const Condition& condition) {
  constexpr std::size_t kMostDigits = 4;
  const ValueType& type = condition.feature->type;
  for (const std::optional<Level>& bound : {condition.min, condition.max}) {
    if (!bound || type.unit != Unit::bytes) continue;
    const std::string exact = type.format(*bound);
    if (exact.find_first_not_of("0123456789") <= kMostDigits || !exact.ends_with('B')) continue;
    text = join(split(text, exact), "about " + format_bytes(static_cast<Bytes>(*bound)));
  }
  return text;
}

std::string plain_phrase(const Condition& condition) {
  std::string technical = describe(condition);
  for (const auto& [whole, plain] : kWholePhrases) {
    if (technical == whole) return std::string(plain);
  }
  const std::string& name = condition.feature->name;
  const bool is_sided = other_side(*condition.feature) != nullptr;
  const std::string bare = is_sided ? name.substr(name.find('.') + 1) : name;
  const auto* subject =
      std::ranges::find(kSubjects, bare, [](const auto& row) { return row.first; });
  if (subject == kSubjects.end()) return technical;
  std::string value = technical.substr(technical.find(" is ") + 4);
  value = with_round_sizes(value, condition);
  if (name == "op" || name == "transport") {
    for (char& letter : value) letter = static_cast<char>(std::toupper(letter));
    value = join(split(value, " OR "), " or ");
  }
  const char* side = condition.either_side        ? " on either side"
                     : !is_sided                  ? ""
                     : name.starts_with("local.") ? " at the requester"
                                                  : " at the responder";
  return fmt::format("{} {}{}", subject->second, value, side);
}

std::string direction_phrase(const Region& region) {
  return fmt::format(fmt::runtime(region.is_data_direction ? "the data goes from {} to {}"
                                                           : "the direction is {}->{}"),
                     region.direction->from, region.direction->to);
}

// A condition that any plain workload meets is needed, but is not what drives the cause.
bool is_a_driver(const Condition& condition) {
  const Workload plain{{{.requests = {{Op::write, {kPageBytes}}}}}};
  return !condition.holds(plain, plain.flows[0]);
}

std::string when_clause(const Region& region) {
  constexpr std::size_t kMostInASentence = 3;
  std::vector<Condition> conditions = region.conditions;
  std::stable_partition(conditions.begin(), conditions.end(), is_a_driver);
  std::vector<std::string> phrases;
  phrases.reserve(conditions.size() + 1);
  for (const Condition& condition : conditions)
    phrases.push_back(plain_phrase(condition) + (condition.flow > 0 ? " in another flow" : ""));
  if (region.direction) phrases.push_back(direction_phrase(region));
  if (phrases.empty()) return "for every workload that was tried";

  std::string rest;
  if (phrases.size() > kMostInASentence) {
    rest = fmt::format(" (and {})", counted(phrases.size() - kMostInASentence, "more condition"));
    phrases.resize(kMostInASentence);
  }
  const std::string last = phrases.back();
  phrases.pop_back();
  return fmt::format("when {}{}{}{}", join(phrases, ", "), phrases.empty() ? "" : " and ", last,
                     rest);
}

// To two digits: "8,200", "256 MiB".
std::string rough_level(const Feature& of, Level level) {
  if (of.type.unit == Unit::bytes) return format_bytes(static_cast<Bytes>(level));
  Level step = 1;
  while (level / step >= 100) step *= 10;
  std::string digits = std::to_string((level + step / 2) / step * step);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string limit_headline(const Finding& finding) {
  const Flow& flow = finding.reproducer().workload().flows[0];
  const char* traffic = has_request(flow, is_atomic)         ? "they"
                        : largest_request(flow) < kPageBytes ? "small requests"
                                                             : "large messages";
  return fmt::format("{}, {} slow down, to {} at worst.",
                     fmt::format(fmt::runtime(finding.limit->circumstance), knee_of(finding)),
                     traffic, format_share(finding.worst().attained()));
}

std::string neighbour_phrase(const Workload& workload) {
  std::vector<std::string> parts;
  for (const Flow& flow : without_victims(workload).flows) {
    std::vector<std::string> words;
    for (const Request& request : flow.requests) {
      words.push_back(fmt::format("{}{} of {}", request.by == Side::remote ? "the peer's " : "",
                                  name_of(request.op), format_bytes(request.size())));
    }
    for (const FlowParameter& parameter : flow_parameters()) {
      if (!parameter.is_default(flow))
        words.push_back(parameter.name + " " + parameter.type.format(parameter.get(flow)));
    }
    parts.push_back(fmt::format("{}->{} {}", flow.from, flow.to, join(words, ", ")));
  }
  for (const HostLoad& load : workload.host_load)
    parts.push_back(
        fmt::format("{} of load on {}", counted(load.threads, "thread"), load.endpoint));
  return join(parts, "; ");
}

}  // namespace

std::string knee_of(const Finding& finding) {
  const Curve& curve = *finding.curve;
  return rough_level(*curve.feature, curve.knee.value_or(curve.points.front().level));
}

std::string headline(const Finding& finding) {
  if (finding.limit != nullptr) return limit_headline(finding);
  const Region& region = finding.evidence.region;
  std::string when = when_clause(region);
  if (finding.symptom() == Symptom::isolation_failure) {
    when = when.starts_with("when ") ? "beside a neighbour for which " + when.substr(5)
                                     : "beside every neighbour that was tried";
  }
  if (finding.extent == Finding::Extent::one_workload) {
    when = region.conditions.empty() ? "under one workload, which was not minimised"
                                     : "under one workload, so none was sent again " + when;
  }
  if (finding.extent == Finding::Extent::whole_link)
    when = "even for plain large messages" + (region.direction ? " " + when : "");
  const Repeats& repeats = finding.evidence.reproducer;
  if (repeats.is_intermittent())
    when += fmt::format(", in about {:.0f}% of runs", 100 * repeats.frequency());
  return fmt::format("{} {}.", what_happens(finding), when);
}

std::optional<std::string> victim_sentence(const Trial& trial) {
  const std::vector<FlowVerdict>& flows = trial.verdict.flows;
  const auto hit = std::ranges::find_if(flows, [&](const FlowVerdict& flow) {
    return flow.alone && flow.attained == trial.verdict.attained;
  });
  if (hit == flows.end()) return std::nullopt;
  const auto index = static_cast<std::size_t>(hit - flows.begin());
  return fmt::format(
      "{} gets {}, which is {} of its fair {} ({} alone), beside {}.",
      victims_of(trial.workload()).size() > 1 ? "A flow of the victim" : "The victim",
      rate_or_unknown(trial.experiment.measurement.flows[index].goodput),
      format_share(trial.attained()), format_rate(hit->expected), format_rate(*hit->alone),
      neighbour_phrase(trial.workload()));
}

std::string coverage_sentence(const Coverage& coverage) {
  if (coverage.draws == 0) return "No workload was drawn at random.";
  const std::string share = coverage.unique_draws == 0
                                ? "under " + format_share(1 / static_cast<double>(coverage.draws))
                                : "about " + format_share(coverage.share_new());
  return fmt::format("{} {} drawn at random, and {} of further draws would show something new.",
                     counted(coverage.draws, "workload"), coverage.draws == 1 ? "was" : "were",
                     share);
}

std::optional<std::string> coverage_warning(const Coverage& coverage) {
  if (!coverage.has_barely_looked()) return std::nullopt;
  return "The search has barely looked, so there may well be more to find. 'lurcher resume' with "
         "a larger --experiments or --time goes on.";
}

std::optional<std::string> fidelity_warning(Fidelity fidelity) {
  if (fidelity == Fidelity::synthetic)
    return "Synthetic: these figures come from a simulation, not from any NIC.";
  if (fidelity == Fidelity::soft_roce)
    return "Soft-RoCE: real verbs traffic, but through a software NIC, not an RNIC.";
  return std::nullopt;
}

std::string symptom_list(const Symptoms& symptoms) {
  std::vector<std::string> names;
  for (const Symptom symptom : symptoms) names.push_back(spaced(name_of(symptom)));
  return names.empty() ? "none" : join(names, ", ");
}

std::string limit_phrase(Limit limit) {
  constexpr auto kPhrases = std::to_array<std::string_view>(
      {"the link", "PCIe", "the NIC's packet rate", "the software NIC's CPUs", "the posting rate",
       "the queue depth and the round-trip time", "its own pacing", "the time that a round takes"});
  return std::string(kPhrases[static_cast<std::size_t>(limit)]);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string spaced(std::string_view name) { return join(split(name, "_"), " "); }

std::string short_number(double value) {
  constexpr std::array kSuffixes{"", "k", "M", "G", "T"};
  std::size_t thousands = 0;
  for (; std::abs(value) >= 999.5 && thousands + 1 < kSuffixes.size(); ++thousands) value /= 1000;
  return fmt::format("{:.3g}{}", value, kSuffixes[thousands]);
}

std::string rate_or_unknown(std::optional<BitRate> rate) {
  return rate ? format_rate(*rate) : "unknown";
}

std::string share_or_unknown(std::optional<double> share) {
  return share ? format_share(*share) : "unknown";
}

BitRate total_expected(const Verdict& verdict) {
  BitRate total;
  for (const FlowVerdict& flow : verdict.flows) total += flow.expected;
  return total;
}

}  // namespace lurcher
