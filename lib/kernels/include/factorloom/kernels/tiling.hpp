#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// A rectangle of sites whose values stay in the cache.
template <class T>
struct Patch {
  Index strip = 0;
  Index row = 0;
  Index rows = 0;
  Index column = 0;
  Index columns = 0;
  Index row_length = 0;  ///< the number of sites in a row of the grid
  Index next_site = 0;   ///< the first site of the strip's next patch, or of this one if it is the last
  Index pitch = 0;       ///< the row stride of `values`, which includes `row_padding`
  T* values = nullptr;
  T* spare = nullptr;  ///< a second buffer of the same size, which may be swapped with `values`
  /// Null, or an array over the entire grid whose part for the next patch may be prefetched.
  const T* prefetch_address = nullptr;
  T* scratch = nullptr;  ///< one row

  /// Returns the flat grid index of the first site of row `r`.
  Index site(Index r) const { return (row + r) * row_length + column; }
  Index get_prefetch_site(Index r) const { return next_site + r * row_length; }
  T* operator[](Index r) const { return values + r * pitch; }
  T* get_back_buffer_row(Index r) const { return spare + r * pitch; }

  /// `load` and `store` copy from and to an array over the entire grid.
  void load(const T* grid, Index channels) const {
    for (Index r = 0; r < rows; ++r) std::copy_n(grid + site(r) * channels, columns * channels, (*this)[r]);
  }
  template <class Out>
  void store(Out* grid, Index channels) const {
    for (Index r = 0; r < rows; ++r) std::copy_n((*this)[r], columns * channels, grid + site(r) * channels);
  }
  void fill(T value) const { std::fill_n(values, rows * pitch, value); }
};

/// Partitions a grid into vertical strips, one per task, and each strip into patches. The first axis gives
/// the rows and the others the columns; a single axis is one row. The partition depends only on the shape.
class Tiling {
 public:
  static constexpr Index patch_rows = 4;

  explicit Tiling(std::span<const Index> shape) {
    for (const Index extent : shape) columns_ *= extent;
    if (shape.size() > 1 && columns_ > 0) columns_ /= rows_ = shape[0];
    // Each strip copies the lattice vertices that it uses, so the number of strips is kept small.
    const Index max_strips = sites() < 8192 ? 1 : std::clamp<Index>(std::sqrt(sites()) / 128, 2, 32);
    while (2 * strips_ <= std::min(max_strips, columns_ / column_unit)) strips_ *= 2;
  }

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Index sites() const { return rows_ * columns_; }
  Index strips() const { return strips_; }
  /// Returns the first column of `strip`, or the column count for `strips()`.
  Index first_column(Index strip) const {
    return std::min(columns_, round_up(columns_ * strip / strips_, column_unit));
  }

  /// Calls `visit(patch)` for patches of `channels` values per site. Strips run in parallel, and the patches
  /// of a strip in row-major order.
  template <class T, class Visit>
  void for_each_patch(Index channels, const Visit& visit) const;

 private:
  static constexpr Index column_unit = row_padding;  // aligns patches to vectors for any channel count
  static constexpr Index patch_row_bytes = 5600;

  Index rows_ = 1;
  Index columns_ = 1;
  Index strips_ = 1;
};

template <class T, class Visit>
void Tiling::for_each_patch(Index channels, const Visit& visit) const {
  const Index units = std::max<Index>(1, patch_row_bytes / (column_unit * channels * sizeof(T)));
  const Index width = std::min(units * column_unit, round_up(columns_, column_unit));
  parallel_tasks(strips_, [&](Index strip) {
    const Index begin = first_column(strip);
    const Index end = first_column(strip + 1);
    Patch<T> patch{.strip = strip, .row_length = columns_, .pitch = width * channels + row_padding};
    Buffer<T> memory((2 * patch_rows + 1) * patch.pitch, 0);
    patch.values = memory.data();
    patch.spare = patch.values + patch_rows * patch.pitch;
    patch.scratch = patch.spare + patch_rows * patch.pitch;
    for (patch.row = 0; patch.row < rows_; patch.row += patch_rows) {
      patch.rows = std::min(patch_rows, rows_ - patch.row);
      for (patch.column = begin; patch.column < end; patch.column += width) {
        patch.columns = std::min(width, end - patch.column);
        const Index next =
            patch.column + width < end ? patch.site(0) + width : (patch.row + patch_rows) * columns_ + begin;
        patch.next_site = next + (patch.rows - 1) * columns_ + width <= sites() ? next : patch.site(0);
        visit(patch);
      }
    }
  });
}

}  // namespace factorloom
