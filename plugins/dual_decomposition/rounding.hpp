#pragma once

#include "multipliers.hpp"
#include "propagator.hpp"

namespace factorloom::dual {

/// Rounds a point of the dual to a labeling that violates no hard constraint, by depth-first search with
/// constraint propagation. Each variable takes its best label given the previous ones.
class Rounding {
 public:
  enum class Outcome : std::uint8_t { found, infeasible, limit_reached };
  struct Hint {
    std::span<const Variable> order;
    /// If not null, `marginal_weight` times a label's entry here is subtracted from its cost.
    const LabelTable* marginals = nullptr;
    double marginal_weight = 0;
  };

  /// `propagator` must be at a fixed point, and each search restores its domains.
  Rounding(const Subproblems& subproblems, const Multipliers& multipliers, Propagator& propagator)
      : subproblems_(subproblems), multipliers_(multipliers), propagator_(propagator) {}

  /// Stops once the propagator has done `work` more work.
  Outcome search(const Run& run, const Hint& hint, Index work, std::vector<Label>& labels);

 private:
  struct Decision {
    Index position = 0;  // in the order
    Label label = 0;
    Index trail_size = 0;
  };

  Outcome descend(const Run& run, const Hint& hint, Index work_limit);
  Label choose(Variable v, const Hint& hint);

  const Subproblems& subproblems_;
  const Multipliers& multipliers_;
  Propagator& propagator_;
  std::vector<Decision> decisions_;
  std::vector<double> scores_;
  std::vector<double> message_;
};

}  // namespace factorloom::dual
