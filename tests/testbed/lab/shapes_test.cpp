// The judge's verdicts on real traffic that converses. Each run is printed, for docs/shapes.md.

#include "search/space/shapes.h"

#include <gmock/gmock.h>

#include "campaign/recorder.h"
#include "search/judge/calibration.h"
#include "search/judge/judge.h"
#include "search/space/space_reader.h"
#include "testbed/fit.h"
#include "tests/testbed/lab/booted_lab.h"
#include "workload/regions/features.h"
#include "workload/reshape.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

using NamedWorkloads = std::vector<std::pair<std::string, Workload>>;

// Half of the switch's buffer.
constexpr Bytes kSafelyInFlight = 128 * kKiB;

NamedWorkloads shapes_for(const Testbed& lab) {
  NamedWorkloads shapes;
  for (const EmbeddedFile& shipped : shipped_shapes()) {
    const std::string name(shipped_name(shipped));
    const WorkloadFile file = find_workload(name);
    shapes.emplace_back(name,
                        fit_to_device(file.workload, file.device_limits, lab.capabilities(), {}));
  }
  return shapes;
}

Workload within_the_buffer(Workload workload) {
  for (Flow& flow : workload.flows) {
    for (Request& request : flow.requests) set_size(request, std::min(request.size(), 16 * kKiB));
    while (bytes_in_flight(flow, flow.from) + bytes_in_flight(flow, flow.to) > kSafelyInFlight) {
      std::uint32_t& amount = flow.window ? *flow.window : flow.round ? flow.qps : flow.send_depth;
      amount /= 2;
      flow.batch = std::min(flow.batch, flow.send_depth);
    }
  }
  return workload;
}

std::map<std::string, Verdict> verdicts_in(Testbed& lab, const NamedWorkloads& workloads) {
  Space space = space_around(workloads[0].second);
  for (const auto& [name, workload] : workloads) space.include(unmarked(workload));
  PlainRunner runner(lab, {.seconds = Seconds(0.5)});
  Calibration calibration = calibrate(runner, space, lab.capabilities());
  for (const auto& [name, workload] : workloads)
    calibrate_victim(runner, workload, lab.capabilities(), calibration);
  const Judge judge(lab.capabilities(), calibration.baseline, {});

  std::map<std::string, Verdict> verdicts;
  for (const auto& [name, workload] : workloads) {
    const Measurement run = lab.run(workload, {.seconds = Seconds(2)});
    const Verdict& verdict = verdicts[name] = judge.judge(workload, run);
    EXPECT_TRUE(verdict.measured) << name << ": " << run.reason;
    if (!verdict.measured) continue;
    fmt::print("{}: {:.3g} of {:.3g} Mbit/s ({}); {} {}\n", name,
               run.flows.back().goodput.value_or(BitRate()).bps() / 1e6,
               verdict.flows.back().expected.bps() / 1e6, name_of(verdict.flows.back().limit),
               verdict.symptoms.empty() ? "no symptom" : name_of(most_severe(verdict.symptoms)),
               verdict.flows.back().explanation);
  }
  return verdicts;
}

TEST_F(Lab, SLOW_ConversationsShowASymptomOnlyIfTheyOverflowTheSwitch) {
  const std::string rpc =
      "requests: [{op: send, size: 64}, {op: send, size: 64, by: remote, wait: true}]";
  const std::string writes = "requests: {op: write, size: 16k}";
  const Workload step = workload("{window: 4, " + writes + "}");
  NamedWorkloads healthy{
      {"ping-pong", workload("{" + rpc + "}")},
      {"window", workload("{window: 16, " + rpc + "}")},
      {"fence", workload("{send_depth: 8, requests: [{op: read, size: 4k},"
                         " {op: write, size: 8k, fence: true}]}")},
      {"both ways", workload("{send_depth: 4, requests: [{op: write, size: 16k},"
                             " {op: write, size: 16k, by: remote}]}")},
      {"rounds", workload("{to: c, round: 4, round_gap: 10ms, " + writes +
                          "}, {from: b, to: c, round: 2, " + writes + "}")},
      {"beside its like", beside(workload("{from: c, window: 4, " + writes + "}"), step.flows)}};
  NamedWorkloads all = shapes_for(*lab);
  for (const auto& [name, shape] : all)
    healthy.emplace_back(name + ", cut", within_the_buffer(shape));
  all.emplace_back("beside a deep queue",
                   beside(workload("{from: c, send_depth: 11, " + writes + "}"), step.flows));
  all.insert(all.begin(), healthy.begin(), healthy.end());

  const std::map<std::string, Verdict> verdicts = verdicts_in(*lab, all);
  for (const auto& [name, one] : healthy) EXPECT_EQ(verdicts.at(name).symptoms, Symptoms{}) << name;
  EXPECT_TRUE(verdicts.at("nccl-ring").symptoms.contains(Symptom::throughput_collapse));
  EXPECT_EQ(verdicts.at("beside a deep queue").symptoms, Symptoms{Symptom::isolation_failure});
}

}  // namespace
}  // namespace lurcher
