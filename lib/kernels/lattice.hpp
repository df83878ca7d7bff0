#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "factorloom/kernels/gaussian_filter.hpp"
#include "filter_kernels.hpp"

namespace factorloom {

/// The vertices of the permutohedral lattice whose simplices contain the given points.
///
/// Each strip of the tiling has private copies of the vertices that it uses. Strips are therefore built and
/// splatted in parallel, and their sums are merged in a fixed order.
struct Lattice {
  struct Side {
    /// By site; `vertex` is relative to the first copy of the site's strip.
    Buffer<Corner> corners;
    std::vector<Index> first_copy;  ///< by strip, followed by the total
    LargeVector<std::int32_t> vertex_of_copy;
    LargeVector<std::int32_t> copies;     ///< sorted by vertex
    LargeVector<std::int32_t> copy_ends;  ///< a leading zero, then the end of each vertex in `copies`
  };

  Lattice(const PointSets& points, const std::function<void(Index)>& progress_callback);

  /// Returns the diagonal of the filter on side 0: the response of each point to its own unit impulse.
  Buffer<float> self_weights(const Tiling& tiling) const;

  Index corner_count = 0;
  Index vertex_count = 0;
  std::vector<Side> sides;
  /// The input of `FilterKernels::blur_lines` for each direction. Isolated vertices are omitted.
  std::vector<LargeVector<std::uint32_t>> lines;
};

}  // namespace factorloom
