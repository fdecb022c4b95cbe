#pragma once

#include <optional>
#include <string>

#include "campaign/finding.h"

// The sentences that every report and the terminal share.
namespace lurcher {

// "Throughput collapses to 44% of what is expected when the QP count is at least 64."
std::string headline(const Finding& finding);

// Of a known limit: "8,200" or "256 MiB".
std::string knee_of(const Finding& finding);

// How hard a run hit its victim, and with what. Nothing if it has none.
std::optional<std::string> victim_sentence(const Trial& trial);

std::string coverage_sentence(const Coverage& coverage);
std::optional<std::string> coverage_warning(const Coverage& coverage);

// Warns that the figures are not from an RNIC; nothing if they are.
std::optional<std::string> fidelity_warning(Fidelity fidelity);

std::string symptom_list(const Symptoms& symptoms);
std::string limit_phrase(Limit limit);
std::string counted(std::uint64_t count, std::string_view noun);
std::string spaced(std::string_view name);  // "last hop" for "last_hop"
std::string short_number(double value);     // "1.25k"
std::string rate_or_unknown(std::optional<BitRate> rate);
std::string share_or_unknown(std::optional<double> share);

BitRate total_expected(const Verdict& verdict);

}  // namespace lurcher
