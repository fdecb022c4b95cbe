#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "campaign/recorder.h"
#include "diagnosis/diagnostician.h"
#include "diagnosis/paths/paths.h"
#include "tests/search/judge/made_up.h"
#include "tests/testbed/lab/booted_lab.h"

// Diagnosis on real traffic.
namespace lurcher {
namespace {

// The guest's CPUs are emulated, so a busy machine spoils its runs. Nothing if, each time, one
// sender alone fell short of the path's rate.
std::optional<Diagnosis> diagnose_incast(Testbed& lab, BitRate path) {
  Workload control{{writes(16 * kKiB, "a", "b")}};
  control.flows[0].send_depth = 8;
  Workload incast{{writes(16 * kKiB, "a", "b"), writes(16 * kKiB, "c", "b")}};
  for (Flow& flow : incast.flows) flow.send_depth = 14;
  const Judge judge(lab.capabilities(), {}, {});
  PlainRunner runner(lab, {});
  const auto is_calm = [&] {
    const Measurement run = runner.run(control, Purpose::control, {}).measurement;
    return run.flows.at(0).goodput > path * 0.9;
  };
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (!is_calm()) continue;
    const Experiment experiment = runner.run(incast, Purpose::search, {});
    const Trial reproducer{experiment, judge.judge(incast, experiment.measurement)};
    EXPECT_TRUE(reproducer.shows(Symptom::throughput_collapse));
    if (!reproducer.shows(Symptom::throughput_collapse)) break;
    Diagnosis diagnosis;
    bool stayed_calm = true;
    const auto check = [&] { return stayed_calm = stayed_calm && is_calm(); };
    diagnose(runner, judge, reproducer, std::nullopt, check, diagnosis);
    if (check()) return diagnosis;
  }
  return std::nullopt;
}

constexpr const char* kTooBusy = "this machine is too busy for the lab to reach its links' rates";

TEST_F(Lab, SLOW_AnIncastIsAtTheLastHopAndTheHostsPathsAreClear) {
  const PathSurvey survey = survey_paths(*lab, {.seconds = Seconds(0.05)});
  SCOPED_TRACE(json_line(survey_json(survey)));
  EXPECT_EQ(survey.paths.size(), 3U * (2 + 2));
  EXPECT_TRUE(survey.suspects.empty());
  for (const PathResult& path : survey.paths) {
    // A tenth of what an idle machine reaches.
    const double mbps = path.measured.value_or(PathFigures{}).bandwidth.gbps() * 1000;
    EXPECT_GT(mbps, path.kind == PathResult::Kind::nic ? 4 : 30) << path.name();
  }

  const std::optional<Diagnosis> diagnosis = diagnose_incast(*lab, gbps(0.04));
  if (!diagnosis) GTEST_SKIP() << kTooBusy;
  SCOPED_TRACE(json_line(diagnosis_json(*diagnosis)));
  EXPECT_EQ(diagnosis->location, Location::last_hop);
  EXPECT_TRUE(std::ranges::any_of(diagnosis->remedies, &Remedy::cured));
  EXPECT_EQ(std::ranges::count(diagnosis->remedies, RemedyKind::receiver_window, &Remedy::kind), 1);
}

TEST_F(SLOW_TwoSwitchLab, ANarrowTrunkIsInTheFabric) {
  const std::optional<Diagnosis> diagnosis = diagnose_incast(*lab, gbps(0.02));
  if (!diagnosis) GTEST_SKIP() << kTooBusy;
  EXPECT_EQ(diagnosis->location, Location::fabric) << json_line(diagnosis_json(*diagnosis));
}

}  // namespace
}  // namespace lurcher
