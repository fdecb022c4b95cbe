#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "monitor/reading.h"
#include "support/formats/json.h"
#include "support/units.h"

namespace lurcher {

enum class Outcome {
  measured,
  unsupported,  // the device refused the workload
  failed,       // our set-up broke
  hung,         // a verbs call never returned
  lost,         // a host stopped answering, or its NIC reported a fatal error
};
Names names_of(Outcome);

enum class GoodputSource {
  external,             // as an external testbed gave it
  send_completions,     // RC: the peer acknowledged it
  receive_completions,  // UC and UD
  receiver_counters,    // plain UC WRITE: only an upper bound
  none,
};
Names names_of(GoodputSource);

struct Latency {
  Seconds p50{};
  Seconds p99{};
  std::uint64_t samples = 0;
  std::optional<Seconds> mean;
  std::optional<Seconds> p999;
  std::optional<Seconds> max;
};

struct FlowResult {
  // The payload that arrived, both ways together, and the part of it that went from `to` to `from`.
  std::optional<BitRate> goodput;
  std::optional<BitRate> reverse_goodput;
  std::optional<double> requests_per_s;
  GoodputSource source = GoodputSource::external;

  // UC and UD: the payload that the sender put on the wire, arrived or not.
  std::optional<BitRate> offered;
  // The completions from which the goodput was computed.
  std::optional<std::uint64_t> completions;
  // The share of the senders' time in which they had to wait because every queue was full. Near
  // 0, the sender's CPU was the limit.
  std::optional<double> queue_full_share;
  // The slowest QP's completions divided by the mean QP's, over the whole run.
  std::optional<double> slowest_qp_share;

  // Error completions, by status: "retry_exceeded", "rnr_retry_exceeded"... Flushes are left out.
  std::map<std::string, std::uint64_t> errors;
  // The same completions, by status and the provider's `vendor_err`: "retry_exceeded 0x81".
  std::map<std::string, std::uint64_t> vendor_errors;
  std::optional<std::uint64_t> verified_messages;
  std::optional<std::uint64_t> corrupt_messages;
  std::optional<Latency> latency;

  // These are left out for a plain flow (see is_plain()).
  std::optional<double> cycles_per_s;
  // With a window: from a cycle's first post until the end that opened it sees its last request.
  std::optional<Latency> cycle_time;
  // With rounds: from a round's start at the flow's endpoint until this flow has ended there.
  std::optional<Latency> round_time;
  // With a window on UC or UD: the cycles that never ended, since a message was lost.
  std::optional<std::uint64_t> lost_cycles;

  // What the engine chose: the GIDs, the nodes where pages landed, the GPU route.
  std::map<std::string, std::string> details;
};

using Readings = std::map<std::string, Reading>;  // by endpoint

struct Interval {
  Seconds seconds{};
  bool steady = true;  // false during the warm-up, which the totals leave out
  std::vector<std::optional<BitRate>> goodput;  // by flow
  Readings endpoints;                           // pause ratios and signals, without counters
};

// One experiment's result: the `run` reply of the external-testbed protocol, with more in it.
struct Measurement {
  Outcome outcome = Outcome::measured;
  std::string reason;  // for any outcome but `measured`

  Seconds seconds{};
  std::vector<FlowResult> flows;
  Readings endpoints;
  std::vector<Interval> intervals;
  // From the common start of the flows that have rounds until the last of them ends.
  std::optional<Latency> rounds;

  bool over_pause_budget = false;
  // Set if pauses continued after the traffic had stopped, until the testbed gave up waiting.
  std::optional<Readings> lingering;
  // Set-up and tear-down: the time that was not spent on traffic, draining or waiting for quiet.
  std::optional<Seconds> overhead;
  // For an emulated host: the share of the time that its threads waited for a real CPU.
  std::optional<double> cpu_wait_share;
  // What each endpoint's kernel logged meanwhile: the last few dozen lines.
  std::map<std::string, std::vector<std::string>> kernel_messages;
  // Each endpoint's asynchronous verbs events, such as "port error", without the routine ones.
  std::map<std::string, std::vector<std::string>> device_events;
};

Measurement not_measured(Outcome outcome, std::string reason);

// Of all flows together; nothing if any flow's is unknown.
std::optional<BitRate> total_goodput(const Measurement& measurement);

Json reading_json(const Reading& reading);
Reading reading_from_json(const Json& json);

Json measurement_json(const Measurement& measurement);

// Ignores keys that it does not know. Throws EnvironmentError for a malformed or impossible value.
Measurement measurement_from_json(const Json& json);

}  // namespace lurcher
