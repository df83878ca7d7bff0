#pragma once

#include <span>

#include "factorloom/run.hpp"

namespace factorloom {

/// The semiring of a table's entries.
enum class Algebra : std::uint8_t {
  min_sum,      ///< energies, reduced by their minimum
  log_sum,      ///< energies, reduced by -ln of the sum of exp(-energy)
  sum_product,  ///< likelihoods, reduced by their sum; faster than log_sum, but of limited range
};

/// A table over some variables in ascending order, the last changing fastest.
struct Operand {
  std::span<const int> variables;
  double* values = nullptr;
};

struct Contracted {
  double best = 0;  ///< the best entry of the first output, if that has every variable but the first
  bool out_of_range = false;  ///< a likelihood underflowed or overflowed, so the outputs are invalid
};

/// Multiplies the inputs over a clique, and marginalizes the product onto the variables of each output, which
/// it overwrites. The product is computed in cache-sized blocks and never stored. Throws `Interrupted` if the
/// run must stop.
Contracted contract(Algebra algebra, std::span<const int> clique, std::span<const Label> label_counts,
                    std::span<const Operand> inputs, std::span<const Operand> outputs, const Run& run);

/// Computes values / divisors * scale in place, or values - divisors + scale for energies. Entries that
/// `divisors` forbids stay forbidden. If `divisors` is null, it only scales.
void divide(Algebra algebra, std::span<double> values, const double* divisors, double scale);

}  // namespace factorloom
