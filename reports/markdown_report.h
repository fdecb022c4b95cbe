#pragma once

#include <string>

#include "reports/report.h"

namespace lurcher {

std::string report_markdown(const Report& report);

// Text from a user or a device, made safe to stand in a sentence or a table's cell.
std::string markdown_text(std::string_view text);

}  // namespace lurcher
