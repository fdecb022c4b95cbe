#include "reports/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace lurcher {
namespace {

void describe_space(Report& report) {
  const ClippedSpace clipped = campaign_space(report.settings, report.capabilities);
  const Space& space = clipped.space;
  std::vector<std::string> directions;
  for (const Direction& direction : space.directions)
    directions.push_back(direction.from + "->" + direction.to);
  report.space.emplace_back("direction", join(directions, ", "));
  for (const auto& [name, domain] : space.domains) {
    const bool is_core = name.find('.') == std::string::npos &&
                         (name == "transport" || name == "mtu" || name == "size");
    if (domain.varies() || is_core) report.space.emplace_back(name, domain.format());
  }
  for (const Condition& limit : space.limits) report.space.emplace_back("limit", describe(limit));
  report.losses = clipped.losses;
}

}  // namespace

Report load_report(const Journal& journal) {
  const std::optional<Capabilities> capabilities = journal.capabilities();
  if (!capabilities) {
    throw InputError(fmt::format("{0} has run nothing yet; start it with 'lurcher resume {0}'",
                                 journal.folder()));
  }
  Report report{LURCHER_VERSION,    journal.settings(), *capabilities,
                journal.standing(), journal.tally(),    journal.results()};
  std::ranges::stable_sort(report.results.findings, {}, [](const Finding& finding) {
    const Verdict& verdict = finding.reproducer().verdict;
    return std::tuple(finding.symptom(), -verdict.pause_ratio.value_or(0),
                      verdict.attained.value_or(1));
  });
  describe_space(report);
  return report;
}

}  // namespace lurcher
