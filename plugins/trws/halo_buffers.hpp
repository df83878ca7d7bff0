#pragma once

#include <algorithm>
#include <vector>

#include "cell_grid.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom::trws {

/// The number of unused values on each side of a buffer that one thread writes. Without them, hardware
/// prefetching causes false sharing.
inline constexpr Index cache_padding = 1024;

/// The cells of each strip that one thread processes.
struct CellRange {
  Index first = 0;
  Index length = 0;
};

enum class Border : std::uint8_t { left, right };

/// The pending messages of passes over a grid. Each range has a private buffer, and exchanges only the halo
/// at its borders with the adjacent ranges, so that few cache lines move between cores.
///
/// The last sites of a strip, a plane or a pass have no edges ahead. They send zeros, which initialize the
/// messages for the first sites of the next.
template <class T>
class HaloBuffers {
 public:
  HaloBuffers(const CellGrid& grid, const std::vector<CellRange>& ranges)
      : rows_(grid.cost().labels + 1),
        strips_per_plane_(grid.strips_per_plane()),
        cells_per_strip_(grid.cells_per_strip()),
        plane_(grid.cost().axes == 3 ? strips_per_plane_ * cells_per_strip_ * cell_size() : 0, 0) {
    for (const CellRange& range : ranges) {
      // An odd number of vectors spreads the rows over the cache.
      const Index pitch = ((range.length / cell_lanes + 2) | 1) * cell_lanes;
      range_buffers_.push_back(
          {range, pitch, Buffer<T>(cache_padding + cell_size() + rows_ * pitch + cache_padding, 0)});
      exchange_buffers_.emplace_back(cache_padding + 2 * cell_size() + cache_padding, 0);
    }
  }
  /// Returns the approximate number of values in the buffers.
  static Index estimate_value_count(const CellGrid& grid) {
    const Index rows = 1 + (grid.cost().axes == 3 ? grid.strips_per_plane() * cell_lanes : 0);
    return rows * grid.cells_per_strip() * (grid.cost().labels + 1);
  }

  /// Returns the pending messages of a cell for each axis. Those across strips are indexed by column, so that
  /// a cell reads the messages of its upper neighbors without shifting lanes.
  std::array<PendingMessages<T>, 3> get_pending(int range, Index strip, Index cell) {
    RangeBuffer& local = range_buffers_[range];
    const Index cell_index = plane_.size() > 0 ? strip % strips_per_plane_ * cells_per_strip_ + cell : 0;
    return {{{get_along_strip(local), cell_lanes, 0},
             {get_across_strips(local, cell - local.range.first), local.pitch, 1},
             {plane_.data() + cell_index * cell_size(), cell_lanes, cell_size()}}};
  }

  /// Adjacent ranges both use the columns at their border, and must send and receive them alternately.
  /// `with_cell` also transfers the messages along the strip, in the direction of the pass.
  void send(int range, Border side, bool with_cell) {
    transfer(range, side, with_cell,
             [](T* local, T* shared, Index count) { std::copy_n(local, count, shared); });
    if (with_cell) std::fill_n(get_along_strip(range_buffers_[range]), cell_size(), 0);
  }
  void receive(int range, Border side, bool with_cell) {
    transfer(range, side, with_cell,
             [](T* local, T* shared, Index count) { std::copy_n(shared, count, local); });
  }

 private:
  struct RangeBuffer {
    CellRange range;
    Index pitch;
    Buffer<T> values;
  };

  Index cell_size() const { return rows_ * cell_lanes; }
  static T* get_along_strip(RangeBuffer& local) { return local.values.data() + cache_padding; }
  T* get_across_strips(RangeBuffer& local, Index column) const {
    return get_along_strip(local) + cell_size() + column;
  }

  template <class Copy>
  void transfer(int range, Border side, bool with_cell, const Copy& copy) {
    RangeBuffer& local = range_buffers_[range];
    T* shared = exchange_buffers_[side == Border::left ? range - 1 : range].data() + cache_padding;
    T* columns = get_across_strips(local, side == Border::left ? 0 : local.range.length);
    if (with_cell) copy(get_along_strip(local), shared, cell_size());
    for (Index row = 0; row < rows_; ++row)
      copy(columns + row * local.pitch, shared + cell_size() + row * cell_lanes, cell_lanes - 1);
  }

  Index rows_;
  Index strips_per_plane_;
  Index cells_per_strip_;
  Buffer<T> plane_;  // the messages between planes, by cell
  std::vector<RangeBuffer> range_buffers_;
  std::vector<Buffer<T>> exchange_buffers_;  // by the range to the left
};

}  // namespace factorloom::trws
