#include "reports/render/check_text.h"

#include <fmt/core.h>

#include "reports/model/wording.h"
#include "support/formats/plain_text.h"

namespace lurcher {
namespace {

constexpr std::size_t kMostAdvicePrinted = 5;

std::string finding_lines(const KnownFinding& finding) {
  std::string text = fmt::format(
      "  {}\n",
      one_line(fmt::format("{}  {}: {}", finding.id, cause_name(finding.limit), finding.summary)));
  if (finding.limit != nullptr) text += fmt::format("    {}\n", finding.limit->advice);
  return text;
}

std::string advice_line(const Advice& advice, std::size_t flows) {
  const Escape& change = advice.change;
  std::string where;
  if (flows > 1 && !change.flows.empty())
    where =
        change.flows.size() == 1 ? fmt::format(" in flow {}", change.flows[0]) : " in every flow";
  return fmt::format("  {}{}: {} -> {}{}\n", change.setting, where, change.from, change.to,
                     advice.goodput ? ", for about " + format_rate(*advice.goodput) : "");
}

}  // namespace

std::string check_text(const WorkloadCheck& check, std::size_t known, std::size_t flows) {
  std::string text;
  if (check.predicted) {
    text = fmt::format("Predicted: about {}, of {} expected.\n", format_rate(*check.predicted),
                       format_rate(*check.expected));
  }
  if (check.has_more_endpoints)
    text = "No rate is predicted, since it has more endpoints than the campaign's testbed.\n";
  if (check.inside.empty() && check.at_the_edge.empty()) {
    return text + fmt::format(
                      "It lies in no known region ({} checked). Only 'lurcher measure' can show "
                      "that it is healthy.\n",
                      known);
  }
  if (!check.inside.empty()) text += "It lies in a known region:\n";
  for (const KnownFinding& finding : check.inside) text += finding_lines(finding);
  if (!check.at_the_edge.empty())
    text += "It lies between the last value that failed and the first that was healthy:\n";
  for (const KnownFinding& finding : check.at_the_edge) text += finding_lines(finding);

  if (check.advice.empty()) return text + "No change of one setting is known to make it faster.\n";
  text += check.advice[0].ends_every_cause
              ? "Each of these leaves every known region, the smallest first"
              : "No change of one setting ends every cause, but each of these makes it faster";
  text += "; confirm with 'lurcher measure':\n";
  for (const Advice& advice :
       std::span(check.advice).first(std::min(check.advice.size(), kMostAdvicePrinted)))
    text += advice_line(advice, flows);
  return text;
}

std::string check_text(const SpaceCheck& check) {
  const auto share = [&](std::uint64_t draws) {
    return format_share(static_cast<double>(draws) / static_cast<double>(check.draws));
  };
  std::string text = fmt::format("Of {} drawn from the space, {} have a known cause.\n",
                                 counted(check.draws, "workload"), share(check.slow_draws));
  for (const auto& [finding, draws] : check.hits)
    text += fmt::format("{} of them:\n{}", share(draws), finding_lines(finding));
  return text;
}

}  // namespace lurcher
