#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <system_error>

namespace lurcher {
namespace {

// Edits are insertions, deletions, substitutions and swaps of two neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t substitute = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, substitute});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (;;) {
    const std::size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + separator.size());
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string abridged(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) return std::string(text);
  const auto character_start = [&](std::size_t index) {
    while (index > 0 && (text[index] & 0xC0) == 0x80) --index;  // a UTF-8 continuation byte
    return index;
  };
  return fmt::format("{}...{}", text.substr(0, character_start(longest / 2)),
                     text.substr(character_start(text.size() - longest / 2)));
}

std::string_view nearest_name(std::string_view typed, Names names) {
  constexpr std::size_t kLongestCompared = 64;
  const std::string lower = lower_case(typed.substr(0, kLongestCompared));
  return *std::ranges::min_element(names, {}, [&](std::string_view name) {
    // "depth" is nearer to "send_depth" than its five missing letters suggest.
    const std::string candidate = lower_case(name);
    const bool part = std::min(lower.size(), name.size()) > 2 &&
                      (candidate.find(lower) != std::string::npos || lower.starts_with(candidate));
    return edit_distance(lower, candidate) * (part ? 1 : 4);
  });
}

std::string unknown_name(std::string_view what, std::string_view typed, Names names) {
  constexpr std::size_t kMostListed = 10;
  std::string message = fmt::format("unknown {} '{}'; ", what, abridged(typed, kLongestNameShown));
  if (names.empty()) return message + "there is none";
  message += fmt::format("did you mean '{}'?", nearest_name(typed, names));
  if (names.size() > 1 && names.size() <= kMostListed) {
    message += fmt::format(" (one of: {})", fmt::join(names, ", "));
  }
  return message;
}

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

}  // namespace lurcher
