#include "workload/regions/region.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/formats/yaml.h"
#include "workload/format/reader.h"
#include "workload/regions/escape.h"

namespace lurcher {
namespace {

using testing::ElementsAre;

Workload flows_of(const std::string& flows) { return parse_workload("flows: [" + flows + "]"); }

Region region_of(const std::string& conditions) {
  return read_region(parse_yaml(conditions, "region"));
}

Level value_of(std::string_view name, const Workload& workload) {
  return feature(name).value(workload, workload.flows[0]);
}

std::vector<std::string> ways_out(const std::string& conditions, const std::string& flows) {
  const Region region = region_of(conditions);
  std::vector<std::string> ways;
  const auto is_clear = [&](const Workload& changed) {
    return !region.contains(changed, Edge::outer);
  };
  for (const Escape& escape : find_escapes(flows_of(flows), is_clear)) {
    EXPECT_TRUE(is_clear(escape.workload));
    ways.push_back(escape.setting + " " + escape.to + (escape.flows.size() > 1 ? " in all" : ""));
  }
  return ways;
}

TEST(Features, BytesInFlightAddUpTowardsOnePort) {
  const Workload incast = flows_of(
      "{qps: 2, send_depth: 4, requests: {op: write, size: 16k}},"
      "{from: b, to: c, send_depth: 100, outstanding_reads: 2, requests: {op: read, size: 4k}},"
      "{from: b, to: b, requests: {op: write, size: 1M}}");
  EXPECT_EQ(value_of("bytes_in_flight", incast), (2 * 4 * 16 + 2 * 4) * 1024);
  EXPECT_EQ(value_of("fan_in", incast), 2);
  EXPECT_EQ(value_of("loopback_beside_inbound", incast), 1);
  EXPECT_EQ(value_of("bidirectional", incast), 0);
}

TEST(Features, AReadBesideAWriteIsBidirectional) {
  EXPECT_EQ(value_of("bidirectional",
                     flows_of("{requests: [{op: write, size: 1}, {op: read, size: 1}]}")),
            1);
}

TEST(Region, OneFlowMustMeetAllOfItsConditions) {
  const Region region = region_of("[{feature: transport, in: ud}, {feature: batch, min: 64}]");
  const std::string sends = "requests: {op: send, size: 64}}";
  EXPECT_TRUE(region.contains(flows_of("{" + sends + ", {transport: ud, batch: 64, " + sends)));
  EXPECT_FALSE(region.contains(flows_of("{batch: 64, " + sends + ", {transport: ud, " + sends)));
}

TEST(Region, TheOuterEdgeTakesInWhatWasNotTried) {
  const Region region = region_of("[{feature: qps, min: 64, healthy_below: 48}]");
  const auto with = [](const char* qps) {
    return flows_of(std::string("{requests: {op: send, size: 64}, qps: ") + qps + "}");
  };
  EXPECT_FALSE(region.contains(with("49")));
  EXPECT_TRUE(region.contains(with("49"), Edge::outer));
  EXPECT_FALSE(region.contains(with("48"), Edge::outer));
  EXPECT_EQ(read_region(document_from_json(region_json(region, 1), "region")), region);
}

TEST(Escape, GivesTheLeastChangeOfEachSettingSmallestFirst) {
  EXPECT_THAT(
      ways_out("[{feature: transport, in: ud}, {feature: batch, min: 64, healthy_below: 48},"
               " {feature: recv_depth, min: 256}]",
               "{transport: ud, batch: 64, recv_depth: 1024, requests: {op: send, size: 64}}"),
      ElementsAre("batch 48", "recv_depth 255", "transport rc"));
}

TEST(Escape, ReachesADerivedFeatureThroughItsSettings) {
  EXPECT_THAT(ways_out("[{feature: bytes_in_flight, min: 257k}]",
                       "{send_depth: 24, requests: {op: write, size: 16k}}"),
              testing::IsSupersetOf({"send_depth 16", "size 10965 B"}));
}

TEST(Escape, FindsTheNearestAlignedSize) {
  EXPECT_THAT(ways_out("[{feature: message_size, not_multiple_of: 64}]",
                       "{requests: {op: send, size: 65537}}"),
              ElementsAre("size 64 KiB"));
}

TEST(Escape, ChangesEveryFlowWhereOneIsNotEnough) {
  EXPECT_THAT(
      ways_out(
          "[{feature: qps, min: 8}]",
          "{qps: 9, requests: {op: send, size: 64}}, {qps: 12, requests: {op: send, size: 64}}"),
      ElementsAre("qps 7 in all"));
}

TEST(Region, TwoAreApartIfOneEndsBeforeTheOtherBegins) {
  const auto apart = [](const char* one, const char* other) {
    EXPECT_EQ(are_apart(region_of(one), region_of(other)),
              are_apart(region_of(other), region_of(one)));
    return are_apart(region_of(one), region_of(other));
  };
  EXPECT_TRUE(apart("[{feature: qps, min: 4, max: 8}]", "[{feature: qps, min: 16}]"));
  EXPECT_TRUE(
      apart("[{feature: largest_message, max: 2048}]", "[{feature: smallest_message, min: 4096}]"));
  EXPECT_FALSE(
      apart("[{feature: smallest_message, max: 2048}]", "[{feature: largest_message, min: 4096}]"));
  EXPECT_FALSE(apart("[{feature: qps, min: 4}]", "[{feature: qps, min: 16}]"));
  EXPECT_FALSE(apart("[{feature: qps, max: 8, healthy_above: 32}]", "[{feature: qps, min: 16}]"));
}

TEST(Escape, NamesTheOpcodesThatAFlowHas) {
  const Workload mixed =
      parse_workload("flows: {requests: [{op: write_imm, size: 8}, {op: read, size: 8}]}");
  const auto only_sends = [](const Workload& changed) {
    return changed.flows[0].requests[0].op == Op::send;
  };
  EXPECT_EQ(find_escapes(mixed, only_sends).at(0).from, "write_imm and read");
}

TEST(Escape, FindsNothingWhereEverythingHolds) {
  EXPECT_THAT(ways_out("[]", "{requests: {op: send, size: 64}}"), testing::IsEmpty());
}

}  // namespace
}  // namespace lurcher
