#include "reports/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "reports/json_report.h"
#include "reports/markdown_report.h"
#include "reports/wording.h"
#include "support/files.h"
#include "workload/writer.h"

namespace lurcher {
namespace {

namespace fs = std::filesystem;

constexpr const char* kReproducerFile = "workload.yaml";
constexpr const char* kNeighbourFile = "healthy.yaml";
constexpr const char* kEvidenceFile = "evidence.json";

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw EnvironmentError(fmt::format("cannot make {}: {}", path.string(), error.message()));
}

// A finding that was merged into another goes, but never a file that someone else put there.
void remove_stale_findings(const Report& report, const fs::path& findings) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(findings, ignored)) {
    if (std::ranges::count(report.results.findings, entry.path().filename().string(),
                           &Finding::id) > 0)
      continue;
    if (!fs::remove(entry.path() / kEvidenceFile, ignored)) continue;
    for (const char* name : {kReproducerFile, kNeighbourFile})
      fs::remove(entry.path() / name, ignored);
    fs::remove(entry.path(), ignored);
  }
}

void write_finding(const Report& report, const Finding& finding, const fs::path& folder) {
  make_folder(folder);
  const std::optional<std::string> warning = fidelity_warning(report.capabilities.fidelity);
  const std::string label = warning ? "# " + *warning + "\n" : "";
  replace_file(folder / kReproducerFile,
               fmt::format("{}# {}\n{}", label, headline(finding),
                           workload_yaml(finding.reproducer().workload())));
  if (const auto& neighbour = finding.evidence.healthy_neighbour) {
    replace_file(folder / kNeighbourFile,
                 fmt::format("{}# One step from {}, and measured healthy.\n{}", label,
                             kReproducerFile, workload_yaml(neighbour->workload())));
  }
  replace_file(folder / kEvidenceFile, json_page(evidence_json(report, finding)));
}

}  // namespace

std::string write_reports(const Report& report, const std::string& folder) {
  const fs::path root(folder);
  make_folder(root);
  if (fs::exists(root / "campaign.db")) remove_stale_findings(report, root / "findings");
  for (const Finding& finding : report.results.findings) {
    write_finding(report, finding, root / "findings" / finding.id());
  }
  replace_file(root / "report.json", json_page(report_json(report)));
  replace_file(root / "report.md", report_markdown(report));
  return root / "report.md";
}

}  // namespace lurcher
