#pragma once

#include <algorithm>

#include "factorloom/search/elite_solution.hpp"

namespace factorloom::search {

/// The amount by which a labeling must beat the best one to count as an improvement.
struct OptimalityTolerance {
  double amount = 0;
  bool is_quantized =
      false;  ///< Energies differ by multiples of a quantum, which is slightly above `amount`.

  /// Returns the tolerance for each of `count` problems whose energies add up.
  OptimalityTolerance divide_among(double count) const {
    return is_quantized ? *this : OptimalityTolerance{amount / count};
  }
};

/// The input and output of one call of `Subsolver::advance`. Concurrent subsolvers each have their own.
struct TimeSlice {
  EliteSolution best;
  OptimalityTolerance tolerance;
  WorkCounter counter;
  double work = 0;                ///< The time slice ends soon after the counter passes this.
  double upper_bound = infinity;  ///< Labelings must be below this, regardless of `best`.
  bool has_improved = false;

  /// Returns the energy below which a labeling is an improvement.
  double cutoff() const { return std::min(upper_bound, best.energy() - tolerance.amount); }
  bool is_over() const { return counter.work_done() >= work; }
  void submit(Labels labels) { has_improved |= best.recombine(labels, counter); }
};

/// A resumable algorithm that improves the best labeling of a network, or its lower bound.
class Subsolver {
 public:
  virtual ~Subsolver() = default;
  /// Runs until the time slice is over. It may throw `Interrupted`, after which only `bound` may be called.
  virtual void advance(TimeSlice& time_slice) = 0;
  /// Returns a lower bound on the labelings below the last cutoff, which is infinite if there is none.
  virtual double bound() const { return -infinity; }
  /// Returns false if further time slices cannot make progress.
  virtual bool is_useful() const { return true; }
};

}  // namespace factorloom::search
