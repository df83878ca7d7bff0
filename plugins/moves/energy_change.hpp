#pragma once

#include "factorloom/runtime/basics.hpp"

namespace factorloom::moves {

/// The change in energy of a move. The number of forbidden terms has priority over the finite change.
struct EnergyChange {
  double finite = 0;
  Index forbidden = 0;
  double magnitude = 0;  ///< the sum of the absolute finite changes

  void replace(double before, double after) {
    forbidden += (after == infinity ? 1 : 0) - (before == infinity ? 1 : 0);
    before = before == infinity ? 0 : before;
    after = after == infinity ? 0 : after;
    finite += after - before;
    magnitude += std::abs(after - before);
  }
  /// Requires a decrease beyond the rounding error, which could otherwise make moves cycle.
  bool is_improvement() const { return forbidden != 0 ? forbidden < 0 : finite < -1e-14 * magnitude; }
};

/// The memory limit for caching the flow of each label, which is the warm start of its next move.
inline constexpr double max_cached_flow_bytes = 256 << 20;

}  // namespace factorloom::moves
