#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "search/explore/moves.h"
#include "support/formats/yaml.h"
#include "testbed/fit.h"
#include "tests/search/property.h"
#include "tests/search/simulated.h"
#include "tests/support/throws.h"
#include "workload/format/reader.h"
#include "workload/format/writer.h"

namespace lurcher {
namespace {

using testing::Contains;
using testing::HasSubstr;

Capabilities every_feature() {
  Capabilities all = profile_with("endpoints: 3").capabilities;
  all.ops = every<Op>();
  all.memory_kinds = every<MemoryKind>();
  all.extras = all_extras();
  for (Endpoint& endpoint : all.endpoints) endpoint.max_pinned_bytes = 1024 * kGiB;
  return all;
}

Capabilities small_device() {
  Capabilities small = sim::parse_profile(
                           "nic: {link: 25Gbit/s, max_qps: 64, max_mrs: 100, max_sges: 4, "
                           "max_depth: 256, max_pinned_bytes: 512MiB}\nendpoints: 3",
                           "small")
                           .capabilities;
  small.transports = {Transport::rc};
  small.extras = all_extras();
  return small;
}

class ShippedSpace : public testing::TestWithParam<std::string> {
 protected:
  const Space written = parse_space(find_space(GetParam()));
};

TEST_P(ShippedSpace, DrawsAndMovesAreValidInsideItAndFitTheDevice) {
  for (const Capabilities& device : {every_feature(), small_device()}) {
    const Space space = clip(written, device).space;
    const Sampler sampler(space, device);
    expect_always(100, [&] {
      Random random(any_seed());
      Workload workload = sampler.sample(random);
      for (int step = 0; step < 5; ++step) {
        RC_ASSERT(!find_problem(workload));
        RC_ASSERT(!find_misfit(workload, device));
        RC_ASSERT(!find_excess(workload, written));
        RC_ASSERT(space.contains(workload));
        const std::optional<Workload> next = random_neighbour(
            workload, sampler, [](const Workload&) { return true; }, random);
        RC_ASSERT(next != workload);
        workload = next.value_or(workload);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Each, ShippedSpace,
                         testing::Values("default", "acceptance", "rpc", "storage", "training",
                                         "memory", "incast", "lab", "lab-wide", "isolation", "3fs",
                                         "mooncake-kv", "nccl-sendrecv"));

const std::string kTwoKinds = R"(flow:
  - {name: bulk, count: 1, op: write, size: 64KiB..1MiB, qps: 1..4}
  - name: lookups
    count: 0..2
    direction: b->a
    requests:
      - {op: read, size: 64..512, weight: 1..9}
      - {op: fetch_add, weight: 1}
)";

TEST(Space, EachKindOfFlowKeepsToItsOwnSettingsAndCount) {
  const Capabilities device = every_feature();
  const Space space = clip(parse_space({"s", kTwoKinds}), device).space;
  const Sampler sampler(space, device);
  Random random(1);
  std::set<std::size_t> counts;
  std::set<std::uint32_t> weights;
  for (int i = 0; i < 200; ++i) {
    const Workload drawn = sampler.sample(random);
    const Workload workload = random_neighbour(
                                  drawn, sampler, [](const Workload&) { return true; }, random)
                                  .value();
    counts.insert(workload.flows.size());
    int bulk = 0;
    for (const Flow& flow : workload.flows) {
      bulk += is_mix(flow) ? 0 : 1;
      EXPECT_EQ(flow.from, is_mix(flow) ? "b" : "a");
      EXPECT_EQ(largest_request(flow) <= 512, is_mix(flow));
      if (is_mix(flow)) weights.insert(flow.requests[0].weight.value());
    }
    EXPECT_EQ(bulk, 1);
  }
  EXPECT_THAT(counts, testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(weights, testing::SizeIs(9));
}

TEST(Space, AnOptionalKindThatTheTestbedCannotRunIsLeftOut) {
  const ClippedSpace clipped = clip(parse_space({"s", kTwoKinds}), small_device());
  EXPECT_EQ(clipped.space.kinds.size(), 1U);
  EXPECT_THAT(clipped.losses,
              Contains(testing::AllOf(HasSubstr("lookups: left out"), HasSubstr("no fetch_add"))));
}

TEST(Space, MistakesInKindsAndCyclesNameTheFix) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"flows: 2\nflow: [{qps: 1}]", "give each its own 'count'"},
           {"flow: [{count: 0}]", "the counts come to 0 flows"},
           {"flow: [{qps: 1}, {transport: ud, op: read}]", "no flow of this kind is valid"},
           {"flow: {size: 64, requests: [{op: send, size: 8}]}", "belongs in each of its requests"},
           {"flow: {requests: [{op: send, size: 8, wait: true}]}", "begins a cycle and waits"},
           {"flow: {requests: [{op: fetch_add, size: 8..16}]}", "an atomic works on 8 bytes"},
           {"flow: {victim: true}", "under 'victim:'"},
           {"victim: app.yaml", "--victim"}}) {
    EXPECT_THAT(input_error([&file = text] { parse_space({"s", file}); }), HasSubstr(message));
  }
}

TEST(Space, EveryDrawSurvivesBeingWrittenAndRead) {
  const Capabilities device = every_feature();
  const Space space = clip(parse_space(find_space("default")), device).space;
  const Sampler sampler(space, device);
  expect_always(200, [&] {
    Random random(any_seed());
    const Workload workload = sampler.sample(random);
    const Json canonical = canonical_json(workload);
    RC_ASSERT(canonical_json(workload_from_json(sparse_json(workload))) == canonical);
    RC_ASSERT(canonical_json(parse_workload(workload_yaml(workload))) == canonical);
    RC_ASSERT(canonical_json(workload_from_json(canonical)) == canonical);
  });
}

TEST(Space, TheDefaultHoldsEveryPublishedTrigger) {
  const Space space = clip(parse_space(find_space("default")), every_feature()).space;
  int triggers = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(LURCHER_SOURCE_DIR "/spaces/collie")) {
    EXPECT_TRUE(space.contains(parse_workload(read_input_file(file.path())))) << file.path();
    ++triggers;
  }
  EXPECT_EQ(triggers, 18);
}

TEST(Space, ClippingSaysWhatWasLostAndWhy) {
  const ClippedSpace clipped = clip(parse_space(find_space("default")), small_device());
  EXPECT_EQ(clipped.space.domain("qps").highest(), 64);
  EXPECT_THAT(clipped.losses,
              Contains("qps: 1..64 (the testbed's limit is 64); the space has 1..20000"));
  EXPECT_THAT(clipped.losses, Contains("transport: rc (no uc; no ud); the space has rc, uc, ud"));
}

TEST(Space, OneEndpointTooManySaysHowToGetIt) {
  EXPECT_THAT(input_error([] {
                clip(parse_space({"mine.yaml", "flow: {direction: d->b}"}), small_device());
              }),
              HasSubstr("the testbed has only 3; give it more hosts"));
}

TEST(Space, OneThatTheTestbedCannotRunNamesItsLine) {
  const Space space = parse_space({"mine.yaml", "flow:\n  size: 64\n  qps: 100..200\n"});
  EXPECT_THAT(environment_error([&] { clip(space, small_device()); }),
              HasSubstr("mine.yaml:3: qps: this testbed can run none of 100..200"));
}

TEST(Space, SizesAreSpreadOverTheOctavesAndMeetTheMtusEdges) {
  const Capabilities device = every_feature();
  const Space space = clip(parse_space({"s", "flow: {size: 1..1MiB, mtu: 1024}"}), device).space;
  const Sampler sampler(space, device);
  Random random(1);
  std::map<Bytes, int> seen;
  int small = 0;
  for (int i = 0; i < 4000; ++i) {
    const Bytes size = sampler.sample(random).flows[0].requests[0].size();
    ++seen[size];
    small += size < 1024 ? 1 : 0;
  }
  // Half the octaves, in the three draws of four that are not aimed at an edge.
  EXPECT_NEAR(small, 1500, 150);
  EXPECT_GE(std::min({seen[1023], seen[1024], seen[1025]}), 3);
}

}  // namespace
}  // namespace lurcher
