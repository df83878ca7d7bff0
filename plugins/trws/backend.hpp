#pragma once

#include <optional>
#include <span>
#include <vector>

#include "crossover.hpp"
#include "factorloom/run.hpp"

namespace factorloom::trws {

/// The bound before any pass.
struct UnaryBound {
  double minimum = 0;  ///< the sum of the minimum unaries; infinite if a variable has no allowed label
  double bound = 0;    ///< that, plus a bound on the pairwise terms
};

/// Holds the messages of one model and updates them, in passes of alternating direction.
///
/// A pass visits the variables in order. With belief b = unary + incoming messages, it sends to each later
/// neighbor the min-convolution of gamma * b - (the neighbor's message), shifted to a minimum of zero. For
/// any initial messages, the subtracted minima sum to a lower bound. Constant terms are excluded.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Reads the unaries and the evidence, and gives each variable the label of its minimum unary. Returns
  /// nothing if the run was interrupted.
  virtual std::optional<UnaryBound> load(const Run& run, std::span<Label> labels) = 0;
  /// Runs one pass, and decodes a labeling unless `decoded` is empty. Returns the bound, or nothing if the
  /// run was interrupted. Without `exact_bound`, the bound may be an estimate.
  virtual std::optional<double> sweep(const Run& run, std::span<Label> decoded, bool exact_bound) = 0;
  /// Returns the time of an exact pass in units of ordinary passes, or zero if every pass is exact.
  virtual double get_exact_pass_cost() const = 0;
  /// Returns the time to merge labelings that differ in this many variables, in units of ordinary passes.
  virtual double estimate_merge_cost(Index differing_count) const = 0;
  /// Calls `cross_over` on this model.
  virtual CrossoverResult merge(std::span<Label> best, Labels other) const = 0;
};

/// Returns a bound on the rounding error of a sum in double, given the sum of the absolute values of its
/// terms.
inline double get_rounding_bound(double magnitude) { return magnitude * 0x1p-48; }

}  // namespace factorloom::trws
