#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "support/text.h"

namespace lurcher {
namespace {

constexpr const char* kTestbedHelp =
    "lab, lab:PRESET, ssh:HOST[/DEVICE[:PORT]],..., local:DEVICE[,DEVICE], sim:PROFILE or "
    "exec:COMMAND";

// An option whose text is read by our own parsers, so that units work as they do in files.
template <typename Read>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, const std::string& type,
                        const std::string& help, Read read) {
  const auto read_named = [name, read](const std::string& text) {
    read(Node{Node::Kind::scalar, name, "", text});
  };
  return app.add_option_function<std::string>(name, read_named, help)->type_name(type);
}

Seconds positive_duration(const Node& value) {
  const Seconds duration = value.located([&] { return parse_duration(value.text); });
  if (duration <= Seconds(0) || duration > Seconds(1e8))
    value.fail("write a time above 0, such as 90s or 2h");
  return duration;
}

void add_budget(CLI::App& app, Budget& budget, const std::string& help_suffix) {
  add_parsed(app, "--experiments", "N", "Stop after this many runs of any kind" + help_suffix,
             [&](const Node& value) {
               budget.experiments = static_cast<std::uint64_t>(value.whole(Unit::count));
               if (budget.experiments == 0U) value.fail("write 1 or more");
             });
  add_parsed(app, "--time", "TIME", "Stop after this long, such as 90s or 2h" + help_suffix,
             [&](const Node& value) { budget.time = positive_duration(value); });
}

void add_testbed(CLI::App& app, std::string& testbed) {
  app.add_option("--testbed", testbed, kTestbedHelp)->type_name("T")->required();
}

void add_fail_on_finding(CLI::App& app, bool& flag) {
  app.add_flag("--fail-on-finding", flag, "Exit with status 1 if anything is found");
}

void add_start_options(CLI::App& app, StartCommand& start) {
  add_testbed(app, start.testbed);
  add_budget(app, start.budget, "");
  add_parsed(app, "--seed", "N", "Seeds the search (default 1)", [&](const Node& value) {
    start.seed = static_cast<std::uint64_t>(value.whole(Unit::count));
  });
  app.add_option("--out", start.out, "A new folder for the campaign (default: under campaigns/)")
      ->type_name("DIR");
  add_fail_on_finding(app, start.fail_on_finding);
}

template <typename Chosen>
CLI::App& add_command(CLI::App& app, Command& command, const Chosen& chosen,
                      const std::string& name, const std::string& help,
                      const std::string& example) {
  CLI::App& sub = *app.add_subcommand(name, help);
  sub.callback([&] { command = chosen; });
  sub.footer("Example:\n  " + example);
  return sub;
}

void add_run(CLI::App& app, Command& command, StartCommand& start) {
  CLI::App& run =
      add_command(app, command, start, "run", "Search a space of workloads for anomalies",
                  "lurcher run --testbed ssh:host1/mlx5_0,host2/mlx5_0 --time 2h");
  run.add_option("space", start.space,
                 "A YAML file, or a shipped space's name (default: 'default'; on the lab, 'lab')")
      ->type_name("SPACE");
  add_start_options(run, start);
  add_parsed(run, "--strategy", "NAME", "anneal (default), or a baseline: random or collie",
             [&](const Node& value) { start.strategy.kind = value.choice<StrategyKind>(); });
  add_parsed(run, "--without", "IDEAS", "", [&](Node value) {
    for (const std::string& name : split(std::string(value.text), ",")) {
      value.text = name;
      start.strategy.switched_off.insert(value.choice<Idea>());
    }
  })->group("");
}

void add_minimize(CLI::App& app, Command& command, StartCommand& start) {
  CLI::App& minimize = add_command(app, command, start, "minimize",
                                   "Reduce one workload's anomaly to its conditions",
                                   "lurcher minimize slow.yaml --testbed lab");
  minimize.alias("minimise");
  minimize.add_option("workload", start.workload, "A YAML or JSON file")
      ->type_name("WORKLOAD")
      ->required();
  minimize.add_option("--space", start.space, "The space to vary it in (default: as for 'run')")
      ->type_name("SPACE");
  add_start_options(minimize, start);
}

void add_measure(CLI::App& app, Command& command, MeasureCommand& options) {
  CLI::App& measure = add_command(app, command, options, "measure", "Run one workload and judge it",
                                  "lurcher measure workload.yaml --testbed lab --seconds 5");
  measure.add_option("workload", options.workload, "A YAML or JSON file")
      ->type_name("WORKLOAD")
      ->required();
  add_testbed(measure, options.testbed);
  add_parsed(measure, "--seconds", "S", "How long to measure (default 2)",
             [&](const Node& value) { options.seconds = positive_duration(value); });
  measure.add_flag("--raw", options.raw, "No calibration and no verdict");
  measure.add_flag("--json", options.json, "Print the whole measurement as JSON");
}

void check_command_name(const CLI::App& app, const std::string& typed) {
  if (typed.starts_with('-')) return;
  std::vector<std::string_view> names;
  for (const CLI::App* sub : app.get_subcommands({})) {
    if (sub->check_name(typed)) return;
    names.push_back(sub->get_name());
  }
  throw InputError(unknown_name("command", typed, names));
}

}  // namespace

Command parse_arguments(int argc, char** argv) {
  CLI::App app("Finds the RDMA workloads that collapse throughput or flood pause frames.",
               "lurcher");
  app.set_version_flag("--version", "lurcher " LURCHER_VERSION);
  app.require_subcommand(1);
  Command command;

  StartCommand start;
  add_run(app, command, start);

  ResumeCommand resume_options;
  CLI::App& resume =
      add_command(app, command, resume_options, "resume", "Continue a campaign where it stopped",
                  "lurcher resume campaigns/20260314-091500");
  resume.add_option("folder", resume_options.folder, "The campaign's folder")
      ->type_name("DIR")
      ->required();
  add_budget(resume, resume_options.budget, ", in all, in place of the first budget");
  add_fail_on_finding(resume, resume_options.fail_on_finding);

  MeasureCommand measure_options;
  add_measure(app, command, measure_options);
  add_minimize(app, command, start);

  ReportCommand report_options;
  CLI::App& report =
      add_command(app, command, report_options, "report", "Rebuild a campaign's reports",
                  "lurcher report campaigns/20260314-091500");
  report.add_option("folder", report_options.folder, "The campaign's folder")
      ->type_name("DIR")
      ->required();
  report.add_option("--out", report_options.out, "Where to write them (default: the same folder)")
      ->type_name("DIR");

  AgentCommand agent_options;
  add_command(app, command, agent_options, "agent",
              "Serve a controller on standard input and output",
              "lurcher agent    (the controller starts it on each host)")
      .add_flag("--worker", agent_options.worker)
      ->group("");

  app.footer("To see it work with no RNIC:\n  lurcher run --testbed lab");
  if (argc > 1) check_command_name(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::done : ExitCode::bad_input;
  }
  return command;
}

}  // namespace lurcher
