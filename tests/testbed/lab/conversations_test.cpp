// The shapes of real applications on Soft-RoCE, with sizes that suit the lab's 40 Mbit/s ports. A
// busy machine can only lengthen a time, so times are checked against the least that a link allows.

#include "tests/testbed/lab/booted_lab.h"

namespace lurcher {
namespace {

constexpr double kPortBytesPerS = 5e6;
constexpr double kShaperBurstBytes = 16 * kKiB;

double seconds_on_a_port(double bytes) { return (bytes - kShaperBurstBytes) / kPortBytesPerS; }

double reverse_share(const FlowResult& flow) {
  return flow.reverse_goodput.value().bps() / flow.goodput.value().bps();
}

void expect_cycles(const FlowResult& flow, double open_cycles) {
  EXPECT_THAT(flow.errors, testing::IsEmpty());
  EXPECT_LE(flow.goodput.value().bytes_per_s(), 2 * kPortBytesPerS);
  const Latency& time = flow.cycle_time.value();
  EXPECT_LE(time.p50, time.p99);
  EXPECT_LE(time.p99, time.max.value());
  // Little's law. Cycles that cross the edges of the run count with their whole time.
  EXPECT_THAT(flow.cycles_per_s.value() * time.mean.value().count() / open_cycles,
              testing::AllOf(testing::Gt(0.2), testing::Lt(2)));
}

TEST_F(Lab, AWindowOfOneGivesEachVerbsLatency) {
  for (const char* op : {"write", "read", "send", "fetch_add"}) {
    SCOPED_TRACE(op);
    expect_cycles(
        measure(fmt::format("{{window: 1, requests: {{op: {}, size: 8}}}}", op), 0.2).flows[0], 1);
  }
}

TEST_F(Lab, ARingStepWaitsForClearToSend) {
  const FlowResult flow = measure(R"({window: 2, signal_every: 256, send_depth: 512, requests: [
    {op: write, size: 64, by: remote, local: {}, remote: {}},
    {op: write_imm, size: 64KiB, wait: true, signal: true}]})",
                                  0.5)
                              .flows[0];
  expect_cycles(flow, 2);
  EXPECT_GT(flow.cycle_time->p50.count(), seconds_on_a_port(64 * kKiB));
  EXPECT_NEAR(reverse_share(flow), 64.0 / (64 + 64 * kKiB), 1e-6);
}

// The READs fit one packet, since Soft-RoCE now and then fails a QP on longer ones (limits.md).
TEST_F(Lab, AStorageTargetMovesTheDataOfAMixBothWays) {
  const FlowResult flow = measure(R"({window: 8, srq: true, connection: rdma_cm, requests: [
    {op: send, size: 64, weight: 7},
    {op: write, size: 4KiB, by: remote, wait: true, signal: false},
    {op: send, size: 16, by: remote},
    {op: send, size: 64, weight: 3},
    {op: read, size: 4KiB, by: remote, wait: true},
    {op: send, size: 16, by: remote, wait: true}]})",
                                  0.5)
                              .flows[0];
  expect_cycles(flow, 8);
  EXPECT_NEAR(reverse_share(flow), 0.7, 0.25);
}

TEST_F(Lab, CallsOverDatagramsAreAnswered) {
  const FlowResult flow = measure(R"({transport: ud, window: 8, inline: 60, batch: 16, requests: [
    {op: send_imm, size: 48}, {op: send_imm, size: 1000, by: remote, wait: true}]})")
                              .flows[0];
  expect_cycles(flow, 8);
  EXPECT_EQ(flow.source, GoodputSource::receive_completions);
  EXPECT_NEAR(reverse_share(flow), 1000.0 / 1048, 0.03);
  EXPECT_LT(flow.lost_cycles.value(), flow.cycle_time->samples);
}

TEST_F(Lab, ARoundLastsUntilBothSendersHaveCrossedOnePort) {
  const Measurement result = measure(
      "&sender {from: a, to: c, round: 12, batch: 4, requests: {op: write, size: 7408}}, "
      "{<<: *sender, from: b, round: 4}",
      0.5);
  const Latency& rounds = result.rounds.value();
  EXPECT_GT(rounds.p50.count(), 0.9 * seconds_on_a_port(16 * 7408));
  EXPECT_GT(result.flows[0].round_time.value().p50.count(), seconds_on_a_port(12 * 7408));
  EXPECT_LE(result.flows[1].round_time.value().p50, rounds.max.value());
  // Running freely, the two would share the port equally.
  EXPECT_NEAR(result.flows[0].goodput.value().bps() / result.flows[1].goodput.value().bps(), 3, 1);
}

}  // namespace
}  // namespace lurcher
