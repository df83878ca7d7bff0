#pragma once

#include "multipliers.hpp"

namespace factorloom::dual {

/// Block-coordinate ascent on the dual. It is fast and never lowers the bound, but can converge below the
/// linear relaxation.
///
/// Small factors are swept variable by variable (Kolmogorov, "A new look at reweighted message passing",
/// 2015). Between sweeps, each count and each large factor is one block with its variables.
class BlockAscent {
 public:
  /// Every label that is left must have support in each factor that has messages.
  BlockAscent(const Subproblems& subproblems, Multipliers& multipliers);

  /// Runs a forward and a backward sweep, unless the run is interrupted.
  void iterate(const Run& run);
  /// Returns the beliefs after the last iteration.
  const LabelTable& beliefs() const { return beliefs_; }

 private:
  enum Side : std::uint8_t { earlier = 1, later = 2 };

  void visit(Variable v, Side done, Side ahead);
  void update_count(const Count& count);
  void update_large(Factor f);

  const Subproblems& subproblems_;
  Multipliers& multipliers_;
  LabelTable beliefs_;
  std::vector<std::uint8_t> sides_;  // by edge of a small factor: where its other variables are
  std::vector<double>
      belief_fractions_;  // by variable: the fraction of its belief that goes to each factor ahead
  std::vector<double> scratch_;
  std::vector<double> ranked_;
  std::vector<double*> out_;
};

}  // namespace factorloom::dual
