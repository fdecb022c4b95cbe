#include "cli/commands.h"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/journal_run.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/style.h"
#include "diagnosis/doctor/doctor.h"
#include "reports/model/wording.h"
#include "reports/render/json_report.h"
#include "reports/render/measurement_text.h"
#include "reports/saved.h"
#include "support/formats/plain_text.h"
#include "support/process/interrupt.h"
#include "testbed/agent/agent.h"
#include "testbed/down.h"
#include "testbed/fit.h"
#include "testbed/open.h"
#include "workload/validity.h"
#include "workload/victim.h"

namespace lurcher {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kUsualExperiments = 1000;
constexpr std::uint64_t kLabExperiments = 200;

std::optional<WorkloadFile> load_victim(const std::optional<std::string>& path) {
  if (!path) return std::nullopt;
  WorkloadFile file = load_workload(*path);
  if (file.workload.host_load.empty()) return file;
  throw InputError(fmt::format(
      "{}: a load counts as a neighbour, so take 'host_load' out of the victim", *path));
}

const char* usual_space(const StartCommand& command) {
  if (is_lab(command.testbed)) return "lab";
  return command.victim ? "isolation" : "default";
}

Settings settings_of(const StartCommand& command) {
  check_testbed_spec(command.testbed);
  const bool lab = is_lab(command.testbed);
  Settings settings{
      .testbed = command.testbed,
      .working_directory = fs::current_path(),
      .space = find_space(command.space.value_or(usual_space(command))),
      .budget = command.options.budget,
      .max_host_failures = command.options.max_host_failures.value_or(kUsualMaxHostFailures),
      .seed = command.seed,
      .strategy = command.strategy};
  parse_space(settings.space);
  settings.victim = load_victim(command.victim);
  settings.known = load_known(command.known, command.testbed);
  if (command.workload) {
    const WorkloadFile file = load_workload(*command.workload);
    // The minimiser looks for the cause in the first flow, so a victim goes last.
    const Workload neighbours = without_victims(file.workload);
    settings.subject = neighbours.flows.empty() ? unmarked(file.workload)
                                                : beside(neighbours, victims_of(file.workload));
    settings.subject_limits = file.device_limits;
  }
  settings.strategy.time_is_the_budget = settings.budget.time.has_value();
  if (!settings.budget.experiments && !settings.budget.time) {
    settings.budget.experiments = lab && !command.workload ? kLabExperiments : kUsualExperiments;
  }
  return settings;
}

ExitCode report_on(const Journal& journal, std::optional<FailOn> fail_on) {
  const Report report = load_report(journal);
  publish(report, journal.folder());
  if (!fail_on) return ExitCode::done;
  if (const std::optional<std::string> failure = gate_failure(report, *fail_on)) {
    fmt::print(stderr, "The gate fails: {}.\n", *failure);
    return ExitCode::anomaly;
  }
  if (has_searched(report.campaigns[0])) return ExitCode::done;
  throw EnvironmentError(
      "nothing was searched, so there are no grounds for a pass; give it a larger budget");
}

Checkup check_up_for(const Settings& settings, Testbed& testbed, const Log& log) {
  return check_up(testbed, given_space(settings, testbed.capabilities(), log),
                  settings.budget.experiments, settings.budget.time);
}

std::unique_ptr<Testbed> open_checked(const Settings& settings, const Log& log) {
  auto testbed = open_testbed(settings.testbed, log);
  const Checkup checkup = check_up_for(settings, *testbed, log);
  for (const std::string& line : checkup_in_brief(checkup)) log(line);
  if (!checkup.passed()) throw TestbedDown(checkup.in_state(Check::State::error));
  return testbed;
}

void run_with_progress(Journal& journal, bool verbose) {
  ProgressLine line;
  const Log log = [&](std::string_view message) { line.log(message); };
  run_campaign(
      journal,
      {.open_testbed = [&] { return open_checked(journal.settings(), log); },
       .on_progress = [&](const CampaignProgress& progress) { line.update(progress); },
       .on_finding =
           [&](const Finding& finding) {
             line.log(headline(finding), painted("found: ", Colour::red, stderr));
           },
       .on_note = log,
       .on_decision =
           [&](const Decision& decision) {
             if (verbose)
               log(fmt::format("{:5} {}: {}", decision.experiment, decision.job, decision.text));
           }});
}

ExitCode run_and_report(Journal& journal, const CampaignOptions& options) {
  run_resumably(
      journal, [&] { run_with_progress(journal, options.verbose); },
      [&] { report_on(journal, std::nullopt); });
  return report_on(journal, options.fail_on);
}

}  // namespace

ExitCode execute(const StartCommand& command) {
  const Settings settings = settings_of(command);
  catch_interrupts();
  return start_or_discard(
      Journal::create(command.out ? *command.out : new_folder_name(), settings),
      [&](Journal& journal) { return run_and_report(journal, command.options); });
}

ExitCode execute(const ResumeCommand& command) {
  catch_interrupts();
  Journal journal = Journal::open_to_write(fs::absolute(command.folder));
  Settings settings = journal.settings();
  const CampaignOptions& options = command.options;
  const bool has_new_budget = options.budget.experiments || options.budget.time;
  if (has_new_budget) settings.budget = options.budget;
  settings.max_host_failures = options.max_host_failures.value_or(settings.max_host_failures);
  if (has_new_budget || options.max_host_failures) journal.save(settings);
  // If that folder no longer exists, stay in the current one.
  std::error_code ignored;
  fs::current_path(settings.working_directory, ignored);
  if (journal.plan()) return resume_plan(journal, options);
  if (journal.standing().status == Status::finished && !has_new_budget) {
    fmt::print(stderr,
               "This campaign has finished; a larger --experiments or --time continues it.\n");
    return report_on(journal, options.fail_on);
  }
  return run_and_report(journal, command.options);
}

ExitCode execute(const MeasureCommand& command) {
  check_testbed_spec(command.testbed);
  const WorkloadFile file = load_workload(command.workload);
  const std::optional<WorkloadFile> victim = load_victim(command.victim);
  catch_interrupts();
  ProgressLine line;
  const Log log = [&](std::string_view message) { line.log(message); };
  const auto testbed = open_testbed(command.testbed, log);
  const auto fitted = [&](const WorkloadFile& given) {
    return fit_to_device(given.workload, given.device_limits, testbed->capabilities(), log);
  };
  Workload workload = fitted(file);
  if (victim) workload = beside(unmarked(workload), fitted(*victim).flows);
  if (const auto problem = find_problem(workload)) throw InputError(problem->message);
  const Measured measured = measure(*testbed, workload, command.seconds,
                                    command.raw ? Judging::raw : Judging::calibrated);
  const Fidelity fidelity = testbed->capabilities().fidelity;
  if (command.json) {
    Json json = measured_json(workload, measured, fidelity);
    if (file.reference_goodput) {
      json["reference_goodput_gbps"] = file.reference_goodput->gbps();
      json["reference_much_slower"] = is_much_slower(*file.reference_goodput, measured.measurement);
    }
    fmt::print("{}", json_page(json));
  } else {
    fmt::print("{}", printable(measured_text(workload, measured, fidelity)));
    if (file.reference_goodput)
      fmt::print("{}", comparison_text(measured.measurement, *file.reference_goodput));
  }
  if (command.fail_on_finding && measured.verdict) {
    if (!measured.verdict->symptoms.empty()) return ExitCode::anomaly;
    if (!measured.verdict->is_healthy()) return ExitCode::environment;
  }
  return measured.measurement.outcome == Outcome::measured ? ExitCode::done : ExitCode::environment;
}

ExitCode execute(const DoctorCommand& command) {
  const Settings settings = settings_of(command.campaign);
  catch_interrupts();
  ProgressLine line;
  const Log log = [&](std::string_view message) { line.log(message); };
  Checkup checkup;
  try {
    checkup = check_up_for(settings, *open_testbed(settings.testbed, log), log);
  } catch (const TestbedDown& down) {
    checkup.checks = down.checks;
  } catch (const EnvironmentError& error) {
    checkup.checks = {failed_check("testbed", "", error.what())};
  }
  fmt::print("{}",
             command.json ? json_page(checkup_json(checkup)) : printable(checkup_text(checkup)));
  return checkup.passed() ? ExitCode::done : ExitCode::environment;
}

ExitCode execute(const AgentCommand& command) {
  return static_cast<ExitCode>(command.worker ? run_worker() : run_agent());
}

}  // namespace lurcher
