#pragma once

#include <algorithm>

#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace example {

using namespace factorloom;

/// The maximum label of the scope minus the minimum.
struct Spread final : Offering<MapOracle> {
  std::string name() const override { return "spread"; }
  double energy(Index, Labels x) const override { return std::ranges::max(x) - std::ranges::min(x); }

  // Within a window of labels, each variable takes its minimum-cost label. The weight is positive: see
  // `Tile`.
  double minimise(const CostedFactor& problem, std::span<Label> best) const override {
    double min_total = infinity;
    std::vector<Label> x(best.size());
    std::ranges::fill(best, 0);
    for (Label high = 0; high < std::ranges::max(problem.label_counts); ++high) {
      for (Label low = 0; low <= high && low < std::ranges::min(problem.label_counts); ++low) {
        double total = problem.weight * (high - low);
        for (std::size_t p = 0; p < x.size(); ++p) {
          const double* costs = problem.costs[p];
          x[p] = std::min_element(costs + low, costs + std::min(high + 1, problem.label_counts[p])) - costs;
          total += costs[x[p]];
        }
        if (total < min_total) std::ranges::copy(x, best.begin());
        min_total = std::min(min_total, total);
      }
    }
    return min_total;
  }
};

}  // namespace example
