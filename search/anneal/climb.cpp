#include "search/anneal/climb.h"

#include <algorithm>
#include <cmath>

namespace lurcher {
namespace {

// Energy is minus the guide's logarithm, so at first a move that loses a tenth is taken one time
// in three. The chain is cold after about 45 steps.
constexpr double kHottest = 0.1;
constexpr double kColdest = 0.01;
constexpr double kCooling = 0.95;

// A change of more than this, in the logarithm, is more than a counter's noise.
constexpr double kRealChange = 0.35;
constexpr double kFollowUp = 30;
constexpr double kSpent = 0.02;

Move::Way opposite(Move::Way way) { return way == Move::Way::up ? Move::Way::down : Move::Way::up; }

}  // namespace

Climb::Climb(Workload start, double height, bool orders_moves)
    : current_(std::move(start)),
      height_(height),
      orders_moves_(orders_moves),
      temperature_(kHottest) {}

double Climb::appeal(const Move& move) const {
  const auto found = appeal_.find({move.feature, move.way});
  return found == appeal_.end() ? move.weight : found->second;
}

std::optional<Workload> Climb::propose(const Frontier& frontier, Random& random) {
  if (temperature_ < kColdest) return std::nullopt;
  const std::vector<Move> moves = frontier.moves_from(current_);
  std::vector<double> weights(moves.size());
  std::ranges::transform(moves, weights.begin(), [&](const Move& move) { return appeal(move); });
  while (std::ranges::max(weights) > kSpent) {
    const std::size_t chosen = random.weighted(weights);
    last_ = moves[chosen];
    if (auto next = frontier.make(last_, current_, random)) return next;
    weights[chosen] = appeal_[{last_.feature, last_.way}] = 0;
  }
  return std::nullopt;
}

void Climb::observe(const Workload& workload, double height, Random& random) {
  const double gain = std::log(height / height_);
  if (orders_moves_) {
    const bool has_a_way = last_.way != Move::Way::other;
    appeal_[{last_.feature, last_.way}] = has_a_way && gain > kRealChange ? kFollowUp : 0;
    if (has_a_way) {
      const auto back = appeal_.try_emplace({last_.feature, opposite(last_.way)},
                                            gain < -kRealChange ? kFollowUp : kSpent);
      if (gain > kRealChange) back.first->second = 0;
    }
  }
  if (random.chance(std::exp(gain / temperature_))) {
    current_ = workload;
    height_ = height;
  }
  // Progress keeps the chain warm.
  if (gain < kRealChange) temperature_ *= kCooling;
}

}  // namespace lurcher
