#include "count_bound.hpp"

#include <numeric>

#include "tree_packing.hpp"

namespace factorloom::dual {
namespace {

constexpr int trial_roots = 20;
constexpr int roots_per_round = 50;
constexpr int max_packing_rounds = 40;
/// The limit on roots times nodes, which takes under a minute.
constexpr double max_packing_work = 3e8;
/// Packing stops when a round closes less than this fraction of the remaining gap.
constexpr double min_round_gain = 0.02;

/// Converts a bound on the disagreement graph into a bound on the whole subproblem.
///
/// Let F be the subproblem's energy at the bracket's multiplier, A the counted set of the lower side, and B
/// the union of A and the disagreement graph. By submodularity F(x) >= F(x in B, with A) + F(x with B) + F(x
/// in A) - F(A) - F(B). The piecewise linear bound applies to the first term. A labeling can descend one of
/// its slopes by counting variables outside B, or by omitting some of A. One cut at a shifted multiplier
/// gives the maximum that this saves.
class BoundLifting {
 public:
  BoundLifting(CardinalityRelaxation& relaxation, const CardinalityRelaxation::Bracket& bracket,
               const SizedGraph& graph)
      : lagrangian_unaries_(relaxation),
        multiplier_(bracket.multiplier),
        lower_count_(bracket.lower.count),
        nodes_(graph.node_count()) {
    const double with_all = bracket.lower.energy + multiplier_ * lower_count_ +
                            std::reduce(graph.costs.begin(), graph.costs.end());
    const double rounding = 1e-10 * (std::abs(with_all) + std::abs(multiplier_) * (lower_count_ + nodes_));
    base_ = relaxation.compute_bound(multiplier_) - with_all - rounding;
  }

  std::array<CardinalityRelaxation::Line, 2> compute_lines(
      const TreePacking::PiecewiseLinearBound& bound) const {
    const auto line = [&](double multiplier, double height) {
      return CardinalityRelaxation::Line{
          lagrangian_unaries_.compute_bound(multiplier) + base_ + bound.peak + height, multiplier};
    };
    return {line(multiplier_ - bound.rise, bound.rise * (nodes_ - bound.target)),
            line(multiplier_ + bound.fall, bound.fall * bound.target)};
  }

  /// Returns the shift of the peak that balances both slopes once the bound has grown to `height`.
  Index find_balancing_shift(const TreePacking::PiecewiseLinearBound& initial, double height) const {
    if (initial.peak <= 0 || height <= initial.peak) return 0;
    const double growth = height / initial.peak;
    const TreePacking::PiecewiseLinearBound bound{initial.target, height, growth * initial.rise,
                                                  growth * initial.fall};
    const auto [rising, falling] = compute_lines(bound);
    const double shift = (rising.at(lower_count_ + bound.target) - falling.at(lower_count_ + bound.target)) /
                         (bound.rise + bound.fall);
    if (!std::isfinite(shift)) return 0;
    return static_cast<Index>(std::clamp(shift, -0.1 * bound.target, 0.1 * (nodes_ - bound.target)));
  }

 private:
  CardinalityRelaxation& lagrangian_unaries_;
  double multiplier_;
  double lower_count_;
  Index nodes_;
  double base_;
};

}  // namespace

bool is_attractive_cut(const Subproblems& subproblems) {
  for (Variable v = 0; v < subproblems.graph.variable_count(); ++v) {
    if (subproblems.graph.layout().label_count(v) != 2) return false;
  }
  for (Factor f = 0; f < subproblems.graph.factor_count(); ++f) {
    if (subproblems.role(f) == Role::counted) continue;
    const auto energy = [&](Label a, Label b) { return subproblems.energy(f, std::array{a, b}); };
    if (subproblems.graph.scope(f).size() != 2 || energy(0, 0) + energy(1, 1) > energy(0, 1) + energy(1, 0))
      return false;
  }
  return subproblems.counts.size() == 1;
}

void bound_disagreement(const Run& run, CardinalityRelaxation& relaxation,
                        const CardinalityRelaxation::Bracket& bracket, const DisagreementGraph& disagreement,
                        double gap, SolverState& state) {
  if (state.gap_is_within(gap) || state.must_stop() || state.energy() == infinity) return;
  const auto get_remaining_gap = [&] {
    return state.energy() - state.bound() - gap * state.get_magnitude(state.bound());
  };
  const BoundLifting lifting(relaxation, bracket, disagreement.graph);
  TreePacking packing(run, disagreement.graph, disagreement.target_count);
  const auto pack = [&](int roots) {
    for (int root = 0; root < roots && !run.interrupted(); ++root) packing.pack();
    return !run.interrupted();
  };
  if (!pack(trial_roots)) return;
  // Balance at 60% of the remaining gap: the first slopes are noisy, and an overestimate meets the next jump
  // of the count.
  packing.move_target(lifting.find_balancing_shift(packing.bound(), 0.6 * get_remaining_gap()));
  const double rounds = std::min<double>(
      max_packing_rounds, max_packing_work / roots_per_round / disagreement.graph.node_count());
  for (int round = 0; round < rounds && !state.gap_is_within(gap) && !state.must_stop(); ++round) {
    const double before = packing.bound().peak;
    if (!pack(roots_per_round)) return;
    relaxation.raise_to_min_line(lifting.compute_lines(packing.bound()));
    if (packing.bound().peak - before <= min_round_gain * get_remaining_gap()) return;
  }
}

}  // namespace factorloom::dual
