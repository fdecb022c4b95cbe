#pragma once

#include <string>

#include "support/document.h"

namespace lurcher {

// Reads YAML or JSON, with anchors and merge keys resolved. Throws InputError for bad syntax,
// duplicate keys, and documents past the limits of size, nesting or alias expansion.
Node parse_yaml(const std::string& text, const std::string& file_name);

// The text of a file that the user named, within parse_yaml's limit of size.
std::string read_input_file(const std::string& path);

}  // namespace lurcher
