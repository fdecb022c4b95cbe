#include "testbed/measurement.h"

#include <array>

#include "support/formats/json_fields.h"

namespace lurcher {

Names names_of(Outcome) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"measured", "unsupported", "failed", "hung", "lost"});
  return kNames;
}

Names names_of(GoodputSource) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"external", "send_completions", "receive_completions", "receiver_counters", "none"});
  return kNames;
}

void json_fields(JsonFields auto& field, Reading& reading) {
  field.always("tx_pause_ratio", reading.tx_pause_ratio);
  field.always("rx_pause_ratio", reading.rx_pause_ratio);
  field("signals", reading.signals);
  field.always("counters", reading.counters);
}

void json_fields(JsonFields auto& field, Latency& latency) {
  field("p50_s", latency.p50);
  field("p99_s", latency.p99);
  field("samples", latency.samples);
  field("mean_s", latency.mean);
  field("p999_s", latency.p999);
  field("max_s", latency.max);
}

void json_fields(JsonFields auto& field, FlowResult& flow) {
  field.always("goodput_gbps", flow.goodput);
  field.always("requests_per_s", flow.requests_per_s);
  field("goodput_source", flow.source);
  field("reverse_goodput_gbps", flow.reverse_goodput);
  field("offered_gbps", flow.offered);
  field("completions", flow.completions);
  field("queue_full_share", flow.queue_full_share);
  field("slowest_qp_share", flow.slowest_qp_share);
  field("errors", flow.errors);
  field("vendor_errors", flow.vendor_errors);
  field("verified_messages", flow.verified_messages);
  field("corrupt_messages", flow.corrupt_messages);
  field("latency", flow.latency);
  field("cycles_per_s", flow.cycles_per_s);
  field("cycle_time", flow.cycle_time);
  field("round_time", flow.round_time);
  field("lost_cycles", flow.lost_cycles);
  field("details", flow.details);
}

void json_fields(JsonFields auto& field, Interval& interval) {
  field("seconds", interval.seconds);
  field("steady", interval.steady);
  field("goodput_gbps", interval.goodput);
  field("endpoints", interval.endpoints);
}

void json_fields(JsonFields auto& field, Measurement& measurement) {
  field("outcome", measurement.outcome);
  field("reason", measurement.reason);
  field("seconds", measurement.seconds);
  field("flows", measurement.flows);
  field("endpoints", measurement.endpoints);
  field("rounds", measurement.rounds);
  field("over_pause_budget", measurement.over_pause_budget);
  field("lingering", measurement.lingering);
  field("overhead_s", measurement.overhead);
  field("cpu_wait_share", measurement.cpu_wait_share);
  field("kernel_messages", measurement.kernel_messages);
  field("device_events", measurement.device_events);
  field("intervals", measurement.intervals);
}

Measurement not_measured(Outcome outcome, std::string reason) {
  return {.outcome = outcome, .reason = std::move(reason)};
}

std::optional<BitRate> total_goodput(const Measurement& measurement) {
  if (measurement.flows.empty()) return std::nullopt;
  BitRate total;
  for (const FlowResult& flow : measurement.flows) {
    if (!flow.goodput) return std::nullopt;
    total += *flow.goodput;
  }
  return total;
}

Json reading_json(const Reading& reading) { return write_json(reading); }
Reading reading_from_json(const Json& json) { return from_json_fields<Reading>(json); }

Json measurement_json(const Measurement& measurement) { return write_json(measurement); }

Measurement measurement_from_json(const Json& json) {
  if (!json.contains("outcome") || json["outcome"].is_null()) {
    throw EnvironmentError("'outcome' is missing");
  }
  auto measurement = from_json_fields<Measurement>(json);
  for (const auto& [name, reading] : measurement.endpoints) {
    for (const std::optional<double>& ratio : {reading.tx_pause_ratio, reading.rx_pause_ratio}) {
      if (ratio && (*ratio < 0 || *ratio > 1)) {
        throw EnvironmentError("a pause ratio of endpoint '" + name + "' is outside 0 to 1");
      }
    }
  }
  return measurement;
}

}  // namespace lurcher
