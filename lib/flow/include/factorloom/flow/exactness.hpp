// Result construction and rounding checks for the solvers that derive an optimum from a minimum cut.
#pragma once

#include <functional>
#include <string_view>

#include "factorloom/solver.hpp"

namespace factorloom {

/// The factor applied to costs in a `SparseNetwork`, so that no sum of finite costs overflows.
inline constexpr double network_scale = 0x1p-64;

/// Returns a callback for `MaxFlow::solve` that reports progress and returns whether the run must stop.
std::function<bool()> make_interrupt_callback(const Run& run, std::string_view solver);

/// Returns the result of a `MaxFlow::solve` that finished or was interrupted.
Result make_cut_result(const Run& run, bool finished, std::vector<Label> labels);

/// Returns whether rounding errors in flows of magnitude `rounding_scale` are negligible relative to
/// `energy`, which must exclude the model's constant terms.
inline bool is_negligible(double rounding_scale, double energy) {
  return energy < infinity && rounding_scale <= 1e4 * std::abs(energy);
}

/// Returns false if the result is exact but the rounding errors of sweeps or of a reused flow may have
/// changed it. The cut must then be recomputed with `FlowStart::careful`.
bool is_numerically_reliable(const Run& run, const Result& result, double rounding_scale);

/// Replaces the optimality claim by a lower bound, for the optimum of a function that differs from the energy
/// by up to `rounding_error`. The gap then decides the status.
void apply_rounding_error(const Run& run, double rounding_error, Result& result);
/// Makes the verdict approximate unless that gap is negligible at every energy.
void apply_rounding_error(const Run& run, double rounding_error, Verdict& verdict);

}  // namespace factorloom
