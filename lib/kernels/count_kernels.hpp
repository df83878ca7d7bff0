// The SIMD loops of the counting kernels.
#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Returns false if the current SIMD target is the scalar fallback.
bool has_simd();

/// Computes out[i] = sum_j signal[i + j + shift] * taps[j]. The signal is zero-padded.
void correlate(std::span<const double> signal, Index shift, std::span<const double> taps,
               std::span<double> out);

struct CountMoments {
  double mean = 0;
  double variance = 0;
  double log_mode = 0;  ///< the log probability of the most probable labeling
};

/// Returns the moments of the count, where variable i has the log odds offset - (differences[i] - anchor).
CountMoments compute_count_moments(std::span<const double> differences, double anchor, double offset);

}  // namespace factorloom
