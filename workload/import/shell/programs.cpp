#include "workload/import/shell/programs.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/text.h"

namespace lurcher {
namespace {

constexpr auto kGenerators = std::to_array<std::string_view>(
    {"ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw", kCollieProgram});

}  // namespace

std::string_view program_of(std::string_view word) { return word.substr(word.rfind('/') + 1); }

bool is_generator(std::string_view word) {
  return !has_text(word, " ") && is_listed(kGenerators, program_of(word));
}

bool mentions_generator(std::string_view text) {
  return std::ranges::any_of(kGenerators,
                             [&](std::string_view name) { return has_text(text, name); });
}

bool is_printer(std::string_view word) {
  constexpr auto kPrinters = std::to_array<std::string_view>(
      {"debug", "die", "echo", "err", "error", "fail", "info", "log", "logger", "msg", "print",
       "printf", "say", "usage", "warn", "warning"});
  const std::vector<std::string> parts = split(lower_case(program_of(word)), "_");
  const auto runs = [](const std::string& part) { return part == "run" || part == "exec"; };
  return std::ranges::none_of(parts, runs) &&
         (is_listed(kPrinters, parts.front()) || is_listed(kPrinters, parts.back()));
}

bool is_listed(Names names, std::string_view name) { return std::ranges::count(names, name) > 0; }

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words = split(text, " ");
  std::erase(words, "");
  return words;
}

bool is_flag(std::string_view word) {
  const std::size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) &&
         std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

}  // namespace lurcher
