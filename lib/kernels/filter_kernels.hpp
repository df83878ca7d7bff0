// The base class and the inner loops of the Gaussian filters.
#pragma once

#include <cstdint>
#include <span>

#include "factorloom/kernels/gaussian_filter.hpp"

namespace factorloom {

/// A filter whose passes are `Filter::Pass<T>`.
template <class Filter>
class FilterBase : public GaussianFilter {
  using GaussianFilter::GaussianFilter;

  std::unique_ptr<FilterPass<float>> start_pass(const PassSettings& settings, float) const final {
    return std::make_unique<typename Filter::template Pass<float>>(static_cast<const Filter&>(*this),
                                                                   settings);
  }
  std::unique_ptr<FilterPass<double>> start_pass(const PassSettings& settings, double) const final {
    return std::make_unique<typename Filter::template Pass<double>>(static_cast<const Filter&>(*this),
                                                                    settings);
  }
};

/// A vertex of the simplex that holds a point, and the point's weight on it.
struct Corner {
  std::int32_t vertex;
  float weight;
};

/// A vertex and its weight for each vertex of a group of nearby vertices.
struct Neighbor {
  static constexpr Index group_size = 4;
  std::int32_t vertex;
  float weights[group_size];
};

/// Consecutive points with `corner_count` corners each.
struct SimplexRun {
  const Corner* corners = nullptr;
  Index corner_count = 0;
  Index points = 0;
  Index channels = 0;
  const Corner* prefetch_corners = nullptr;  ///< the corners of the next run
};

/// The dispatch table of the filters. Arrays of sites need `row_padding`; vertices use `padded_stride`.
template <class T>
struct FilterKernels {
  /// Computes out[i] = exp(-|point - others[i]|^2 / 2). Coordinate k of `others` starts at k * pitch.
  void (*gaussians)(std::span<const double> point, const double* others, Index pitch, T* out, Index count);
  void (*splat)(const SimplexRun& run, const T* in, T* vertices);
  /// Adds the interpolated vertex values to `values`; `vertex_of_copy` maps the corners to vertices. The sums
  /// alternate between `values` and `scratch`, and it returns the number of swaps. It prefetches as many
  /// values at `prefetch_address`.
  Index (*slice)(const SimplexRun& run, const T* vertices, const std::int32_t* vertex_of_copy, T* values,
                 T* scratch, const T* prefetch_address);
  /// Writes, for each of `count` vertices, `scale` times the sum of its copies: those listed
  /// from copies[ends[v - 1]] up to copies[ends[v]].
  void (*merge)(const T* in, const std::int32_t* copies, const std::int32_t* ends, Index count,
                Index channels, T scale, T* out);
  /// Adds to each vertex half the values of its two neighbors on a line. An entry is twice the vertex index,
  /// plus one if it continues the line of the previous entry. The last entry is a sentinel.
  void (*blur_lines)(std::span<const std::uint32_t> entries, T* vertices, Index channels);
  /// Writes the weighted sums over `neighbors` to the vertices of `group`.
  void (*gather)(std::span<const Neighbor> neighbors, const std::int32_t* group, const T* in, Index channels,
                 T* out);
};

template <class T>
const FilterKernels<T>& get_filter_kernels();

}  // namespace factorloom
