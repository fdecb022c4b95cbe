#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/formats/yaml.h"
#include "tests/search/property.h"
#include "tests/search/simulated.h"
#include "workload/format/reader.h"

namespace lurcher {
namespace {

using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

// A product is bisected only to about 10%, so its bound may lie that far above the planted one.
MATCHER_P2(HasLowerBound, feature, planted, "") {
  const std::string start = std::string(feature) + " is at least ";
  if (!arg.starts_with(start)) return false;
  const double ratio =
      parse_quantity(arg.substr(start.size()), Unit::bytes) / parse_quantity(planted, Unit::bytes);
  return ratio >= 1 && ratio <= 1.125;
}

sim::Profile collapsing_when(const std::string& conditions) {
  return profile_with("anomalies: [{name: planted, keeps: 40%, when: [" + conditions + "]}]");
}

Results minimised(const sim::Profile& profile, const Workload& workload, std::uint64_t seed = 1) {
  Settings settings = settings_for(400, seed);
  settings.subject = workload;
  return results_of(profile, settings);
}

// The conditions found, once the evidence has been checked against what was planted.
std::vector<std::string> conditions_found(const std::string& planted, const std::string& flows) {
  const sim::Profile profile = collapsing_when(planted);
  const Results results = minimised(profile, parse_workload("flows: [" + flows + "]"));
  const Finding& finding = results.findings.at(0);
  const Workload& neighbour = finding.evidence.healthy_neighbour.value().workload();
  EXPECT_THAT(planted_in(profile, finding.reproducer().workload()), SizeIs(1));
  EXPECT_THAT(planted_in(profile, neighbour), IsEmpty());
  EXPECT_TRUE(finding.evidence.region.contains(finding.reproducer().workload()));
  EXPECT_FALSE(finding.evidence.region.contains(neighbour));
  return conditions_of(finding);
}

const std::string kStorageFlow =
    "{window: 16, qps: 4, requests: [{op: send, size: 64, weight: 7},"
    " {op: write, size: 64k, by: remote, wait: true, signal: false, remote: {kind: huge2m}},"
    " {op: send, size: 16, by: remote}, {op: send, size: 64, weight: 3},"
    " {op: read, size: 64k, by: remote, wait: true}, {op: send, size: 16, by: remote, fence: "
    "true}]}";

TEST(Minimiser, TakesAConversationApartIfTheAnomalyNeedsNone) {
  const Results results = minimised(collapsing_when("{feature: qps, min: 3}"),
                                    parse_workload("flows: [" + kStorageFlow + "]"));
  EXPECT_THAT(conditions_of(results.findings.at(0)), UnorderedElementsAre("qps is at least 3"));
  EXPECT_TRUE(is_plain(results.findings.at(0).reproducer().workload().flows[0]));
}

TEST(Minimiser, StatesTheWindowOrTheTraitThatTheAnomalyNeeds) {
  EXPECT_THAT(conditions_found("{feature: window, min: 6}", kStorageFlow),
              UnorderedElementsAre("window is at least 6"));
  EXPECT_THAT(conditions_found("{feature: fenced, in: [true]}", kStorageFlow),
              testing::Contains("fenced is true"));
  EXPECT_THAT(conditions_found("{feature: both_ends_post, in: [true]}", kStorageFlow),
              UnorderedElementsAre("both_ends_post is true"));
}

TEST(Minimiser, AFindingInOneKindOfFlowClaimsNothingOfAnother) {
  const sim::Profile profile =
      collapsing_when("{feature: qps, min: 8}, {feature: op, in: [write]}");
  const Results results = results_of(profile, {.space = {"kinds", R"(flow:
  - {count: 0..1, op: write, size: 64KiB..1MiB, qps: 1..64}
  - {count: 0..1, op: read, size: 64KiB..1MiB, qps: 1..64, direction: a->b})"},
                                               .budget = {.experiments = 150},
                                               .seed = 1});
  ASSERT_THAT(results.findings, SizeIs(1));
  EXPECT_THAT(conditions_of(results.findings[0]),
              UnorderedElementsAre("qps is at least 8", "op is write"));
}

const std::string kBusyFlow =
    "{qps: 700, threads: 4, batch: 20, send_depth: 900, mtu: 1024, local: {mrs: 50, numa: far},"
    " requests: [{op: write, sges: [64, 9000, 9000]}, {op: send, sges: [300]}]}";
const std::string kFlowBack = "{from: b, to: a, qps: 30, requests: [{op: send, sges: [2048]}]}";

TEST(Minimiser, DropsAllThatIsNotNeededAndBisectsTheRest) {
  EXPECT_THAT(conditions_found("{feature: qps, min: 96}, {feature: batch, min: 8}",
                               kBusyFlow + "," + kFlowBack),
              UnorderedElementsAre("qps is at least 96", "batch is at least 8"));
}

TEST(Minimiser, FindsASharpEdgeToTheByte) {
  for (const char* size : {"65537", "1MiB"}) {
    EXPECT_THAT(conditions_found("{feature: largest_message, min: 65537}",
                                 fmt::format("{{requests: [{{op: write, size: {}}}]}}", size)),
                UnorderedElementsAre("largest_message is at least 65537 B"));
  }
}

TEST(Minimiser, FindsThatASizeMustBeNoPowerOfTwo) {
  EXPECT_THAT(conditions_found(
                  "{feature: power_of_two_size, in: [false]}, {feature: message_size, min: 4097}",
                  "{requests: [{op: send, size: 65537}]}"),
              testing::Contains("power_of_two_size is false"));
}

TEST(Minimiser, ClaimsAMirrorImageOnlyWhereItHolds) {
  EXPECT_THAT(conditions_found(
                  "{feature: source.kind, in: [gpu]}, {feature: data_direction, in: [b->a]}",
                  "{from: b, to: a, local: {kind: gpu}, requests: [{op: write, size: 64KiB}]}"),
              UnorderedElementsAre("source.kind is gpu", "data_direction is b->a"));
}

TEST(Minimiser, FindsBothEndsOfABand) {
  EXPECT_THAT(conditions_found("{feature: batch, min: 12, max: 24}", kBusyFlow),
              UnorderedElementsAre("batch is between 12 and 24"));
}

TEST(Minimiser, FindsThatAPlainSettingIsNeeded) {
  EXPECT_THAT(conditions_found("{feature: qps, min: 64}, {feature: batch, max: 1}, "
                               "{feature: transport, in: [rc]}, {feature: op, in: [write]}",
                               "{qps: 500, requests: [{op: write, sges: [4096]}]}"),
              UnorderedElementsAre("qps is at least 64", "batch is at most 1", "transport is rc",
                                   "op is write"));
}

TEST(Minimiser, KeepsAMixOfSizes) {
  EXPECT_THAT(conditions_found(
                  "{feature: smallest_message, max: 512}, {feature: largest_message, min: 16KiB}",
                  kBusyFlow),
              UnorderedElementsAre("smallest_message is at most 512 B",
                                   "largest_message is at least 16 KiB"));
}

TEST(Minimiser, TheLargestOfThreeRequestsTakesTheOthersAlong) {
  EXPECT_THAT(
      conditions_found(
          "{feature: op, in: [write]}, {feature: op, in: [read]}, {feature: op, in: [send]},"
          "{feature: largest_message, min: 16KiB}",
          "{requests: [{op: write, size: 1MiB}, {op: read, size: 512KiB}, {op: send, size: 64}]}"),
      UnorderedElementsAre("op is write", "op is read", "op is send",
                           "largest_message is at least 16 KiB"));
}

TEST(Minimiser, FindsAMisalignment) {
  EXPECT_THAT(conditions_found("{feature: message_size, not_multiple_of: 64}",
                               "{qps: 8, requests: [{op: write, sges: [70001]}]}"),
              UnorderedElementsAre("message_size is not a multiple of 64 B"));
}

TEST(Minimiser, StatesAProductAndNotItsFactors) {
  EXPECT_THAT(
      conditions_found("{feature: bytes_in_flight, min: 96MiB}",
                       "{qps: 40, send_depth: 300, requests: [{op: write, sges: [65536]}]}"),
      UnorderedElementsAre(HasLowerBound("bytes_in_flight", "96 MiB")));
}

TEST(Minimiser, BisectsAProductWhoseFactorsAreNotRound) {
  for (const int size : {52480, 57344, 60882}) {
    const Results results = minimised(
        collapsing_when("{feature: bytes_in_flight, min: 70MiB}"),
        parse_workload(fmt::format(
            "flows: [{{qps: 40, send_depth: 300, requests: [{{op: write, sges: [{}]}}]}}]", size)));
    const Condition& bound = results.findings.at(0).evidence.region.conditions.at(0);
    EXPECT_NEAR(static_cast<double>(bound.min.value()) / kMiB, 73, 3) << size;
  }
}

TEST(Minimiser, StatesAWorkingSetInSmallPagesHoweverItWasReached) {
  for (const char* flow :
       {"{remote: {mrs: 40000}, requests: [{op: write, size: 1MiB}]}",
        "{local: {mrs: 90, mr_size: 60MiB}, requests: [{op: write, size: 64}]}",
        "{remote: {mrs: 9000, mr_size: 8MiB}, requests: [{op: read, size: 9}]}"}) {
    EXPECT_THAT(
        conditions_found("{feature: local.working_set_4k, min: 1GiB, either_side: true}", flow),
        UnorderedElementsAre(HasLowerBound("working_set_4k on either side", "1 GiB")))
        << flow;
  }
}

TEST(Minimiser, KeepsAFactorsOwnBoundBesideTheProducts) {
  EXPECT_THAT(
      conditions_found("{feature: remote.working_set, min: 1GiB}, {feature: remote.mrs, min: 256}",
                       "{remote: {mrs: 9000, mr_size: 1MiB}, requests: [{op: write, size: 64}]}"),
      UnorderedElementsAre(HasLowerBound("remote.working_set", "1 GiB"),
                           "remote.mrs is at least 256"));
}

std::vector<std::string> first_conditions(const std::string& profile, const std::string& flows) {
  const Workload workload = parse_workload("flows: [" + flows + "]");
  return conditions_of(minimised(profile_with(profile), workload).findings.at(0));
}

const std::string kFiveQps = "{qps: 5, send_depth: 4096, requests: [{op: write, size: 4096}]}";

TEST(Minimiser, GivesAFactorNoBoundThatOneOfItsOwnRunsRefutes) {
  EXPECT_THAT(first_conditions(R"(anomalies:
    - {name: early, keeps: 40%, when: [{feature: bytes_in_flight, min: 22MiB}, {feature: qps, min: 2}]}
    - {name: late, keeps: 40%, when: [{feature: bytes_in_flight, min: 56MiB}, {feature: qps, max: 1}]})",
                               kFiveQps),
              UnorderedElementsAre(HasLowerBound("bytes_in_flight", "22 MiB")));
}

TEST(Minimiser, GivesAFactorNoBoundWhereTheCollapseIsOnlyMilder) {
  EXPECT_THAT(first_conditions(R"(anomalies:
    - {name: deep, keeps: 40%, when: [{feature: bytes_in_flight, min: 22MiB}, {feature: send_depth, min: 3}]}
    - {name: mild, keeps: 85%, when: [{feature: bytes_in_flight, min: 22MiB}, {feature: send_depth, max: 2}]})",
                               kFiveQps),
              UnorderedElementsAre(HasLowerBound("bytes_in_flight", "22 MiB")));
}

TEST(Minimiser, DropsASenderThatOnlyAddsToTheDataInFlight) {
  EXPECT_THAT(first_conditions(R"(endpoints: 3
anomalies: [{name: planted, keeps: 40%, when: [{feature: bytes_in_flight, min: 1MiB}]}])",
                               "{requests: [{op: write, size: 4096}]}, "
                               "{from: c, to: b, requests: [{op: write, size: 4096}]}"),
              UnorderedElementsAre(HasLowerBound("bytes_in_flight", "1 MiB")));
}

TEST(Minimiser, IsNotMisledByACompanionThatFillsTheRoomOfACollapse) {
  const sim::Profile profile = profile_with(R"(anomalies: [{name: planted, keeps: 62%, when: [
      {feature: loopback_beside_inbound, in: [true]}, {feature: qps, min: 64}]}])");
  const Results results = minimised(profile, parse_workload(R"(flows: [
      {from: b, to: b, send_depth: 2, requests: [{op: write, size: 100}]},
      {qps: 300, requests: [{op: write, size: 9000}]}])"));
  EXPECT_THAT(conditions_of(results.findings.at(0)),
              UnorderedElementsAre("loopback_beside_inbound is true", "qps is at least 64"));
}

TEST(Minimiser, SaysWhyASecondFlowIsNeeded) {
  EXPECT_THAT(
      conditions_found("{feature: bidirectional, in: [true]}, {feature: total_qps, min: 129}",
                       kBusyFlow + "," + kFlowBack),
      UnorderedElementsAre("bidirectional is true", HasLowerBound("total_qps", "129")));
}

TEST(Minimiser, FoldsTheTwoSidesWhereBothHold) {
  EXPECT_THAT(conditions_found("{feature: local.mrs, min: 32, either_side: true}", kBusyFlow),
              UnorderedElementsAre("mrs on either side is at least 32"));
}

TEST(Minimiser, SeparatesTwoAnomaliesHitAtOnce) {
  const sim::Profile profile = profile_with(R"(anomalies:
    - {name: many QPs, keeps: 50%, when: [{feature: qps, min: 256}]}
    - {name: deep queue, keeps: 60%, when: [{feature: send_depth, min: 512}]})");
  const Results results = minimised(profile, parse_workload("flows: [" + kBusyFlow + "]"));
  ASSERT_THAT(results.findings, testing::Not(IsEmpty()));
  for (const Finding& finding : results.findings) {
    EXPECT_THAT(planted_in(profile, finding.reproducer().workload()), SizeIs(1));
    EXPECT_THAT(conditions_of(finding), SizeIs(1));
  }
}

TEST(Minimiser, AHealthyWorkloadGivesNoFinding) {
  const Results results = minimised(profile_with(""), parse_workload("flows: [" + kBusyFlow + "]"));
  EXPECT_THAT(results.findings, IsEmpty());
  EXPECT_THAT(results.notes, testing::Contains(testing::HasSubstr("nothing to minimise")));
}

TEST(Minimiser, EveryBoundBracketsThePlantedOne) {
  expect_always(25, [] {
    const auto qps = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Level>(20, 700));
    const auto batch = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Level>(20, 120));
    const sim::Profile profile = collapsing_when(
        fmt::format("{{feature: qps, min: {}}}, {{feature: batch, max: {}}}", qps, batch));
    const Results results =
        minimised(profile, parse_workload("flows: [" + kBusyFlow + "]"), any_seed());
    const std::vector<Condition>& found = results.findings.at(0).evidence.region.conditions;
    RC_ASSERT(found.size() == 2U);
    for (const Condition& condition : found) {
      if (condition.feature->name == "qps") {
        RC_ASSERT(condition.healthy_below.value() < qps && qps <= condition.min.value());
      } else {
        RC_ASSERT(condition.max.value() <= batch && batch < condition.healthy_above.value());
      }
    }
  });
}

Region region_of(const std::string& conditions) {
  return read_region(parse_yaml("when: [" + conditions + "]", "region").require("when"));
}

TEST(Regions, AreWidenedOrMovedToHoldAWorkload) {
  const Region region =
      region_of("{feature: qps, min: 64}, {feature: batch, min: 8}, {feature: op, in: [send]}");
  const Workload workload =
      parse_workload("flows: [{qps: 48, batch: 32, requests: [{op: read, size: 64}]}]");
  EXPECT_EQ(
      widened(region, workload),
      region_of(
          "{feature: qps, min: 48}, {feature: batch, min: 8}, {feature: op, in: [send, read]}"));
  EXPECT_EQ(
      moved_to(region, workload),
      region_of(
          "{feature: qps, min: 48}, {feature: batch, min: 32}, {feature: op, in: [send, read]}"));
}

}  // namespace
}  // namespace lurcher
