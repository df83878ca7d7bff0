// SIMD arithmetic on site-major arrays with one value per label.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Kernels that use full vectors may read and overwrite this many values past the end of an array.
inline constexpr Index row_padding = 16;

inline Index round_up(Index count, Index multiple) { return (count + multiple - 1) / multiple * multiple; }

/// Returns the minimum stride at which full-vector access to one site does not overlap the next site.
template <class T>
Index padded_stride(Index labels) {
  return round_up(labels, labels <= 4 ? 4 : 64 / sizeof(T));
}

/// The operands of out[r][x] = base[r][x] + sum_t left[r][t] * right[t][x], for t < depth.
template <class T>
struct MatrixProduct {
  Index rows = 0;
  Index depth = 0;
  Index width = 0;
  const T* left = nullptr;
  Index left_pitch = 0;
  Index left_step = 1;  ///< the stride of t in `left`
  const T* right = nullptr;
  Index right_pitch = 0;
  T* out = nullptr;
  Index out_pitch = 0;
  bool add = false;  ///< base is `out`, whose rows then need `row_padding`, instead of zero
  const T* prefetch_address = nullptr;  ///< null, or two rows with the layout of `right` to prefetch
};

/// Consecutive rows of a banded matrix, which are zero outside the columns [begin, end).
struct Band {
  static constexpr Index rows = 4;
  Index begin = 0;
  Index end = 0;
  Index weights = 0;  ///< the offset of its row-major entries
};

template <class T>
struct Banded {
  Index rows = 0;
  std::span<const Band> bands;
  const T* weights = nullptr;
};

/// An array with one row of labels per site, `stride` values apart.
template <class T>
struct SiteRows {
  T* data = nullptr;
  Index stride = 0;
};

/// The dispatch table of the current SIMD target. All kernels except those on flat arrays need `row_padding`.
template <class T>
struct LabelRowKernels {
  void (*multiply)(const MatrixProduct<T>& product);
  /// Computes out = factor * matrix * in, for packed rows of `width` values.
  void (*multiply_banded)(const Banded<T>& matrix, T factor, const T* in, T* out, Index width);
  /// Converts the energies of each site to probabilities, which are NaN if it forbids every label. It
  /// prefetches as many values at `prefetch_address`, unless that is null.
  void (*softmax)(const T* energies, T* scratch, T* out, Index sites, Index labels,
                  const T* prefetch_address);
  /// Writes the first label of maximum value for each site.
  void (*best_labels)(const T* values, Index sites, Index labels, std::int32_t* best);
  /// Computes out[a] = scale * (same * in[a] + other * sum of in[b] over b != a). Null `scales` are all 1.
  void (*mix_uniformly)(SiteRows<const T> in, SiteRows<T> out, Index sites, Index labels, T same, T other,
                        const float* scales);
  /// Multiplies packed pairs by a 2 x 2 matrix. It is null on the scalar target.
  void (*mix_pairs)(const T* in, T* out, Index sites, const T* matrix, Index pitch);

  /// Computes out += factor * in. This kernel and the following ones take flat arrays.
  void (*add)(const T* in, T factor, T* out, Index count);
  /// Replaces each value, which is finite and nonnegative, by its negative logarithm.
  void (*minus_log)(T* values, Index count);
  double (*dot)(const T* a, const T* b, Index count);
  double (*max_abs_difference)(const T* a, const T* b, Index count);
  /// Returns the sum of q * (energy + ln q) over the nonzero probabilities q.
  double (*free_energy)(const T* probabilities, const T* energies, Index count);
};

template <class T>
const LabelRowKernels<T>& get_label_row_kernels();

/// Multiplies the values of each site by one matrix: out[b] = sum_a in[a] * matrix[a][b].
template <class T>
class CompatibilityTransform {
 public:
  /// A square matrix with `same` on the diagonal and `other` elsewhere, applied in linear time.
  CompatibilityTransform(Index labels, double same, double other);
  CompatibilityTransform(Index inputs, Index outputs, std::span<const double> matrix);

  /// Returns a faster transform whose results may differ by a constant per site, which changes no marginal.
  CompatibilityTransform up_to_constants() const;
  /// Returns c if the matrix is c times the identity.
  std::optional<T> as_factor() const {
    return is_uniform_ && other_ == 0 ? std::optional(same_) : std::nullopt;
  }

  /// `in` and `out` must not overlap, and need `row_padding`.
  void apply(SiteRows<const T> in, SiteRows<T> out, Index sites) const;
  /// Also multiplies each site by its scale. `scratch` has the layout of `out`.
  void apply(SiteRows<const T> in, SiteRows<T> out, Index sites, const float* scales, T* scratch) const;

 private:
  Index inputs_;
  Index outputs_;
  bool is_uniform_ = false;
  T same_ = 0;
  T other_ = 0;
  std::vector<T> matrix_;  // with padded rows; empty if uniform and large
};

}  // namespace factorloom
