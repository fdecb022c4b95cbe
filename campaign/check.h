#pragma once

#include <span>
#include <vector>

#include "campaign/known.h"
#include "workload/regions/escape.h"

// What earlier campaigns say of a workload or a space. Nothing is run.
namespace lurcher {

struct Advice {
  Escape change;
  std::optional<BitRate> goodput;  // as predicted after it
  bool ends_every_cause = true;
};

struct WorkloadCheck {
  std::vector<KnownFinding> inside;  // the causes that slow it
  std::vector<KnownFinding>
      at_the_edge;                  // between the last value seen to fail and the first not to
  std::optional<BitRate> expected;  // both are unknown without a model
  std::optional<BitRate> predicted;
  std::vector<Advice> advice;       // single changes that make it faster, the smallest first
  bool has_more_endpoints = false;  // than the campaign's testbed, so the model does not apply
};

enum class Advising { no, yes };

// The first release's campaigns have no model, and then only the findings' conditions are used.
WorkloadCheck check_workload(const Workload& given, std::span<const KnownFinding> known,
                             const std::optional<Model>& model, Advising advising = Advising::yes);

struct SpaceCheck {
  struct Hit {
    KnownFinding finding;
    std::uint64_t draws = 0;
  };
  std::uint64_t draws = 0;
  std::uint64_t slow_draws = 0;
  std::vector<Hit> hits;  // the commonest first
};

// By random draws from the part of the space that the campaign's testbed could run.
SpaceCheck check_space(const Space& space, const Capabilities& capabilities,
                       std::span<const KnownFinding> known, const std::optional<Model>& model);

}  // namespace lurcher
