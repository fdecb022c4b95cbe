#pragma once

#include <string>
#include <vector>

#include "support/names.h"

namespace lurcher {

// What became of one part of a command line.
enum class Fate {
  mapped,       // it is in the workload
  cosmetic,     // it does not change the traffic
  testbed,      // it is about the hosts, and so belongs in the testbed
  warning,      // the workload may differ from what its author had in mind
  unsupported,  // it changes the result, and no workload can say it
};
Names names_of(Fate);

struct Remark {
  Fate fate = Fate::mapped;
  std::string subject;
  std::string note;

  bool operator==(const Remark&) const = default;
};

class Remarks {
 public:
  // Keeps each remark once, however many lines repeat it.
  void add(Fate fate, std::string subject, std::string note = "");

  const std::vector<Remark>& all() const { return remarks_; }
  bool has(Fate fate) const;

  // A line for each remark with a note, and one for the rest of each fate.
  std::vector<std::string> lines() const;

 private:
  std::vector<Remark> remarks_;
};

}  // namespace lurcher
