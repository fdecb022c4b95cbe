#pragma once

#include <string>

#include "reports/report.h"

namespace lurcher {

// Writes report.json, report.md and findings/ID/, and gives the path of the one to read.
std::string write_reports(const Report& report, const std::string& folder);

}  // namespace lurcher
