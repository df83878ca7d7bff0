#include "convex_cost.hpp"

#include <algorithm>
#include <ranges>

namespace factorloom::dual {

ConvexCost ConvexCost::find_convex_interval(std::span<const double> by_count, Index count) {
  // Each slope is compared with the steepest so far, so that rounding errors cannot accumulate.
  const auto find_end = [&](Index step, double& max_slope) {
    Index end = count;
    for (; end + step >= 0 && end + step < std::ssize(by_count) && by_count[end + step] < infinity;
         end += step) {
      const double rise = by_count[end + step] - by_count[end];
      const double rounding = 4 * std::numeric_limits<double>::epsilon() *
                              (std::abs(by_count[end]) + std::abs(by_count[end + step]));
      if (rise + rounding < max_slope) break;
      max_slope = std::max(max_slope, rise - rounding);
    }
    return end;
  };
  double max_slope = -infinity;
  const Index high = find_end(1, max_slope);
  max_slope = high > count ? by_count[count] - by_count[count + 1] : -infinity;
  const Index low = find_end(-1, max_slope);
  return {low, {by_count.begin() + low, by_count.begin() + high + 1}};
}

std::optional<ConvexCost> ConvexCost::create_if_convex(std::span<const double> by_count) {
  const auto cheapest = std::ranges::min_element(by_count);
  if (*cheapest == infinity) return std::nullopt;
  ConvexCost cost = find_convex_interval(by_count, cheapest - by_count.begin());
  if (cost.costs.size() + std::ranges::count(by_count, infinity) < by_count.size()) return std::nullopt;
  return cost;
}

Index ConvexCost::find_best_count(std::span<double> members) const {
  Index first = 0;  // the members before this are chosen, and those from `end` on are not
  Index end = std::ssize(members);
  while (first < end) {
    const Index middle = (first + end) / 2;
    std::nth_element(members.begin() + first, members.begin() + middle, members.begin() + end);
    if (middle < low || (middle < high() && members[middle] + slope(middle) < 0)) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

double ConvexCost::compute_lagrangian_minimum(double multiplier) const {
  const Index count = *std::ranges::partition_point(std::views::iota(low, high() + 1),
                                                    [&](Index c) { return slope(c) + multiplier < 0; });
  return (*this)(count) + multiplier * count;
}

// Newton's method on the sum of the marginals, which is piecewise linear in the shift, inside a bracket.
double ConvexCost::project(std::span<const double> targets, double penalty, double shift) const {
  constexpr int max_steps = 60;
  double lower = -infinity;
  double upper = infinity;
  for (int step = 0; step < max_steps; ++step) {
    double sum = 0;
    double fractional = 0;
    double nearest_on = infinity;  // of the marginals that are at one or at zero
    double nearest_off = -infinity;
    for (const double target : targets) {
      const double marginal = target - shift;
      sum += std::clamp(marginal, 0.0, 1.0);
      fractional += marginal > 0 && marginal < 1 ? 1 : 0;
      nearest_on = std::min(nearest_on, marginal >= 1 ? target : infinity);
      nearest_off = std::max(nearest_off, marginal <= 0 ? target : -infinity);
    }
    const double rate = std::max(fractional, 1e-9);
    const Index count = *std::ranges::partition_point(std::views::iota(low, high() + 1), [&](Index c) {
      return c + rate * (slope(c) / penalty - shift) < sum;
    });
    double next = std::max(shift + (sum - count) / rate, slope(count - 1) / penalty);
    if (fractional == 0) next = std::clamp(next, nearest_off - 0.5, nearest_on - 0.5);
    if (std::abs(next - shift) <= 1e-10 * (1 + std::abs(shift))) return next;
    (next > shift ? lower : upper) = shift;
    shift = next > lower && next < upper ? next : (lower + upper) / 2;
  }
  return shift;
}

}  // namespace factorloom::dual
