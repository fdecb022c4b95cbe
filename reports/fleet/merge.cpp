#include "reports/fleet/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "reports/export/experiments_csv.h"
#include "reports/model/redactor.h"
#include "reports/model/replay_report.h"
#include "reports/model/wording.h"
#include "reports/saved.h"
#include "support/text.h"

namespace lurcher {
namespace {

// One anomaly, as reported by each campaign that found it.
using Duplicates = std::vector<ReportedFinding>;

// Hosts may differ in where a sharp edge lies, but then their regions still overlap.
bool have_regions_apart(const Cause& one, const Cause& other) {
  if (one.limit != nullptr || one.id == other.id || !one.is_flat || !other.is_flat) return false;
  return std::ranges::all_of(one.regions, [&](const Region& own) {
    return std::ranges::all_of(other.regions,
                               [&](const Region& others) { return are_apart(own, others); });
  });
}

// How sure it is that two findings are one anomaly: 0 for not at all.
int similarity(const Finding& one, const Finding& other) {
  if (one.extent != other.extent) return 0;
  if (one.extent == Finding::Extent::whole_link) return 1;
  const Cause first = one.cause();
  const Cause second = other.cause();
  if (!are_one_cause(first, second) || have_regions_apart(first, second)) return 0;
  return 1 + static_cast<int>(first.contains(second.workload, Edge::outer)) +
         static_cast<int>(second.contains(first.workload, Edge::outer));
}

// The duplicate that most of the others agree with.
const ReportedFinding& most_typical(const Duplicates& group) {
  constexpr std::size_t kMostCompared = 16;
  const auto some = std::span(group).first(std::min(group.size(), kMostCompared));
  return *std::ranges::max_element(some, {}, [&](const ReportedFinding& one) {
    int sum = 0;
    for (const ReportedFinding& other : some) sum += similarity(one.finding, other.finding);
    return sum;
  });
}

template <typename Item>
void add_new(std::vector<Item>& list, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  }
}

class Merger {
 public:
  explicit Merger(Redactor* redactor) : redactor_(redactor) {}

  void add(const std::string& folder) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::path real = fs::canonical(folder, error);
    if (error) throw InputError(fmt::format("cannot read {}: {}", folder, error.message()));
    if (!seen_.insert(real).second) return;
    if (fs::exists(real / "replay.json", error)) return add_replay(folder);
    if (!fs::exists(real / "campaign.db", error))
      return leave_out(folder, "holds no campaign or replay");
    try {
      const Journal journal = Journal::open_to_read(folder);
      if (journal.tally().experiments == 0) return leave_out(folder, "ran nothing");
      Report part = load_conclusions(journal, redactor_);
      tables_.push_back({part.campaigns[0].folder, redactor_ != nullptr
                                                       ? experiments_csv(journal, redactor_)
                                                       : saved_experiments_csv(journal)});
      add_campaign(std::move(part), label_of(journal.settings().testbed), folder);
    } catch (const EnvironmentError& damage) {
      leave_out(folder, redactor_ != nullptr ? "cannot be read"
                                             : fmt::format("cannot be read ({})", damage.what()));
    }
  }

  Report finish() && {
    if (runs_.empty()) {
      throw InputError(
          fmt::format("nothing to merge; name folders that 'lurcher run' or "
                      "'lurcher replay' made. {}",
                      report_.notes.empty() ? "" : report_.notes.front()));
    }
    for (const Duplicates& group : groups_) report_.findings.push_back(most_typical(group));
    std::vector<Spread> spreads = spreads_of_findings();
    for (const auto& [run, answer] : answers_) add_answer(spreads, runs_[run], answer);
    report_.fleet = survey_fleet(runs_, std::move(spreads));
    report_.fleet->replays = runs_.size() - report_.campaigns.size();
    sort_worst_first(report_.findings);
    std::vector<std::string> ids;
    ids.reserve(report_.findings.size());
    for (const ReportedFinding& reported : report_.findings) ids.push_back(reported.finding.id());
    std::ranges::stable_sort(report_.fleet->spreads, {}, [&](const Spread& spread) {
      return std::ranges::find(ids, spread.id);
    });
    load_evidence();
    report_.experiments_csv = merged_experiments_csv(tables_);
    report_.version = lurcher_version();
    report_.redacted = redactor_ != nullptr;
    return std::move(report_);
  }

 private:
  void leave_out(const std::string& folder, const std::string& reason) {
    report_.notes.push_back(
        fmt::format("{} {}, and is left out.", redactor_ != nullptr ? "A folder" : folder, reason));
  }

  void add_run(FleetRun run, const std::string& folder) {
    if (runs_.empty()) report_.fidelity = run.capabilities.fidelity;
    if (run.capabilities.fidelity != report_.fidelity) {
      throw InputError(
          fmt::format("{} is {} and those before it are {}; merge each kind separately", folder,
                      name_of(run.capabilities.fidelity), name_of(report_.fidelity)));
    }
    runs_.push_back(std::move(run));
  }

  // It names the hosts that have no name of their own, so one testbed must keep one label.
  std::string label_of(const std::string& testbed) {
    if (redactor_ == nullptr) return testbed;
    return fmt::format("testbed {}",
                       testbeds_.emplace(testbed, testbeds_.size() + 1).first->second);
  }

  void add_campaign(Report part, const std::string& testbed, const std::string& folder) {
    CampaignSummary& campaign = part.campaigns[0];
    add_run({testbed, campaign.capabilities, campaign.port_rates}, folder);
    // A group takes one finding of a campaign, so the closest match goes first.
    std::multimap<int, ReportedFinding, std::greater<>> by_similarity;
    for (ReportedFinding& reported : part.findings) {
      reported.campaign = report_.campaigns.size();
      const int score = nearest_group(reported).similarity;
      by_similarity.emplace(score, std::move(reported));
    }
    for (auto& [score, reported] : by_similarity) add_to_group(std::move(reported));
    sources_.push_back({folder, runs_.size() - 1});
    report_.campaigns.push_back(std::move(campaign));
    report_.dismissed += part.dismissed;
    if (part.model &&
        (!report_.model || part.model->limits().size() > report_.model->limits().size()))
      report_.model = part.model;
    add_new(report_.notes, part.notes);
    std::ranges::move(part.unconfirmed, std::back_inserter(report_.unconfirmed));
    for (KnownFinding& known : part.known) {
      if (std::ranges::count(report_.known, known.id, &KnownFinding::id) == 0)
        report_.known.push_back(std::move(known));
    }
  }

  struct Match {
    std::size_t group = 0;  // one past the last for a new anomaly
    int similarity = 0;
  };

  Match nearest_group(const ReportedFinding& reported) const {
    Match nearest{groups_.size()};
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const int score = similarity(groups_[i].front().finding, reported.finding);
      // A campaign has already merged its own duplicates, so its findings are distinct.
      const bool kept_apart = groups_[i].back().campaign == reported.campaign &&
                              reported.finding.extent == Finding::Extent::region;
      if (score > nearest.similarity && !kept_apart) nearest = {i, score};
    }
    return nearest;
  }

  // One reproducer is always one finding, whatever its symptom on each pair.
  void add_to_group(ReportedFinding reported) {
    const std::string id = reported.finding.id();
    if (!group_of_.contains(id)) group_of_[id] = nearest_group(reported).group;
    if (group_of_[id] == groups_.size()) groups_.emplace_back();
    groups_[group_of_[id]].push_back(std::move(reported));
  }

  void add_replay(const std::string& folder) {
    const std::string path = folder + "/replay.json";
    Json json = read_report_file(path);
    SavedReplay replay = replay_from_json(json, path);
    const std::string testbed = label_of(replay.run.testbed);
    if (redactor_ != nullptr) {
      redactor_->use_testbed(replay.run.testbed, replay.run.capabilities);
      replay = replay_from_json(redactor_->redact(std::move(json)), path);
      replay.run.testbed = testbed;
    }
    add_run(std::move(replay.run), folder);
    for (ReplayAnswer& answer : replay.answers)
      answers_.emplace_back(runs_.size() - 1, std::move(answer));
  }

  std::vector<Spread> spreads_of_findings() const {
    std::vector<Spread> spreads;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const Finding& typical = report_.findings[i].finding;
      Spread& spread = spreads.emplace_back(Spread{typical.id(), headline(typical)});
      for (const auto& [finding, campaign] : groups_[i])
        spread.showing.push_back(
            runs_[sources_[campaign].run].hosts_in(finding.reproducer().workload()));
    }
    return spreads;
  }

  // The first spreads are those of the groups, in order.
  void add_answer(std::vector<Spread>& spreads, const FleetRun& run,
                  const ReplayAnswer& answer) const {
    const auto group = group_of_.find(answer.id);
    auto spread = group == group_of_.end()
                      ? std::ranges::find(spreads, answer.id, &Spread::id)
                      : spreads.begin() + static_cast<std::ptrdiff_t>(group->second);
    if (spread == spreads.end()) {
      const std::string summary = redactor_ != nullptr ? answer.symptoms : answer.summary;
      spread = spreads.insert(spreads.end(), {answer.id, summary});
    }
    (answer.holds ? spread->showing : spread->clean).push_back(run.hosts_in(answer.workload));
  }

  // Only the runs that minimised each finding, for its plots.
  void load_evidence() {
    for (const auto& [finding, campaign] : report_.findings) {
      const Journal journal = Journal::open_to_read(sources_[campaign].folder);
      if (redactor_ != nullptr)
        redactor_->use_testbed(journal.settings().testbed,
                               journal.capabilities().value_or(Capabilities{}));
      std::ranges::move(load_experiments(journal, finding.first_seen,
                                         finding.first_seen + finding.experiments, redactor_),
                        std::back_inserter(report_.experiments[campaign]));
    }
  }

  struct Source {
    std::string folder;
    std::size_t run;
  };

  Redactor* redactor_;
  Report report_;
  std::set<std::filesystem::path> seen_;
  std::map<std::string, std::size_t> testbeds_;
  std::vector<Source> sources_;  // by campaign
  std::vector<FolderCsv> tables_;
  std::vector<FleetRun> runs_;
  std::vector<Duplicates> groups_;
  std::map<std::string, std::size_t> group_of_;  // by ID
  std::vector<std::pair<std::size_t, ReplayAnswer>> answers_;
};

}  // namespace

Report merge_folders(const std::vector<std::string>& folders, Redactor* redactor) {
  Merger merger(redactor);
  for (const std::string& folder : folders) merger.add(folder);
  return std::move(merger).finish();
}

}  // namespace lurcher
