#include "relaxation.hpp"

#include <numeric>

#include "admm_solver.hpp"
#include "block_ascent.hpp"
#include "factorloom/kernels/counting.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "local_search.hpp"
#include "rounding.hpp"

namespace factorloom::dual {
namespace {

constexpr double proof_tolerance = 1e-10;

/// Schedules an action at geometrically growing intervals of iterations.
class Schedule {
 public:
  Schedule(Index first, double growth) : step_(first), next_(first), growth_(growth) {}

  bool is_due(Index iteration) {
    if (iteration < next_) return false;
    next_ = iteration + std::max(step_, static_cast<Index>(iteration * growth_));
    return true;
  }

 private:
  Index step_;
  Index next_;
  double growth_;
};

class RunningMean {
 public:
  void add(std::span<const double> values) {
    if (count_++ == 0) return sums_.assign(values.begin(), values.end());
    std::ranges::transform(sums_, values, sums_.begin(), std::plus());
  }
  /// Writes the mean and resets it. Returns false if nothing was added.
  bool take(std::span<double> mean) {
    if (count_ == 0) return false;
    std::ranges::transform(sums_, mean.begin(), [&](double sum) { return sum / count_; });
    count_ = 0;
    return true;
  }

 private:
  LargeVector<double> sums_;
  Index count_ = 0;
};

/// Returns the second smallest cost minus the smallest, or infinity if there is no second.
double compute_margin(std::span<const double> costs) {
  double minimum = infinity;
  double second = infinity;
  for (const double cost : costs) {
    second = std::min(second, std::max(minimum, cost));
    minimum = std::min(minimum, cost);
  }
  return second - minimum;
}

/// Returns the median margin of the variables without a tie, or zero if there are none.
double compute_median_margin(const LabelTable& costs) {
  std::vector<double> margins;
  for (Variable v = 0; v < costs.size(); ++v) {
    if (const double value = compute_margin(costs[v]); value > 0 && value < infinity)
      margins.push_back(value);
  }
  if (margins.empty()) return 0;
  std::ranges::nth_element(margins, margins.begin() + std::ssize(margins) / 2);
  return margins[margins.size() / 2];
}

class Relaxation {
 public:
  Relaxation(const Run& run, const Subproblems& subproblems, Propagator& propagator, SolverState& state)
      : run_(run),
        subproblems_(subproblems),
        state_(state),
        multipliers_(subproblems),
        ascent_(subproblems, multipliers_),
        rounding_(subproblems, multipliers_, propagator),
        order_(subproblems.graph.variable_count()),
        random_(run.control().seed) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  /// Runs block-coordinate ascent while it makes good progress.
  void run_block_ascent() {
    Schedule rounds(1, 3);
    // A high-arity factor divides its update among many variables, so the bound rises slowly instead of
    // stalling.
    const double good_progress = subproblems_.high_arity_factors.empty() ? 0.01 : 0.2;
    double first_bound = -infinity;
    double last_bound = -infinity;
    state_.iterate([&](Index iteration) {
      ascent_.iterate(run_);
      const double bound = multipliers_.compute_bound(run_);
      state_.raise_bound(bound);
      if (iteration == 1) first_bound = bound;
      const bool stalled =
          !(bound - last_bound > good_progress * (bound - first_bound) + 1e-10 * run_.scale().resolution);
      if (rounds.is_due(iteration) || stalled) round();
      last_bound = bound;
      return stalled;
    });
  }

  /// Runs ADMM until the relaxation is solved or the bound stalls.
  void run_admm(double tolerance, double extra_memory_bytes) {
    if (state_.must_stop()) return;
    const double scale = estimate_typical_cost();
    AdmmSolver admm(run_, subproblems_, multipliers_, scale, extra_memory_bytes);
    Schedule checks(10, 0.1);
    Schedule rounds(20, 0.5);
    Schedule stall_tests(250, 1);
    double tested_bound = -infinity;
    double last_distance = infinity;
    LargeVector<double> kept;
    RunningMean mean;  // the multipliers oscillate, so their mean often has the better bound
    state_.iterate([&](Index iteration) {
      admm.iterate();
      if (iteration > 100 && iteration % 4 == 0) mean.add(multipliers_.values);
      if (!checks.is_due(iteration) && !state_.is_out_of_iterations()) return false;
      kept = multipliers_.values;
      if (mean.take(multipliers_.values)) {
        polish_bound();
        std::ranges::copy(kept, multipliers_.values.begin());
      }
      polish_bound();
      if (run_.interrupted()) return true;

      const auto [energy, disagreement] = admm.evaluate_primal();
      const double allowed_gap = tolerance * std::max(scale, state_.get_magnitude(state_.bound()));
      // Marginals that still disagree a little can have an energy well below the relaxation's, and the bound
      // passes that on its way up. So the two must have been close at the last check too.
      const double distance = std::abs(energy - state_.bound());
      bool done = disagreement * disagreement <= tolerance / 10 && distance <= allowed_gap &&
                  last_distance <= 3 * allowed_gap;
      last_distance = distance;
      if (stall_tests.is_due(iteration)) {
        // An early good bound can persist while the marginals are still far from convergence.
        const bool stalled = state_.bound() - std::exchange(tested_bound, state_.bound()) < allowed_gap;
        done |= stalled && distance <= 30 * allowed_gap;
      }
      if (rounds.is_due(iteration) || done) round(&admm.marginals(), admm.penalty());
      if (done && (tolerance <= proof_tolerance || state_.energy() - state_.bound() > allowed_gap))
        return true;
      if (done) tolerance = proof_tolerance;  // the gap is about to close
      std::ranges::copy(kept, multipliers_.values.begin());
      return false;
    });
  }

  /// Rounds in random orders. While there is no allowed labeling, the work limit doubles each time.
  void round_in_random_orders() {
    constexpr int attempts = 6;
    for (int attempt = 0; attempt < attempts && !state_.is_proven() && !run_.interrupted(); ++attempt) {
      const Index run = 1 + std::ssize(order_) / 1000;  // consecutive variables, for cache locality
      std::vector<Index> firsts;
      for (Index first = 0; first < std::ssize(order_); first += run) firsts.push_back(first);
      random_.shuffle(firsts);
      auto next = order_.begin();
      for (const Index first : firsts) {
        for (Index v = first; v < std::min(first + run, std::ssize(order_)); ++v)
          *next++ = static_cast<Variable>(v);
      }
      search({order_}, state_.energy() < infinity ? 1 : Index{2} << attempt);
    }
  }

 private:
  /// Two ascent iterations give a far better bound than the ADMM multipliers. They would disturb the
  /// convergence of ADMM, so the caller restores the multipliers.
  void polish_bound() {
    for (int i = 0; i < 2; ++i) ascent_.iterate(run_);
    state_.raise_bound(multipliers_.compute_bound(run_));
  }

  double estimate_typical_cost() const {
    const double cost =
        std::max(compute_median_margin(subproblems_.unaries), compute_median_margin(ascent_.beliefs()));
    return cost > 0 ? cost : run_.scale().unit;
  }

  /// Alternates between the order of decreasing confidence and the model's order, which is better on grids.
  void round(const LabelTable* marginals = nullptr, double marginal_weight = 0) {
    if (state_.is_proven() || run_.interrupted()) return;
    if (!subproblems_.counts.empty()) repair_counts(marginals);
    std::iota(order_.begin(), order_.end(), 0);
    if (roundings_++ % 2 == 0) {
      std::vector<OffOn> confidences(order_.size());
      for (const Variable v : order_)
        confidences[v].off =
            marginals != nullptr ? std::ranges::max((*marginals)[v]) : compute_margin(ascent_.beliefs()[v]);
      std::vector<Ranked> ranked;
      rank_by_difference(confidences, ranked);
      std::ranges::transform(ranked, order_.begin(), &Ranked::position);
      // Many variables are ranked only coarsely, so that they are still visited in the order of memory.
      const Index size = std::ssize(order_);
      for (Index first = 0, run = size / 16; run > 1000 && first < size; first += run) {
        std::sort(order_.begin() + first, order_.begin() + std::min(size, first + run));
      }
    }
    search({order_, marginals, marginal_weight}, 1);
  }

  /// Greedy repair satisfies several large counts at once, whose violation the search detects too late.
  void repair_counts(const LabelTable* marginals) {
    labels_.resize(order_.size());
    for (Variable v = 0; v < std::ssize(labels_); ++v) {
      labels_[v] =
          marginals != nullptr
              ? static_cast<Label>(std::ranges::max_element((*marginals)[v]) - (*marginals)[v].begin())
              : best_label(ascent_.beliefs()[v]);
    }
    LocalSearch local(subproblems_, labels_);
    local.repair_counts(run_);
    if (state_.update_incumbent(labels_) == infinity) return;
    local.improve(run_);
    state_.update_incumbent(labels_);
  }

  void search(const Rounding::Hint& hint, Index effort) {
    const Index work = effort * (100'000 + 30 * std::ssize(multipliers_.values));
    const Rounding::Outcome outcome = rounding_.search(run_, hint, work, labels_);
    if (outcome == Rounding::Outcome::infeasible) state_.raise_bound(infinity);
    if (outcome == Rounding::Outcome::limit_reached && state_.energy() == infinity) {
      labels_.assign(order_.size(), 0);  // allowed by most parity and convexity factors
      if (state_.update_incumbent(labels_) == infinity) return;
    } else if (outcome != Rounding::Outcome::found) {
      return;
    }
    LocalSearch(subproblems_, labels_).improve(run_);
    state_.update_incumbent(labels_);
  }

  const Run& run_;
  const Subproblems& subproblems_;
  SolverState& state_;
  Multipliers multipliers_;
  BlockAscent ascent_;
  Rounding rounding_;
  std::vector<Variable> order_;
  std::vector<Label> labels_;
  Index roundings_ = 0;
  Random random_;
};

}  // namespace

void solve_relaxation(const Run& run, double tolerance, double extra_memory_bytes, SolverState& state) {
  Subproblems subproblems(run);
  if (run.interrupted()) return;
  Propagator propagator(subproblems, run);
  if (subproblems.constant == infinity || !propagator.propagate()) {
    if (!run.interrupted()) state.raise_bound(infinity);
    return;
  }
  for (Variable v = 0; v < subproblems.graph.variable_count(); ++v) {
    for (Label l = 0; l < std::ssize(subproblems.unaries[v]); ++l) {
      if (!propagator.allows(v, l)) subproblems.unaries[v][l] = infinity;
    }
  }
  if (run.interrupted()) return;
  Relaxation relaxation(run, subproblems, propagator, state);
  relaxation.run_block_ascent();
  relaxation.run_admm(tolerance, extra_memory_bytes);
  relaxation.round_in_random_orders();
}

}  // namespace factorloom::dual
