#pragma once

#include <map>

#include "search/anneal/hill.h"
#include "search/anneal/moves.h"

namespace lurcher {

// One annealing chain, from a hot start to a cold end, on one guide.
class Climb {
 public:
  // With `orders_moves`, each feature is tried once before any is tried again, and a move that
  // changed the guide is followed up at once.
  Climb(Workload start, double height, bool orders_moves);

  // Nothing once the chain has cooled, or has tried every likely move in vain.
  std::optional<Workload> propose(const Frontier& frontier, Random& random);

  // The guide's value at the last proposal.
  void observe(const Workload& workload, double height, Random& random);

 private:
  double appeal(const Move& move) const;

  Workload current_;
  double height_;
  bool orders_moves_;
  double temperature_;
  Move last_;
  std::map<std::pair<std::string, Move::Way>, double> appeal_;
};

// The same annealing on a hill of the model, where steps cost no experiment. It ends on the
// hill's top, or as near as it got.
std::optional<Workload> rehearse(const Hill& hill, Falloff falloff, const Frontier& frontier,
                                 Random& random);

}  // namespace lurcher
