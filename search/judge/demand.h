#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "search/judge/baseline.h"

namespace lurcher {

// What can hold a healthy flow back.
enum class Limit { wire, pcie, packet_rate, cpu, posting, window, pacing };
Names names_of(Limit);

// NICs differ in what a batch, an acknowledgement or a queue ahead costs, so a flow's due is a
// range. Only a rate well under its low end is a collapse; only one near its high end is health.
enum class Outlook { best, worst };

// Something that flows share.
struct Resource {
  enum class Way { out, in, both };
  Limit limit = Limit::wire;
  std::string endpoint;
  Way way = Way::both;

  auto operator<=>(const Resource&) const = default;
};

// What one flow asks of the testbed.
struct Demand {
  std::map<Resource, Seconds> shared;      // for each request, of what can hold it back
  std::map<Resource, Seconds> incidental;  // acknowledgements, which slip past a full link
  std::map<Limit, double> own;             // requests a second that it cannot exceed even alone

  Seconds slowest_stage() const;
};

struct DemandOptions {
  Outlook outlook = Outlook::best;
  // Flows whose senders were seen waiting on full queues; their threads were not the limit.
  std::vector<bool> queues_were_full;
};

std::vector<Demand> demands_of(const Workload& workload, const Capabilities& capabilities,
                               const Baseline& baseline, const DemandOptions& options);

}  // namespace lurcher
