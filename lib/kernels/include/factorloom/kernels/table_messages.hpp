#pragma once

#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Tables of one shape, laid out for messages: entry e of table n is at energies[e * count + n].
struct PackedTables {
  std::vector<double> energies;
  Index count = 1;  ///< 1 if all lanes share one table; otherwise the number of lanes

  /// Empty, or exp(lowest[n] - energy) in the layout of `energies`, which makes sum messages much faster.
  std::vector<double> likelihoods;
  std::vector<double> lowest;
  double spread = 0;  ///< the largest finite energy - lowest[n]

  void compute_likelihoods();
};

/// Computes the messages of `tables`, with rows as in `Tile`. Sums use the likelihoods where those cannot
/// underflow, and the log domain otherwise.
void table_messages(Semiring semiring, const PackedTables& tables, std::span<const std::int32_t> label_counts,
                    Index lanes, std::span<const double* const> in, std::span<double* const> out);

}  // namespace factorloom
