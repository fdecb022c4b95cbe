#include "search/anneal/screen.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lurcher {
namespace {

constexpr std::size_t kWordBins = 8;
constexpr std::size_t kBinsAFeature = 24;
constexpr int kPasses = 4;
constexpr double kLearningRate = 0.01;

// Two octaves a bin, but each MTU its own.
std::size_t bin_of(const ValueType& type, Level level) {
  if (is_word(level)) return std::min(word_index(level), kWordBins - 1);
  const auto width = static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(level)));
  return std::min(kWordBins + (type.scale == Scale::power_of_two ? width : (width + 1) / 2),
                  kBinsAFeature - 1);
}

}  // namespace

std::vector<std::size_t> bins_of(const Workload& workload, const Flow& flow) {
  std::vector<std::size_t> bins;
  std::size_t first = 0;
  for (const Feature& one : all_features()) {
    for (const Level level : one.values(workload, flow)) {
      const std::size_t bin = first + bin_of(one.type, level);
      if (std::ranges::count(bins, bin) == 0) bins.push_back(bin);
    }
    first += kBinsAFeature;
  }
  return bins;
}

Screen::Screen(const Guide& guide, const std::deque<Point>& points)
    : weights_(all_features().size() * kBinsAFeature) {
  std::vector<std::pair<const Point*, double>> examples;
  double mean = 0;
  for (const Point& point : points) {
    if (!point.fresh || !guide.value(point.observation)) continue;
    examples.emplace_back(&point, std::log(guide.unexplained(point)));
    mean += (examples.back().second - mean) / static_cast<double>(examples.size());
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    for (const auto& [point, target] : examples) {
      const auto& bins = *std::ranges::max_element(point->bins, {},
                                                   [&](const auto& flow) { return predict(flow); });
      const double step = kLearningRate / (1 + pass) * (target - mean - predict(bins));
      for (const std::size_t bin : bins) weights_[bin] += step;
    }
  }
}

double Screen::predict(const std::vector<std::size_t>& bins) const {
  double sum = 0;
  for (const std::size_t bin : bins) sum += weights_[bin];
  return sum;
}

double Screen::predict(const Workload& workload) const {
  std::vector<double> by_flow(workload.flows.size());
  std::ranges::transform(workload.flows, by_flow.begin(),
                         [&](const Flow& flow) { return predict(bins_of(workload, flow)); });
  return std::ranges::max(by_flow);
}

}  // namespace lurcher
