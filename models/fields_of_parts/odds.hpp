// The parameters in weights files depend on these definitions, so they must not change.
#pragma once

#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/label_table.hpp"

namespace factorloom::fields {

/// The typical marginal of a state. A coupling acts on the deviation from it, and so does not act as a bias.
inline constexpr double typical_marginal = 0.15;

/// Returns the 2 x 2 table for a term's three parameters.
inline std::array<double, 4> make_term_table(double coupling, double first, double second) {
  const double shift = typical_marginal * coupling;
  return {0, second - shift, first - shift, coupling + first + second - 2 * shift};
}

/// A state's weight is its squared odds, which sharpens beliefs without saturating the marginals in the
/// messages. It is positive and finite even if a marginal underflows.
inline constexpr double sharpness = 2;
inline double get_state_weight(const double* marginals) {
  const double odds = (marginals[1] + 1e-37) / (marginals[0] + 1e-37);
  return odds * odds;
}

/// Returns the sum of the weights over a part's types, for each position.
inline std::vector<double> sum_state_weights(const Block& part, const LabelTable& marginals) {
  std::vector<double> sums(part.size() / part.shape[0]);
  const double* pairs = marginals[part.first].data();
  for (Index type = 0; type < part.shape[0]; ++type, pairs += 2 * sums.size()) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += get_state_weight(pairs + 2 * i);
  }
  return sums;
}

}  // namespace factorloom::fields
