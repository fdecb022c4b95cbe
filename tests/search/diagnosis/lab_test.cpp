#include "testbed/lab/lab.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "search/campaign/recorder.h"
#include "search/diagnosis/diagnostician.h"
#include "search/diagnosis/paths.h"
#include "tests/search/judge/made_up.h"

// Diagnosis on real traffic.
namespace lurcher {
namespace {

std::unique_ptr<Testbed> boot(LabPreset preset) {
  return open_lab({preset, LURCHER_PROGRAM}, [](std::string_view) {});
}

Diagnosis diagnose_incast(Testbed& lab) {
  Workload incast{{writes(16 * kKiB, "a", "b"), writes(16 * kKiB, "c", "b")}};
  for (Flow& flow : incast.flows) flow.send_depth = 14;
  const Judge judge(lab.capabilities(), {}, {});
  PlainRunner runner(lab, {});
  const Experiment experiment = runner.run(incast, Purpose::search, {});
  const Trial reproducer{experiment, judge.judge(incast, experiment.measurement)};
  Diagnosis diagnosis;
  if (reproducer.shows(Symptom::throughput_collapse)) {
    diagnose(
        runner, judge, reproducer, std::nullopt, [] { return true; }, diagnosis);
  }
  return diagnosis;
}

TEST(DiagnosisInTheLab, AnIncastIsAtTheLastHopAndTheHostsPathsAreClear) {
  const auto lab = boot(LabPreset::plain);
  // The guest's CPUs are emulated, so a busy machine can spoil a run.
  Diagnosis diagnosis;
  const auto is_cured = [&] { return std::ranges::any_of(diagnosis.remedies, &Remedy::cured); };
  for (int attempt = 0; attempt < 4 && !is_cured(); ++attempt) diagnosis = diagnose_incast(*lab);
  SCOPED_TRACE(json_line(diagnosis_json(diagnosis)));
  EXPECT_EQ(diagnosis.location, Location::last_hop);
  EXPECT_TRUE(is_cured());
  EXPECT_EQ(std::ranges::count(diagnosis.remedies, RemedyKind::receiver_window, &Remedy::kind), 1);

  const PathSurvey survey = survey_paths(*lab, {.seconds = Seconds(0.05)});
  SCOPED_TRACE(json_line(survey_json(survey)));
  EXPECT_EQ(survey.paths.size(), 3U * (2 + 2));
  EXPECT_TRUE(survey.suspects.empty());
  for (const PathResult& path : survey.paths) {
    // Loopback passes no shaped port.
    const double mbps = path.measured.value_or(PathFigures{}).bandwidth.gbps() * 1000;
    EXPECT_GT(mbps, path.kind == PathResult::Kind::nic ? 20 : 60) << path.name();
  }
}

TEST(DiagnosisInTheLab, ANarrowTrunkIsInTheFabric) {
  const auto lab = boot(LabPreset::two_switch);
  const Diagnosis diagnosis = diagnose_incast(*lab);
  EXPECT_EQ(diagnosis.location, Location::fabric) << json_line(diagnosis_json(diagnosis));
}

}  // namespace
}  // namespace lurcher
