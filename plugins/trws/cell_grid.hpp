#pragma once

#include <optional>

#include "factorloom/analysis/model_analysis.hpp"
#include "grid_kernel.hpp"

namespace factorloom::trws {

/// A 2-D or 3-D grid with a distance cost along its axes, partitioned into cells.
///
/// Axis 0 runs along the strips, axis 1 across them, and axis 2 from plane to plane; they are the model's
/// axes in the order that leaves the fewest lanes idle. Lane j of cell t of a strip holds the site in column
/// t - 15 + j and in row 15 - j, so the cell before it holds its neighbors to the left and above.
class CellGrid {
 public:
  /// Returns nothing unless the grid has rank 2 or 3 and at most one step along each axis, and no others.
  static std::optional<CellGrid> create(const GridView& view, const CommonDistance& common);

  const Block& block() const { return block_; }
  const GridCost& cost() const { return cost_; }

  Index cells_per_strip() const { return axes_[0].extent + cell_lanes - 1; }
  Index strips_per_plane() const { return (axes_[1].extent + cell_lanes - 1) / cell_lanes; }
  Index planes() const { return axes_[2].extent; }
  /// Strips are numbered through all planes.
  Index strip_count() const { return planes() * strips_per_plane(); }
  Index cell_count() const { return strip_count() * cells_per_strip(); }

  /// Writes a cell's header and unaries.
  void read_cell(const Array& unaries, Index strip, Index cell, double* header, double* rows) const;
  /// Copies a row of labels to their sites.
  template <class T>
  void write_labels(Index strip, Index cell, const T* row, std::span<Label> labels) const {
    const Diagonal sites = diagonal(strip, cell);
    for (Index j = sites.first; j < sites.end; ++j) labels[sites.site(j)] = static_cast<Label>(row[j]);
  }

  /// The neighbor iteration for `cross_over`.
  template <class Visit>
  void for_each_neighbor(Variable site, const Visit& visit) const {
    const DistanceCost shape{cost_.norm, 1, cost_.truncation};
    for (int a = 0; a < cost_.axes; ++a) {
      const GridAxis& axis = axes_[a];
      const auto stride = static_cast<Variable>(axis.stride);
      const Variable at = site / stride % static_cast<Variable>(axis.extent);
      const auto edge = [&](Variable neighbor, double weight) {
        if (weight != 0)
          visit(neighbor,
                [&](Label label, Label neighbor_label) { return weight * shape(label, neighbor_label); });
      };
      if (at > 0) edge(site - stride, axis.weight(site - stride));
      if (at + 1 < axis.extent) edge(site + stride, axis.weight(site));
    }
  }

 private:
  struct GridAxis {
    Index extent = 1;
    Index stride = 0;
    double scale = 0;  // zero if the axis has no edges
    Array weights;     // of its group
    Index first_weight = 0;

    double weight(Index site) const { return weights.empty() ? scale : scale * weights[first_weight + site]; }
  };
  // The lanes of a cell that lie inside the grid.
  struct Diagonal {
    Index first;
    Index end;
    std::array<Index, 3> origin;  // the position of lane 0
    Index origin_site;
    Index step;

    Index site(Index lane) const { return origin_site + lane * step; }
  };

  void orient();
  Diagonal diagonal(Index strip, Index cell) const;

  Block block_;
  GridCost cost_;
  std::array<GridAxis, 3> axes_;
};

}  // namespace factorloom::trws
