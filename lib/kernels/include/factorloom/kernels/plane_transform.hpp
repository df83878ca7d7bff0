// Min messages between planes of positions, as in models of parts with types.
#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// The cost weight * (p - q - shift)^2 between input position p and output position q.
struct Parabola {
  double weight = 1;
  double shift = 0;

  double operator()(Index difference) const {
    const double displacement = static_cast<double>(difference) - shift;
    return weight * displacement * displacement;
  }
};

/// Equals `transform_axis` along both axes of a (height, width) plane, and is several times faster on small
/// planes with large weights. Returns false, with `out` unspecified, where it would be slower.
bool transform_plane(Parabola down, Parabola across, Index height, Index width, const double* in,
                     double* out);

/// Computes out[t][i] = min_s (in[s][i] + biases[t][s]) on rows of `length`. It skips infinite biases.
void mix_rows(std::span<const double> biases, Index sources, Index length, const double* in, double* out);

}  // namespace factorloom
