#include "reports/saved.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "reports/fleet/merge.h"
#include "reports/folder.h"
#include "reports/model/replay_report.h"
#include "tests/reports/campaigns.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/throws.h"

namespace lurcher {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Replay replayed(const std::vector<SavedFinding>& findings, const sim::Profile& profile,
                HostFailures host_failures = HostFailures::skip) {
  return replay(*sim::open_simulator(profile), findings, host_failures, [](const Replayed&) {});
}

class SavedFindings : public testing::Test {
 protected:
  Change change_on(const sim::Profile& profile) {
    return replayed(findings, profile).findings.at(0).change;
  }

  ScratchFolder folder;
  std::string first = campaign_in(folder / "first", on_hosts(nic_with(many_qps()), "n1", "n2"));
  std::vector<SavedFinding> findings = load_saved(first).findings;
};

TEST_F(SavedFindings, ReplayAsFixedSameOrWorse) {
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(change_on(nic_with("")), Change::fixed);
  EXPECT_EQ(change_on(nic_with(many_qps())), Change::same);
  EXPECT_EQ(change_on(nic_with(many_qps("keeps: 65%"))), Change::same);
  EXPECT_EQ(change_on(nic_with(many_qps("keeps: 20%"))), Change::worse);
  EXPECT_EQ(change_on(nic_with(many_qps("keeps: 50%, pause: 5%"))), Change::worse);
}

TEST_F(SavedFindings, AreNotFixedByATestbedThatCannotRunThem) {
  sim::Profile small = nic_with("");
  small.capabilities.endpoints[1].max_qps = 8;
  const Replayed answer = replayed(findings, small).findings.at(0);
  EXPECT_EQ(answer.change, Change::unknown);
  EXPECT_THAT(answer.reason, HasSubstr("unsupported"));
}

TEST_F(SavedFindings, ThatTookAHostDownRunOnlyWhenAskedFor) {
  findings[0].known.symptoms = {Symptom::host_failure};
  const Replayed skipped = replayed(findings, nic_with("")).findings.at(0);
  EXPECT_EQ(std::pair(skipped.change, skipped.runs), std::pair(Change::skipped, std::size_t{0}));
  EXPECT_EQ(replayed(findings, nic_with(""), HostFailures::include).findings.at(0).change,
            Change::fixed);
}

TEST_F(SavedFindings, ReplayOnOtherNamesBesideWhatChanged) {
  sim::Profile upgraded = on_hosts(nic_with(many_qps()), "n1", "n2");
  upgraded.capabilities.endpoints[0].name = "left";
  upgraded.capabilities.endpoints[1].name = "right";
  upgraded.capabilities.endpoints[1].environment["firmware"] = "232.1";
  const Replay result = replayed(findings, upgraded);
  EXPECT_EQ(result.findings.at(0).change, Change::same);
  EXPECT_THAT(changes_since(result),
              ElementsAre(FactChange{"right", "firmware", "231.0.154.0", "232.1"}));
}

TEST_F(SavedFindings, ReadTheSameFromAJournalAReportAndABundle) {
  write_reports(load_report(Journal::open_to_read(first)), folder / "copy");
  const KnownFinding& known = findings.at(0).known;
  for (const std::string& path :
       {folder / "copy", folder / "copy/report.json", folder / "copy/findings/" + known.id})
    EXPECT_EQ(known_json(load_saved(path).findings.at(0).known), known_json(known)) << path;

  replace_file(folder / "newer.json", R"({"format": 2, "fidelity": "hardware"})");
  EXPECT_THAT(input_error([&] { load_saved(folder / "newer.json"); }),
              HasSubstr("upgrade Lurcher"));
  replace_file(folder / "cut.json", text_in(folder / "copy/report.json").substr(0, 500));
  EXPECT_THAT(input_error([&] { load_saved(folder / "cut.json"); }),
              HasSubstr("cut off after 500 bytes"));
}

TEST_F(SavedFindings, AreSkippedByACampaignAndHideNothingNew) {
  Settings settings = small_settings(2);
  settings.known = load_known({first}, settings.testbed);
  const std::string second =
      campaign_in(folder / "second", nic_with(many_qps() + "," + kUdBatches), settings);
  const Report report = load_report(Journal::open_to_read(second));
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].finding.symptom(), Symptom::pause_flood);
  for (const ExperimentRow& row : report.experiments.at(0))
    EXPECT_FALSE(row.purpose == Purpose::search &&
                 settings.known[0].holds_for(row.workload, Edge::measured));
  EXPECT_EQ(load_known({second}, settings.testbed).size(), 2U) << "what it was given is handed on";
}

TEST(KnownFindings, ASlowLinkExcusesOnlyItsOwnTestbed) {
  const ScratchFolder folder;
  const std::string slow =
      campaign_in(folder / "slow", nic_with("{name: all, when: [], keeps: 13%}"));
  EXPECT_EQ(load_known({slow}, "sim:test").size(), 1U);
  EXPECT_THAT(load_known({slow}, "sim:other"), IsEmpty());
}

class MergedFleet : public testing::Test {
 protected:
  // Every pair has one anomaly, and those with n3 have a second.
  static sim::Profile pair_of(const std::string& one, const std::string& other) {
    const bool has_n3 = one == "n3" || other == "n3";
    return on_hosts(nic_with(many_qps() + (has_n3 ? std::string(",") + kUdBatches : "")), one,
                    other);
  }

  void add_campaign(const sim::Profile& profile) {
    folders.push_back(campaign_in(folder / std::to_string(folders.size()), profile,
                                  small_settings(folders.size())));
  }

  ScratchFolder folder;
  std::vector<std::string> folders;
};

TEST_F(MergedFleet, MergesDuplicatesAndTellsOneHostFromAll) {
  for (const auto& [one, other] : {std::pair("n1", "n2"), {"n3", "n4"}, {"n5", "n6"}})
    add_campaign(pair_of(one, other));
  const Report searched = merge_folders(folders);
  write_reports(searched, folder / "merged");
  Json json = json_in(folder / "merged/report.json");
  EXPECT_EQ(json["experiments"], 750);
  ASSERT_EQ(json["findings"].size(), 2U);
  EXPECT_EQ(json["findings"][0]["spread"]["reach"], "one_pair");
  EXPECT_EQ(json["findings"][1]["spread"]["reach"], "all_hosts");
  EXPECT_EQ(json["findings"][1]["spread"]["runs_showing"], 3);

  // A replay on another pair clears n4.
  write_replay(replayed(load_saved(folder / "merged").findings, pair_of("n4", "n5")), "sim:test",
               folders.emplace_back(folder / "replay"));
  write_reports(merge_folders(folders), folder / "merged");
  json = json_in(folder / "merged/report.json");
  EXPECT_EQ(json["findings"][0]["spread"]["reach"], "one_host");
  EXPECT_EQ(json["hosts"][0]["host"], "n3");
  EXPECT_EQ(json["hosts"][0]["outlier"], true);
  EXPECT_EQ(json["hosts"][1]["outlier"], false);
}

TEST_F(MergedFleet, ALooseMatchDoesNotTakeThePlaceOfACloseOne) {
  add_campaign(nic_with(many_qps()));
  add_campaign(
      nic_with("{name: many, when: [{feature: qps, min: 48}], keeps: 50%}, "
               "{name: long, when: [{feature: batch, min: 16}], keeps: 30%}"));
  {
    Journal journal = Journal::open_to_write(folders[1]);
    Results results = journal.results();
    ASSERT_EQ(results.findings.size(), 2U);
    std::ranges::sort(results.findings, {}, [](const Finding& finding) {
      return finding.evidence.region.conditions.at(0).feature->name;
    });
    std::vector<Condition>& loose = results.findings[0].evidence.region.conditions;
    loose.push_back(results.findings[1].evidence.region.conditions.at(0));
    journal.save(results);
  }
  std::vector<std::size_t> condition_counts;
  for (const ReportedFinding& reported : merge_folders(folders).findings)
    condition_counts.push_back(reported.finding.evidence.region.conditions.size());
  EXPECT_THAT(condition_counts, testing::UnorderedElementsAre(1, 2));
}

TEST_F(MergedFleet, KeepsBothOfTwoBandsThatDoNotOverlap) {
  add_campaign(nic_with("{name: few, when: [{feature: qps, min: 4, max: 12}], keeps: 30%}"));
  add_campaign(nic_with("{name: more, when: [{feature: qps, min: 16, max: 32}], keeps: 30%}"));
  EXPECT_EQ(merge_folders(folders).findings.size(), 2U);
}

TEST_F(MergedFleet, ShowsSlowHostsAndOddFirmware) {
  add_campaign(on_hosts(nic_with(""), "n1", "n2"));
  add_campaign(on_hosts(nic_with("{name: slow, when: [], keeps: 85%}"), "n2", "n3"));
  sim::Profile odd = on_hosts(nic_with(""), "n4", "n5");
  odd.capabilities.endpoints[1].environment["firmware"] = "old";
  add_campaign(odd);
  std::map<std::string, std::vector<std::string>> outliers;
  for (const HostRow& host : merge_folders(folders).fleet.value_or(Fleet{}).hosts) {
    if (!host.outlier_reasons.empty()) outliers[host.name] = host.outlier_reasons;
  }
  EXPECT_THAT(outliers,
              ElementsAre(testing::Pair("n3", ElementsAre(HasSubstr("of the median rate"))),
                          testing::Pair(
                              "n5", ElementsAre("firmware is old, where most have 231.0.154.0"))));
}

TEST_F(MergedFleet, RedactingChangesNoConclusion) {
  add_campaign(nic_with(many_qps()));
  add_campaign(nic_with(many_qps()));
  Redactor redactor;
  const Fleet plain = merge_folders(folders).fleet.value_or(Fleet{});
  const Fleet redacted = merge_folders(folders, &redactor).fleet.value_or(Fleet{});
  EXPECT_EQ(redacted.hosts.size(), plain.hosts.size());
  EXPECT_EQ(redacted.spreads.at(0).reach, plain.spreads.at(0).reach);
}

TEST_F(MergedFleet, LeavesOutWhatNeverRanAndRefusesWhatItMustNotMix) {
  add_campaign(nic_with(""));
  folders.push_back(folders[0] + "/");
  Journal::create(folders.emplace_back(folder / "idle"), small_settings());
  std::filesystem::create_directory(folders.emplace_back(folder / "damaged"));
  replace_file(folder / "damaged/campaign.db", std::string(4096, 'x'));
  const Report report = merge_folders(folders);
  EXPECT_EQ(report.campaigns.size(), 1U);
  EXPECT_THAT(report.notes, AllOf(Contains(HasSubstr("idle ran nothing")),
                                  Contains(HasSubstr("damaged cannot be read"))));

  EXPECT_THAT(input_error([&] {
                merge_folders({folders[0], folder / "typo"});
              }),
              HasSubstr("typo"));
  sim::Profile real = nic_with("");
  real.capabilities.fidelity = Fidelity::hardware;
  add_campaign(real);
  EXPECT_THAT(input_error([&] { merge_folders(folders); }),
              HasSubstr("merge each kind separately"));
}

}  // namespace
}  // namespace lurcher
