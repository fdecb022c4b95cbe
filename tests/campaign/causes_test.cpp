#include <gmock/gmock.h>

#include "tests/campaign/score.h"
#include "workload/format/reader.h"

// Campaigns on NICs whose limits are slopes that overlap.
namespace lurcher {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

std::vector<std::string_view> causes_named(const Results& results) {
  std::vector<std::string_view> names;
  names.reserve(results.findings.size());
  for (const Finding& finding : results.findings) names.push_back(cause_name(finding.limit));
  return names;
}

const Finding& finding_for(const Results& results, std::string_view limit) {
  return results.findings.at(static_cast<std::size_t>(
      std::ranges::find(results.findings, find_limit(limit), &Finding::limit) -
      results.findings.begin()));
}

const std::string kTwoLimits = R"(costs:
  - {name: mr_cache, at: both, ns: 100, cache: {of: local.mrs, entries: 2000}, counter: misses}
  - {name: socket_link, ns: 160, per: kib, only: [{feature: sink.numa, in: [far]}, {feature: sink.kind, in: [host, huge2m]}]}
)";

TEST(Causes, TheSurveyNamesEachLimitWithItsKneeFloorAndCounter) {
  const sim::Profile profile = profile_with(kTwoLimits);
  const Results results = results_of(profile, settings_for(400, 1));
  ASSERT_THAT(causes_named(results), UnorderedElementsAre("mr_cache", "socket_link"));
  const Finding& mrs = finding_for(results, "mr_cache");
  EXPECT_NEAR(static_cast<double>(mrs.curve.value().knee.value()), 2200, 500);
  EXPECT_LT(mrs.worst().attained(), 0.15);
  EXPECT_THAT(sim::causes_of(profile, mrs.evidence.healthy_neighbour.value().workload()),
              IsEmpty());
  EXPECT_EQ(mrs.counters.at(0).name, "misses");
  EXPECT_EQ(results.coverage.value().survey.at("qp_cache"), "absent");

  const CheckScore checked = score_check(profile, results, 300);
  // About 180 draws are slow, so the share moves by 3% whenever a new setting changes the draws.
  EXPECT_GT(checked.slow_flagged, 0.8);
  EXPECT_LT(checked.healthy_flagged, 0.08);
}

TEST(Causes, MinimizeNamesBothCausesOfAWorkloadAndCuresIt) {
  Settings settings = settings_for(400, 1);
  settings.subject = parse_workload(
      "flows: [{qps: 16, threads: 16, batch: 8, remote: {mrs: 90000, numa: far}, requests: [{op: "
      "write, size: 512}]}]");
  const sim::Profile profile = profile_with(kTwoLimits + R"(
  - {name: qp_cache, at: both, ns: 100, cache: {of: qps, entries: 300}})");
  const Results results = results_of(profile, settings);
  ASSERT_THAT(causes_named(results), UnorderedElementsAre("mr_cache", "socket_link"));
  const Remedy& cure = results.findings[0].diagnosis.remedies.at(0);
  EXPECT_TRUE(cure.cured);
  EXPECT_EQ(
      std::ranges::count(results.findings[0].diagnosis.remedies, cure.workload, &Remedy::workload),
      1);
  EXPECT_THAT(sim::causes_of(profile, cure.workload), IsEmpty());
  EXPECT_EQ(cure.workload.flows[0].requests, settings.subject->flows[0].requests);
}

TEST(Causes, CheckKnowsWhichNodeIsFarAndAdvisesOnlyWhatIsFaster) {
  const sim::Profile profile = profile_with(kTwoLimits);
  const Results results = results_of(profile, settings_for(250, 1));
  const std::optional<Model> model =
      Model(profile.capabilities, results.baseline.value(), results.limits);
  const auto check_on = [&](const std::string& node) {
    return check_workload(parse_workload("flows: [{qps: 4, remote: {numa: " + node +
                                         "}, requests: [{op: write, size: 64KiB}]}]"),
                          as_known(results), model);
  };
  EXPECT_THAT(check_on("0").inside, IsEmpty());
  const WorkloadCheck far = check_on("1");
  ASSERT_THAT(far.inside, SizeIs(1));
  EXPECT_EQ(far.inside[0].limit, find_limit("socket_link"));
  EXPECT_NEAR(far.predicted.value().gbps(), 51, 4);
  EXPECT_EQ(far.advice.at(0).change.setting, "remote.numa");
  for (const Advice& advice : far.advice) EXPECT_GT(advice.goodput.value().gbps(), 56);

  const auto check_of = [&](const std::string& flows) {
    return check_workload(parse_workload("flows: " + flows), as_known(results), model);
  };
  const WorkloadCheck conversation = check_of(
      "{window: 8, remote: {numa: far}, requests: [{op: write, size: 64, by: remote},"
      " {op: write_imm, size: 512KiB, wait: true}]}");
  ASSERT_THAT(conversation.advice, testing::Not(IsEmpty()));
  for (const Advice& advice : conversation.advice)
    EXPECT_EQ(advice.change.workload.flows[0].requests[0].size(), 64U) << advice.change.setting;
  EXPECT_FALSE(
      check_of("{pattern: ring, endpoints: 3, requests: {op: write, size: 1MiB}}").predicted);
}

TEST(Causes, ADefectBeneathTheLimitsIsFoundOnceAndKnownOnesAreExcusedByCause) {
  const sim::Profile profile = profile_with(kTwoLimits + R"(
  - {name: defect, ns: 200, per: packet, when: [{feature: transport, in: [uc]}, {feature: mtu, max: 512}]})");
  const Results results = results_of(profile, settings_for(600, 1));
  EXPECT_THAT(causes_named(results),
              UnorderedElementsAre("mr_cache", "socket_link", "unexplained"));
  EXPECT_THAT(score_causes(profile, results).missed, IsEmpty());

  Settings again = settings_for(500, 2);
  again.known = as_known(results);
  EXPECT_THAT(causes_named(results_of(profile, again)), IsEmpty());
}

TEST(Causes, ARequestThatOnlyLeavesAKnownRegionIsNoNewCause) {
  const sim::Profile profile = profile_with(R"(costs:
  - {name: defect, ns: 150, per: kib, when: [{feature: op, in: [read]}], only: [{feature: op, in: [write_imm]}]})");
  Settings settings = settings_for(400, 1);
  settings.subject =
      parse_workload("flows: {requests: [{op: write_imm, size: 1MiB}, {op: read, size: 512KiB}]}");
  settings.known = as_known(results_of(profile, settings));
  ASSERT_THAT(settings.known, SizeIs(1));
  settings.subject->flows[0].requests.push_back({Op::send, {1}});
  settings.known[0].regions = {Region{{{.feature = &feature("op"), .in = {level_of(Op::write_imm)}},
                                       {.feature = &feature("op"), .in = {level_of(Op::read)}},
                                       {.feature = &feature("smallest_message"), .min = 4096}}}};
  EXPECT_THAT(causes_named(results_of(profile, settings)), IsEmpty());
}

TEST(Causes, ASweepThatMeetsAKnownFindingIsNoNewLimit) {
  const sim::Profile profile = profile_with(
      "anomalies: [{name: cliff, keeps: 40%, when: [{feature: qps, min: 500}, {feature: batch, "
      "max: 1}]}]");
  Settings settings = settings_for(400, 1);
  settings.known = as_known(results_of(profile, settings));
  ASSERT_THAT(settings.known, SizeIs(1));
  settings.seed = 2;
  EXPECT_THAT(causes_named(results_of(profile, settings)), IsEmpty());
}

TEST(Causes, EachDecisionIsInTheJournal) {
  const ScratchFolder folder;
  Journal journal = Journal::create(folder / "c", settings_for(150, 1));
  run_on(profile_with(kTwoLimits), journal);
  EXPECT_THAT(journal.decisions(),
              Contains(testing::Field(&Decision::text, HasSubstr("mr_cache: present"))));
  EXPECT_TRUE(journal.results().coverage.value().has_barely_looked());
}

TEST(Causes, SLOW_BothShippedNicsGiveEveryCauseOnceAndByName) {
  for (const char* name : {"sloped-400g", "sloped-100g"}) {
    const sim::Profile profile = sim::find_profile(name);
    const CauseScore score = score_causes(profile, results_of(profile, settings_for(2000, 1)));
    EXPECT_LE(score.missed.size(), 1) << name;
    EXPECT_LE(score.findings, score.found.size() + 2) << name;
    EXPECT_LE(score.misnamed.size(), 1) << name;
    EXPECT_EQ(score.false_findings, 0) << name;
  }
}

}  // namespace
}  // namespace lurcher
