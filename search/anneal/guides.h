#pragma once

#include <deque>
#include <string>
#include <vector>

#include "search/anneal/strategy.h"

namespace lurcher {

// An observation that the search remembers.
struct Point {
  Observation observation;
  std::vector<Distance> to_known;              // one for each known region
  std::vector<std::vector<std::size_t>> bins;  // of each flow, for the screen
  bool fresh = false;                          // drawn at random, not reached by moves
  std::set<std::string> climbed;  // the guides that a climb has started here for, or led here
};

// Something to climb: a counter, or the shortfall itself.
class Guide {
 public:
  explicit Guide(std::optional<std::string> counter) : counter_(std::move(counter)) {}

  const std::string& name() const;
  std::optional<double> value(const Observation& observation) const;

  // Its value, less what the nearness of known regions accounts for. Always above 0.
  double unexplained(const Point& point) const;

  // Learns its usual level and, with `discounts`, how it rises towards each known region.
  void fit(const std::deque<Point>& points, bool discounts);

  // How likely climbing it is to lead anywhere, judged on the points drawn at random.
  double promise(const std::deque<Point>& points) const;

 private:
  // value = height * choice^(choices broken) * 2^(-octaves outside / reach)
  struct Slope {
    double height = 0;
    double reach = 1;
    double choice = 0;

    double at(Distance distance) const;
  };
  static Slope fit_slope(const std::vector<double>& values, const std::vector<Distance>& distances);

  std::optional<std::string> counter_;
  std::vector<Slope> slopes_;
  double floor_ = 1e-9;
};

// The shortfall, and every counter that moved.
std::vector<Guide> guides_in(const std::deque<Point>& points);

}  // namespace lurcher
