#pragma once

#include <optional>
#include <vector>

#include "factorloom/analysis/pair_structure.hpp"

namespace factorloom {

/// Returns the distance that a pairwise potential is, or that its shared table holds.
std::optional<OffsetDistance> find_distance(const Potential& potential, Label label_count);

/// Describes a model in which all variables have the same label count, and every factor on two or more of
/// them is a non-negative multiple of one distance.
struct CommonDistance {
  struct Term {
    const Group* group = nullptr;
    double scale = 0;  ///< the energy of a factor is `scale` * its weight * `unit`
  };

  Label label_count = 0;
  DistanceCost unit;  ///< has weight 1; truncated at the maximum label distance or below
  std::vector<Term> terms;
  double max_weight = 0;  ///< the maximum of `scale` * weight over all factors

  /// Returns the maximum energy of a factor.
  double max_cost() const { return max_weight * unit.truncation; }
};

/// Returns the common distance, or nothing if the model has another form or costs whose sums exceed the range
/// of `float`.
std::optional<CommonDistance> find_common_distance(const Model& model);

}  // namespace factorloom
