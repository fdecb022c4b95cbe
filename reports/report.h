#pragma once

#include "search/campaign/campaign.h"

namespace lurcher {

// What every format of report is made from. The findings are in order, the worst first.
struct Report {
  std::string version;
  Settings settings;
  Capabilities capabilities;
  Standing standing;
  Tally tally;
  Results results;
  std::vector<std::pair<std::string, std::string>> space;  // each setting given, and its values
  std::vector<std::string> losses;
};

// Throws InputError for a campaign that never reached its testbed.
Report load_report(const Journal& journal);

}  // namespace lurcher
