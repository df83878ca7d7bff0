#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace factorloom {

/// Counts and offsets. Signed and 64 bits wide: one array of unaries can exceed 2^31 entries.
using Index = std::ptrdiff_t;

/// The energy of a forbidden labeling.
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// How alternatives combine: by their lowest energy, or by -ln of the sum of exp(-energy).
enum class Semiring : std::uint8_t { min, sum };

/// Combines the energies of two alternatives.
inline double combine(Semiring semiring, double a, double b) {
  const double low = a < b ? a : b;
  if (semiring == Semiring::min || low == infinity) return low;
  return low - std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace factorloom
