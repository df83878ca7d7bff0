#include "factorloom/factors/convexity.hpp"

#include <algorithm>
#include <array>

#include "binary_view.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace {

/// Combines the energies of all runs of one factor by prefix and suffix sums, without subtraction.
template <Semiring semiring>
class Runs {
 public:
  Runs(const Convexity& factor, Index size) : factor_(factor), size_(size), positions_(size + 1) {}

  void messages(double weight, std::span<const OffOn> in, std::span<OffOn> out) {
    for (Index p = 0; p < size_; ++p) positions_[p + 1].off_before = positions_[p].off_before + in[p].off;
    for (Index p = size_ - 1; p >= 0; --p) positions_[p].off_from = positions_[p + 1].off_from + in[p].off;
    if (factor_.length_costs().empty()) {
      sum_unbounded_runs(in, out);
    } else {
      sum_runs_by_length(weight, in, out);
    }
    // A variable is off if the run is empty, has ended, or has yet to start.
    double ended = weight * factor_.run_cost(0);
    for (Index p = 0; p < size_; ++p) {
      out[p].off = ended + positions_[p + 1].off_from;
      ended = semiring_sum(ended + in[p].off, positions_[p].ending);
    }
    double not_started = infinity;
    for (Index p = size_ - 1; p >= 0; --p) {
      out[p].off = semiring_sum(out[p].off, positions_[p].off_before + not_started);
      not_started = semiring_sum(not_started + in[p].off, positions_[p].starting);
    }
  }

 private:
  struct PositionEnergies {
    double off_before = 0;
    double off_from = 0;
    double starting = 0;  // the factor and the variables from here on, if the run starts here
    double ending = 0;    // the factor and the variables up to here, if the run ends here
  };

  static double semiring_sum(double a, double b) {
    constexpr double negligible_gap = 40;  // e^-40 is below the rounding error, and most gaps are larger
    if (semiring == Semiring::min || std::abs(a - b) > negligible_gap) return std::min(a, b);
    return combine(semiring, a, b);
  }

  void sum_unbounded_runs(std::span<const OffOn> in, std::span<OffOn> out) {
    double running = infinity;
    for (Index p = 0; p < size_; ++p) {
      out[p].on = semiring_sum(running, positions_[p].off_before);
      running = positions_[p].ending = out[p].on + in[p].on;
    }
    running = infinity;
    for (Index p = size_ - 1; p >= 0; --p) {
      const double after = semiring_sum(running, positions_[p + 1].off_from);
      out[p].on += after;
      running = positions_[p].starting = after + in[p].on;
    }
  }

  void sum_runs_by_length(double weight, std::span<const OffOn> in, std::span<OffOn> out) {
    const std::vector<double>& costs = factor_.length_costs();
    std::vector<double> before(std::min(size_, std::ssize(costs)));
    for (Index p = 0; p < size_; ++p) out[p].on = positions_[p].ending = infinity;
    for (Index start = 0; start < size_; ++start) {
      const Index end = std::min(size_, start + std::ssize(costs) - 1);
      double running = positions_[start].off_before;
      for (Index p = start; p < end; ++p) running = (before[p - start] = running) + in[p].on;
      running = infinity;
      for (Index p = end - 1; p >= start; --p) {
        const double cost = weight * costs[p - start + 1];
        const double after = semiring_sum(running, cost + positions_[p + 1].off_from);
        out[p].on = semiring_sum(out[p].on, before[p - start] + after);
        positions_[p].ending = semiring_sum(positions_[p].ending, before[p - start] + in[p].on + cost);
        running = after + in[p].on;
      }
      positions_[start].starting = running;
    }
  }

  const Convexity& factor_;
  Index size_;
  LargeVector<PositionEnergies> positions_;
};

template <Semiring semiring>
void compute_run_messages(const Convexity& factor, const Tile& tile) {
  Runs<semiring> runs(factor, tile.arity());
  compute_binary_messages(tile, factor.label(), semiring,
                          [&](double weight, auto in, auto out) { runs.messages(weight, in, out); });
}

/// The count and the bounds of a set of positions, which determine whether it is a run.
struct Extent {
  Index count = 0;
  Index first = std::numeric_limits<Index>::max();
  Index last = -1;

  Extent with(Index position) const {
    return {count + 1, std::min(first, position), std::max(last, position)};
  }
  double energy(const Convexity& factor) const {
    return count == 0 || last - first + 1 == count ? factor.run_cost(count) : infinity;
  }
};

/// Returns the expected energy over the `uncertain` positions except `excluded`, given the positions `on`.
double compute_expectation(const Convexity& factor, Extent on, std::span<const Index> uncertain,
                           Index excluded, std::span<const OffOn> probabilities) {
  if (uncertain.empty()) return on.energy(factor);
  const Index p = uncertain[0];
  const double if_off = compute_expectation(factor, on, uncertain.subspan(1), excluded, probabilities);
  if (p == excluded) return if_off;
  return probabilities[p].off * if_off + probabilities[p].on * compute_expectation(factor, on.with(p),
                                                                                   uncertain.subspan(1),
                                                                                   excluded, probabilities);
}

}  // namespace

Convexity::Convexity(Options options) : options_(std::move(options)) {
  require(label() >= 0, "convexity factor: label = {}; expected a nonnegative integer", label());
  require_energies(Array::borrow(options_.length_costs), "the length costs");
}

double Convexity::run_cost(Index length) const {
  if (length == 0 && !allows_empty()) return infinity;
  if (length_costs().empty()) return 0;
  return length < std::ssize(length_costs()) ? length_costs()[length] : infinity;
}

double Convexity::energy(Index /*factor*/, Labels labels) const {
  Extent on;
  for (Index p = 0; p < std::ssize(labels); ++p) {
    if (labels[p] == label()) on = on.with(p);
  }
  return on.energy(*this);
}

void Convexity::validate(const Model& model, const Scopes& scopes) const {
  require_label(model, scopes, label(), name());
}

void Convexity::min_messages(const Tile& tile) const { compute_run_messages<Semiring::min>(*this, tile); }
void Convexity::sum_messages(const Tile& tile) const { compute_run_messages<Semiring::sum>(*this, tile); }

void Convexity::expected_energy(const Tile& tile) const {
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    const std::vector<OffOn> in = read_probabilities(tile, lane, label());
    std::vector<Index> fixed_on;
    std::vector<Index> uncertain;
    for (Index p = 0; p < tile.arity(); ++p) {
      if (in[p].on > 0) (in[p].off > 0 ? uncertain : fixed_on).push_back(p);
    }
    for (Index p = 0; p < tile.arity(); ++p) {
      // With three uncertain variables besides p, on-off-on has a positive probability and is forbidden.
      OffOn expected = {infinity, infinity};
      if (uncertain.size() <= 3) {
        Extent others{.count = std::ssize(fixed_on) - (in[p].off == 0)};
        if (others.count > 0) {
          others.first = fixed_on[fixed_on.front() == p ? 1 : 0];
          others.last = fixed_on.end()[fixed_on.back() == p ? -2 : -1];
        }
        expected = {tile.weights[lane] * compute_expectation(*this, others, uncertain, p, in),
                    tile.weights[lane] * compute_expectation(*this, others.with(p), uncertain, p, in)};
      }
      write_row(tile, p, lane, label(), expected);
    }
  }
}

double Convexity::minimise(const CostedFactor& problem, std::span<Label> best) const {
  const Buffer<OffOn> costs = read_costs(problem, label(), best);
  const Index size = std::ssize(costs);
  std::vector<double> off_from(size + 1);
  for (Index p = size - 1; p >= 0; --p) off_from[p] = off_from[p + 1] + costs[p].off;

  double min_energy = problem.weight * run_cost(0) + off_from[0];
  std::array<Index, 2> best_run = {0, 0};
  const auto update_best = [&](double up_to_end, Index start, Index end) {
    if (up_to_end + off_from[end] >= min_energy) return;
    min_energy = up_to_end + off_from[end];
    best_run = {start, end};
  };
  double off_before = 0;
  double open = infinity;  // the energy of the best run through position p, which starts at `opened`
  Index opened = 0;
  for (Index p = 0; p < size; off_before += costs[p++].off) {
    if (length_costs().empty()) {
      if (off_before < open) std::tie(open, opened) = std::pair(off_before, p);
      update_best(open += costs[p].on, opened, p + 1);
    }
    double running = off_before;
    for (Index length = 1; length < std::ssize(length_costs()) && p + length <= size; ++length) {
      running += costs[p + length - 1].on;
      update_best(running + problem.weight * length_costs()[length], p, p + length);
    }
  }
  std::fill(best.begin() + best_run[0], best.begin() + best_run[1], label());
  return compute_costed_energy(*this, problem, best);
}

}  // namespace factorloom
