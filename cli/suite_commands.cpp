// The commands that run fixed tests, and that compare their figures.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "campaign/suite/plan.h"
#include "cli/commands.h"
#include "cli/journal_run.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "reports/folder.h"
#include "reports/render/text.h"
#include "reports/suite/files.h"
#include "support/process/interrupt.h"
#include "testbed/open.h"

namespace lurcher {
namespace {

void show(const Published& published, const std::optional<std::string>& folder, bool as_json) {
  fmt::print("{}", as_json ? published.json : page::text(published.page));
  if (folder) fmt::print(as_json ? stderr : stdout, "\nReport: {}/report.html\n", *folder);
}

FigureSet load_accepted_profile(const std::string& path) {
  FigureSet accepted = load_figure_set(path);
  if (accepted.suite == kSuiteVersion) return accepted;
  throw InputError(
      fmt::format("{} is no profile of suite {}; give --against one that this "
                  "Lurcher made",
                  path, kSuiteVersion));
}

// A folder stands for the workloads in it.
std::vector<WorkloadFile> load_steps(const std::vector<std::string>& paths) {
  std::vector<WorkloadFile> files;
  for (const std::string& path : paths) {
    std::error_code not_a_folder;
    for (const auto& entry : std::filesystem::directory_iterator(path, not_a_folder)) {
      const std::string ending = entry.path().extension();
      if (ending == ".yaml" || ending == ".yml" || ending == ".json")
        files.push_back(load_workload(entry.path()));
    }
    if (not_a_folder) files.push_back(load_workload(path));
    if (files.empty())
      throw InputError(fmt::format("{} holds no workload; name a YAML or JSON file", path));
  }
  return files;
}

void run_plan_with_progress(Journal& journal, const FixedPlan& plan) {
  ProgressLine line;
  const Log log = [&](std::string_view message) { line.log(message); };
  const Rails rails = std::holds_alternative<ProfilePlan>(plan.tests) ? Rails::all : Rails::first;
  run_plan(journal,
           {.open_testbed = [&] { return open_testbed(journal.settings().testbed, log, rails); },
            .on_progress =
                [&](std::uint64_t done, std::uint64_t planned, std::string_view test) {
                  line.show(fmt::format("{}/{} experiments, now {}", done, planned, test));
                },
            .on_note = log});
}

ExitCode report_on_plan(const Journal& journal, const FixedPlan& plan, bool as_json) {
  Published published = write_figures(journal, journal.folder());
  const auto* profile = std::get_if<ProfilePlan>(&plan.tests);
  const FigureSet set = load_figures(journal);
  ExitCode status = ExitCode::done;
  if (profile != nullptr && profile->against) {
    const FigureSet accepted = load_accepted_profile(*profile->against);
    const Differences differences = compare_figures(accepted, set);
    Published gate = write_comparison(accepted, set, differences, journal.folder() + "/against");
    add_gate(published, std::move(gate));
    if (differences.any_is_worse()) status = ExitCode::anomaly;
  }
  show(published, journal.folder(), as_json);
  if (const std::vector<NicPair> dead = set.dead_rails();
      !dead.empty() && status == ExitCode::done) {
    throw EnvironmentError(
        fmt::format("the rail from {} to {} carried nothing; 'lurcher doctor' may say why",
                    dead[0].first, dead[0].second));
  }
  if (std::ranges::none_of(set.figures,
                           [](const Figure& figure) { return figure.estimate.has_value(); }))
    throw EnvironmentError("nothing could be measured; the report says why");
  return status;
}

ExitCode run_and_report_plan(Journal& journal, const FixedPlan& plan, bool as_json) {
  run_resumably(
      journal, [&] { run_plan_with_progress(journal, plan); },
      [&] {
        if (journal.figures()) write_figures(journal, journal.folder());
      });
  return report_on_plan(journal, plan, as_json);
}

ExitCode start_plan(const FixedPlan& plan, const FixedOptions& options, std::string_view prefix) {
  catch_interrupts();
  const Settings settings{.testbed = options.testbed,
                          .working_directory = std::filesystem::current_path()};
  const std::string folder = options.out ? *options.out : new_folder_name(prefix);
  return start_or_discard(Journal::create(folder, settings), [&](Journal& journal) {
    save_plan(journal, plan);
    return run_and_report_plan(journal, plan, options.json);
  });
}

}  // namespace

ExitCode execute(const ProfileCommand& command) {
  check_testbed_spec(command.options.testbed);
  ProfilePlan profile{command.quick ? Depth::quick : Depth::full};
  if (command.against) {
    load_accepted_profile(*command.against);
    profile.against = std::filesystem::absolute(*command.against);
  }
  return start_plan({profile, command.options.seconds}, command.options, "profile-");
}

ExitCode execute(const SweepCommand& command) {
  check_testbed_spec(command.options.testbed);
  return start_plan({plan_sweep(load_steps(command.workloads), command.variations, command.runs),
                     command.options.seconds},
                    command.options, "sweep-");
}

ExitCode execute(const CompareCommand& command) {
  const FigureSet before = load_figure_set(command.before);
  const FigureSet after = load_figure_set(command.after);
  Differences differences = compare_figures(before, after);
  if (after.kind == FigureSet::Kind::campaign) {
    compare_findings(Journal::open_to_read(command.before), Journal::open_to_read(command.after),
                     differences);
  }
  if (command.out) expect_no_results_in(*command.out);
  show(write_comparison(before, after, differences, command.out), command.out, command.json);
  return differences.any_is_worse() ? ExitCode::anomaly : ExitCode::done;
}

ExitCode resume_plan(Journal& journal, const CampaignOptions& options) {
  if (options.budget.experiments || options.budget.time || options.fail_on) {
    throw InputError(
        "a profile or a sweep has fixed tests and no findings; resume it without --experiments, "
        "--time and --fail-on");
  }
  const FixedPlan plan = load_plan(journal).value();
  if (journal.standing().status == Status::finished) return report_on_plan(journal, plan, false);
  return run_and_report_plan(journal, plan, false);
}

ExitCode report_on_figures(const std::vector<std::string>& folders, const std::string& out,
                           Redactor* redactor) {
  show(folders.size() == 1 ? write_figures(Journal::open_to_read(folders[0]), out, redactor)
                           : write_fleet(folders, out, redactor),
       out, false);
  return ExitCode::done;
}

}  // namespace lurcher
