// If many assignments tie, as for distances along a line, an auction leaves a small error in every dual, and
// epsilon would have to approach zero. These functions remove that error without changing the assignment.
#pragma once

#include "side.hpp"

namespace factorloom::assignment {

/// A few units in the last place of a double.
inline constexpr double relative_noise = 0x1p-50;

/// Returns whether rows of a dense problem that have slack could often swap with their best choice at no
/// cost.
bool has_frequent_ties(const Side& rows, std::span<const double> slack);

/// Runs two Bellman-Ford passes, which lower the duals of columns with negative reduced costs.
void align_duals(Side& rows, double noise);

/// Returns the largest power of two up to 1 that divides all matched costs, or 0 if they are real numbers. If
/// other costs are not its multiples, the path search only has more work.
double find_matched_quantum(const Side& rows);

/// Rounds the duals to multiples of `quantum`, from which those of tied columns differ by a common offset.
void round_duals(Side& rows, double quantum);

}  // namespace factorloom::assignment
