// SIMD arithmetic on planes with one value per site: sums of shifted planes, and the logistic function.
#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// A weighted plane. The pointer includes its shift.
template <class T>
struct PlaneTerm {
  const T* in = nullptr;
  T weight = 0;
};

/// The rectangle of sites to compute, whose sides are multiples of the tile size.
struct PlaneArea {
  static constexpr Index tile_rows = 8;
  static constexpr Index tile_columns = 16;

  Index rows = 0;
  Index columns = 0;
  Index in_pitch = 0;   ///< the row stride of the terms
  Index out_pitch = 0;  ///< the row stride of all other planes
};

template <class T>
struct PlaneKernels {
  /// Computes out = base + the weighted terms. A null `base` is zero.
  void (*sum)(std::span<const PlaneTerm<T>> terms, const PlaneArea& area, const T* base, T* out);
  /// Sets `out` to the weighted terms, and adds the dot product of `values` and plane k to products[k].
  void (*sum_and_correlate)(std::span<const PlaneTerm<T>> terms, const PlaneArea& area, const T* values,
                            T* out, double* products);
  /// Computes out += weight * a * b over entire tiles, and returns the sum of values * a * b.
  double (*add_product)(const T* a, const T* b, T weight, const T* values, T* out, Index count);
  /// Computes out = 1 / (1 + exp(energies)) over entire tiles. Tiny results are flushed to zero.
  void (*logistic)(const T* energies, T* out, Index count);
  /// Converts the gradient of the `results` of `logistic` to the gradient of its energies, in place.
  void (*backpropagate_logistic)(const T* results, T* derivatives, Index count);
};

template <class T>
const PlaneKernels<T>& get_plane_kernels();

}  // namespace factorloom
