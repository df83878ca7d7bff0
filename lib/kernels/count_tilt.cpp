#include "count_tilt.hpp"

#include <algorithm>
#include <array>

#include "count_kernels.hpp"

namespace factorloom {
namespace {

/// At this distance from the anchor, the less probable state of a variable has a probability below 1e-60.
constexpr double undecided_range = 160;
/// A term whose energy exceeds that of another by this margin is dropped.
constexpr double irrelevant_margin = 40;
/// The rounding error that each bound allows for.
constexpr double relative_error = 1e-12;

/// Bounds the convex function E(c) = -ln(total weight of the labelings with c variables on). Each tilt gives
/// a nearly tangent lower bound (the Chernoff bound), and the chords between tilts give upper bounds.
class CountPruner {
 public:
  CountPruner(std::span<const double> differences, std::span<const double> costs, std::vector<char>& relevant)
      : differences_(differences),
        costs_(costs),
        relevant_(relevant),
        min_energies_(costs.size()),
        lower_bounds_(costs.size()),
        upper_bounds_(costs.size()) {
    const Index best_count = std::ranges::lower_bound(differences, 0.0) - differences.begin();
    for (Index c = best_count; c < std::ssize(differences); ++c)
      min_energies_[c + 1] = min_energies_[c] + differences[c];
    for (Index c = best_count; c > 0; --c) min_energies_[c - 1] = min_energies_[c] - differences[c - 1];
  }

  void run() {
    last_ = std::ssize(differences_) - 1;
    if (!shrink_range()) return;
    std::vector<Interval> intervals = {{compute_tangent(first_), compute_tangent(last_)}};
    std::vector<Interval> loose;
    while (!intervals.empty()) {
      loose.clear();
      for (const Interval& interval : intervals) {
        if (!update_bounds(interval)) loose.push_back(interval);
      }
      drop_dominated();
      shrink_range();
      intervals.clear();
      for (const auto& [left, right] : loose) {
        if (std::find(&relevant_[left.count], &relevant_[right.count] + 1, 1) > &relevant_[right.count])
          continue;
        const Tangent middle = compute_tangent((left.count + right.count) / 2);
        intervals.push_back({left, middle});
        intervals.push_back({middle, right});
      }
    }
  }

 private:
  struct Tangent {
    Index count = 0;
    Index mode = 0;  // the count of the most probable labeling
    double mode_energy = 0;
    double slope = 0;
    double slack = 0;  // bounds E minus the line, at `count` and `count` + 1

    double error(Index c) const {
      return relative_error * (std::abs(mode_energy) + std::abs(slope * (c - mode)));
    }
    double lower_bound(Index c) const { return mode_energy + slope * (c - mode) - error(c); }
    double upper_bound(Index c) const { return mode_energy + slope * (c - mode) + error(c) + slack; }
  };
  using Interval = std::array<Tangent, 2>;

  Tangent compute_tangent(Index count) const {
    const ExponentialTilt tilt = find_tilt(differences_, count);
    const auto is_on = [&](double difference) { return difference - tilt.anchor < tilt.offset; };
    const Index mode = std::ranges::partition_point(differences_, is_on) - differences_.begin();
    return {count, mode, min_energies_[mode] + tilt.log_mode, tilt.multiplier(),
            std::log(50 * (1 + std::sqrt(tilt.variance)))};
  }

  /// Sets the bounds between two tangents, and returns whether they need no further refinement.
  bool update_bounds(const Interval& interval) {
    const auto& [left, right] = interval;
    const double start = left.upper_bound(left.count + 1);
    const double end = right.upper_bound(right.count);
    const double step = 1.0 / std::max<Index>(1, right.count - left.count - 1);
    bool is_tight = true;
    for (Index c = left.count; c <= right.count + 1; ++c) {
      lower_bounds_[c] = std::max(left.lower_bound(c), right.lower_bound(c));
      const double fraction = (c - left.count - 1) * step;
      upper_bounds_[c] = (1 - fraction) * start + fraction * end;
      if (c == left.count) upper_bounds_[c] = left.upper_bound(c);
      if (c > right.count) upper_bounds_[c] = right.upper_bound(c);
      is_tight &= upper_bounds_[c] - lower_bounds_[c] <
                  irrelevant_margin / 2 + 8 * relative_error * std::abs(upper_bounds_[c]);
    }
    return is_tight || right.count - left.count < 2;
  }

  // Without any one variable, E rises from t to c > t by at least E(c) - E(t), and from t to c < t by at
  // least E(c + 1) - E(t + 1), because the ratios of successive weights interlace. A count is dropped if for
  // both states of the variable some other count is far cheaper by one of these rules.
  void drop_dominated() {
    constexpr char state_bits[] = {1, 2};
    std::vector<char> dominated(last_ + 1 - first_);
    const auto sweep = [&](Index from, Index step, Index next) {
      double best[] = {infinity, infinity};
      for (Index c = from; c >= first_ && c <= last_; c += step) {
        for (const int state : {0, 1}) {
          const double cost = costs_[c + state];
          const double margin = irrelevant_margin + relative_error * std::abs(best[state]);
          if (cost + lower_bounds_[c + next] >= best[state] + margin)
            dominated[c - first_] |= state_bits[state];
          best[state] = std::min(best[state], cost + upper_bounds_[c + next]);
        }
      }
    };
    sweep(first_, 1, 0);
    sweep(last_, -1, 1);
    for (Index c = first_; c <= last_; ++c) {
      if (dominated[c - first_] == (state_bits[0] | state_bits[1])) relevant_[c] = 0;
    }
  }

  bool shrink_range() {
    while (first_ <= last_ && !relevant_[first_]) ++first_;
    while (first_ <= last_ && !relevant_[last_]) --last_;
    return first_ <= last_;
  }

  std::span<const double> differences_;
  std::span<const double> costs_;
  std::vector<char>& relevant_;
  std::vector<double> min_energies_;  // by count: the minimum energy, relative to the global minimum
  std::vector<double> lower_bounds_;
  std::vector<double> upper_bounds_;
  Index first_ = 0;  // the range of the relevant counts
  Index last_ = 0;
};

}  // namespace

ExponentialTilt find_tilt(std::span<const double> differences, Index count) {
  ExponentialTilt tilt{.count = count, .anchor = differences[count]};
  const auto position = [&](auto before) {
    return std::ranges::partition_point(differences, before) - differences.begin();
  };
  tilt.begin = position([&](double difference) { return difference - tilt.anchor < -undecided_range; });
  tilt.end = position([&](double difference) { return difference - tilt.anchor <= undecided_range; });
  const auto undecided = differences.subspan(tilt.begin, tilt.end - tilt.begin);

  // Safeguarded Newton iteration. At each end of the initial bracket, all variables on one side of the anchor
  // are nearly deterministic.
  double high = std::log(2.0 * undecided.size());
  double low = -high;
  while (true) {
    const CountMoments moments = compute_count_moments(undecided, tilt.anchor, tilt.offset);
    tilt.variance = moments.variance;
    tilt.log_mode = moments.log_mode;
    const double residual = moments.mean - (count - tilt.begin + 0.5);
    if (std::abs(residual) <= 0.2 * (1 + std::sqrt(moments.variance))) return tilt;
    (residual > 0 ? high : low) = tilt.offset;
    const double next = tilt.offset - residual / moments.variance;
    tilt.offset = next > low && next < high ? next : (low + high) / 2;
  }
}

std::vector<char> find_relevant_counts(std::span<const double> differences, std::span<const double> costs) {
  constexpr Index min_pruned_size = 64;
  std::vector<char> relevant(differences.size());
  for (Index c = 0; c < std::ssize(relevant); ++c) relevant[c] = std::min(costs[c], costs[c + 1]) < infinity;
  if (std::ssize(relevant) > min_pruned_size) CountPruner(differences, costs, relevant).run();
  return relevant;
}

}  // namespace factorloom
