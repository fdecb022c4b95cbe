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

constexpr int kRehearsalStarts = 30;
constexpr int kRehearsalSteps = 300;
// The model is flat in most settings, and wandering there would undo the sampler's weights.
constexpr double kSideways = 0.1;

Move::Way opposite(Move::Way way) { return way == Move::Way::up ? Move::Way::down : Move::Way::up; }

std::vector<double> weights_of(const std::vector<Move>& moves) {
  std::vector<double> weights(moves.size());
  std::ranges::transform(moves, weights.begin(), &Move::weight);
  return weights;
}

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

std::optional<Workload> rehearse(const Hill& hill, Falloff falloff, const Frontier& frontier,
                                 Random& random) {
  std::optional<Workload> current;
  double height = 0;
  for (int draw = 0; draw < kRehearsalStarts && height < 1; ++draw) {
    std::optional<Workload> drawn = frontier.fresh(random);
    if (!drawn) break;
    if (const double here = hill.nearness(*drawn, falloff); here >= height) {
      current = std::move(drawn);
      height = here;
    }
  }
  std::vector<Move> moves;
  std::vector<double> weights;
  double temperature = kHottest;
  for (int step = 0; current && height < 1 && step < kRehearsalSteps; ++step) {
    if (moves.empty()) {
      moves = frontier.moves_from(*current);
      weights = weights_of(moves);
    }
    std::optional<Workload> next = frontier.make(moves[random.weighted(weights)], *current, random);
    temperature = std::max(temperature * kCooling, kColdest);
    if (!next) continue;
    const double there = hill.nearness(*next, falloff);
    if (!random.chance(there == height ? kSideways : std::pow(there / height, 1 / temperature)))
      continue;
    current = std::move(next);
    height = there;
    moves.clear();
  }
  return current;
}

}  // namespace lurcher
