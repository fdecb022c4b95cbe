#include "search/anneal/annealer.h"

#include <algorithm>

#include "search/anneal/climb.h"
#include "search/anneal/price.h"
#include "search/anneal/screen.h"

namespace lurcher {
namespace {

// Common anomalies fall to random draws sooner than to a climb.
constexpr int kFirstDraws = 60;
constexpr int kDrawsARound = 40;
constexpr int kScreenedDraws = 12;
constexpr double kScreenedShare = 0.6;
// The memory is bounded so that an experiment's cost does not grow with the campaign.
constexpr std::size_t kMostPoints = 1500;

class Annealer : public Strategy {
 public:
  Annealer(const Sampler& sampler, StrategyOptions options, std::uint64_t seed)
      : options_(std::move(options)), frontier_(sampler), random_(seed) {}

  std::optional<Workload> propose() override {
    if (draws_left_ == 0 && !climb_) start_climb();
    if (climb_) {
      if (auto next = climb_->propose(frontier_, random_)) return next;
      start_round();
    }
    --draws_left_;
    return draw();
  }

  void observe(const Observation& observation) override {
    price_.observe(observation.workload, observation.duration);
    if (points_.size() == kMostPoints) points_.pop_front();
    Point& point = points_.emplace_back(Point{.observation = observation, .fresh = !climb_});
    // A disturbed run, or one inside a region, says nothing of the slopes around it.
    if (observation.anomalous) point.observation.shortfall.reset();
    locate(point);
    for (const Flow& flow : observation.workload.flows)
      point.bins.push_back(bins_of(observation.workload, flow));
    if (!climb_) return;
    point.climbed.insert(guide_->name());
    climb_->observe(observation.workload, guide_->unexplained(point), random_);
  }

  void avoid(const std::vector<Region>& regions) override {
    frontier_.avoid(regions);
    for (Point& point : points_) locate(point);
    if (guide_) start_round();
  }

 private:
  void locate(Point& point) const {
    point.to_known.clear();
    for (const Region& region : frontier_.known()) {
      point.to_known.push_back(distance_to(region, point.observation.workload));
    }
  }

  std::optional<Workload> affordable_draw() {
    std::optional<Workload> workload = frontier_.fresh(random_);
    while (workload && options_.time_is_the_budget &&
           !random_.chance(price_.usual_over(*workload))) {
      workload = frontier_.fresh(random_);
    }
    return workload;
  }

  std::optional<Workload> draw() {
    if (!screen_ || !random_.chance(kScreenedShare)) return affordable_draw();
    std::optional<Workload> best;
    std::optional<double> best_guess;
    for (int i = 0; i < kScreenedDraws; ++i) {
      std::optional<Workload> workload = affordable_draw();
      if (!workload) break;
      if (const double guess = screen_->predict(*workload); guess > best_guess) {
        best_guess = guess;
        best = std::move(workload);
      }
    }
    return best;
  }

  void choose_guide() {
    std::vector<Guide> guides = guides_in(points_);
    std::vector<double> weights(guides.size());
    std::ranges::transform(guides, weights.begin(), [&](const Guide& guide) {
      return options_.uses(Idea::guide_choice) ? guide.promise(points_) : 1;
    });
    guide_ = guides[random_.weighted(weights)];
    guide_->fit(points_, options_.uses(Idea::discount));
  }

  void start_round() {
    climb_.reset();
    draws_left_ = kDrawsARound;
    choose_guide();
    if (options_.uses(Idea::screening)) screen_.emplace(*guide_, points_);
  }

  void start_climb() {
    if (!guide_) choose_guide();
    Point* start = nullptr;
    for (Point& point : points_) {
      if (point.climbed.contains(guide_->name()) || frontier_.is_known(point.observation.workload))
        continue;
      const bool better = start == nullptr || !options_.uses(Idea::archive) ||
                          guide_->unexplained(point) > guide_->unexplained(*start);
      if (better) start = &point;
    }
    if (start == nullptr) return start_round();
    start->climbed.insert(guide_->name());
    climb_.emplace(start->observation.workload, guide_->unexplained(*start),
                   options_.uses(Idea::move_order));
  }

  StrategyOptions options_;
  Frontier frontier_;
  Random random_;
  Price price_;
  std::deque<Point> points_;
  int draws_left_ = kFirstDraws;
  std::optional<Guide> guide_;
  std::optional<Screen> screen_;
  std::optional<Climb> climb_;
};

}  // namespace

std::unique_ptr<Strategy> make_annealer(const Sampler& sampler, const StrategyOptions& options,
                                        std::uint64_t seed) {
  return std::make_unique<Annealer>(sampler, options, seed);
}

}  // namespace lurcher
