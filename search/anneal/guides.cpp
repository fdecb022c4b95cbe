#include "search/anneal/guides.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lurcher {
namespace {

// Unknown anomalies only ever add to a counter, so a known one's part is a lower envelope.
constexpr double kEnvelope = 0.3;
constexpr double kNearEnough = 0.15;
constexpr std::size_t kPointsForASlope = 6;
// What noise could have made of the explained part is no evidence of anything else.
constexpr double kExplainedMargin = 1.25;
constexpr double kFloorShare = 0.1;  // of the mean
// A counter that the traffic's rate predicts this well merely counts the traffic.
constexpr double kCountsTraffic = 0.55;

double mean(const std::vector<double>& values) {
  return values.empty() ? 0
                        : std::accumulate(values.begin(), values.end(), 0.0) /
                              static_cast<double>(values.size());
}

double correlation(const std::vector<double>& x, const std::vector<double>& y) {
  const double mean_x = mean(x);
  const double mean_y = mean(y);
  double xy = 0;
  double xx = 0;
  double yy = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    xy += (x[i] - mean_x) * (y[i] - mean_y);
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
  }
  return xx > 0 && yy > 0 ? xy / std::sqrt(xx * yy) : 0;
}

// The share of y's variance that a and b account for together.
double explained_variance(const std::vector<double>& y, const std::vector<double>& a,
                          const std::vector<double>& b) {
  const double ya = correlation(y, a);
  const double yb = correlation(y, b);
  const double ab = correlation(a, b);
  return ab * ab > 0.99 ? ya * ya : (ya * ya + yb * yb - 2 * ya * yb * ab) / (1 - ab * ab);
}

}  // namespace

const std::string& Guide::name() const {
  static const std::string kShortfall = "(shortfall)";
  return counter_ ? *counter_ : kShortfall;
}

std::optional<double> Guide::value(const Observation& observation) const {
  if (!counter_) return observation.shortfall;
  const auto found = observation.counters.find(*counter_);
  return found == observation.counters.end() ? std::nullopt : std::optional(found->second);
}

double Guide::Slope::at(Distance distance) const {
  return height * std::pow(choice, distance.choices) * std::exp2(-distance.octaves / reach);
}

double Guide::unexplained(const Point& point) const {
  double left = value(point.observation).value_or(0);
  for (std::size_t i = 0; i < slopes_.size(); ++i)
    left -= kExplainedMargin * slopes_[i].at(point.to_known[i]);
  return std::max(left, 0.0) + floor_;
}

Guide::Slope Guide::fit_slope(const std::vector<double>& values,
                              const std::vector<Distance>& distances) {
  Slope best;
  double most_explained = 0;
  for (const double reach : {0.5, 1.0, 2.0, 4.0}) {
    for (const double choice : {0.05, 0.25, 0.5}) {
      Slope slope{1, reach, choice};
      std::vector<double> heights;
      double weight = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        const double nearness = slope.at(distances[i]);
        if (nearness >= kNearEnough) heights.push_back(values[i] / nearness);
        weight += nearness * nearness;
      }
      if (heights.size() < kPointsForASlope) continue;
      const auto envelope =
          heights.begin() + std::lround(kEnvelope * static_cast<double>(heights.size() - 1));
      std::ranges::nth_element(heights, envelope);
      slope.height = std::max(*envelope, 0.0);
      if (const double explained = slope.height * slope.height * weight;
          explained > most_explained) {
        most_explained = explained;
        best = slope;
      }
    }
  }
  return best;
}

void Guide::fit(const std::deque<Point>& points, bool discounts) {
  std::vector<const Point*> known;
  std::vector<double> left;
  for (const Point& point : points) {
    if (const std::optional<double> seen = value(point.observation)) {
      known.push_back(&point);
      left.push_back(std::max(*seen, 0.0));
    }
  }
  floor_ = std::max(kFloorShare * mean(left), 1e-9);
  slopes_.clear();
  for (std::size_t region = 0; discounts && region < points.front().to_known.size(); ++region) {
    std::vector<Distance> distances(known.size());
    std::ranges::transform(known, distances.begin(),
                           [&](const Point* point) { return point->to_known[region]; });
    const Slope& slope = slopes_.emplace_back(fit_slope(left, distances));
    for (std::size_t i = 0; i < left.size(); ++i) left[i] -= slope.at(distances[i]);
  }
}

double Guide::promise(const std::deque<Point>& points) const {
  if (!counter_) return 0.3;
  std::vector<double> level;
  std::vector<double> logarithm;
  std::vector<double> shortfall;
  std::vector<double> requests;
  std::vector<double> bytes;
  for (const Point& point : points) {
    const Observation& seen = point.observation;
    if (!point.fresh || !value(seen)) continue;
    level.push_back(*value(seen));
    logarithm.push_back(std::log1p(std::max(level.back(), 0.0)));
    shortfall.push_back(seen.shortfall.value_or(0));
    requests.push_back(std::log1p(seen.requests_per_s));
    bytes.push_back(std::log1p(seen.bytes_per_s));
  }
  if (explained_variance(logarithm, requests, bytes) > kCountsTraffic) return 0;
  return 0.5 + std::max(correlation(level, shortfall), 0.0);
}

std::vector<Guide> guides_in(const std::deque<Point>& points) {
  std::vector<Guide> guides{Guide(std::nullopt)};
  std::set<std::string_view> moved;
  for (const Point& point : points) {
    for (const auto& [name, value] : point.observation.counters) {
      if (value > 0 && moved.insert(name).second) guides.emplace_back(name);
    }
  }
  return guides;
}

}  // namespace lurcher
