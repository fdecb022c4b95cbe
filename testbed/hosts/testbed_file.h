#pragma once

#include <string>

#include "testbed/hosts/setup.h"

namespace lurcher {

// Throws InputError, with the file and the line. Starts no agent.
HostsSetup parse_testbed_file(const std::string& text, const std::string& file_name);

}  // namespace lurcher
