// The SIMD kernels for grids. A cell is 16 sites on a diagonal of a strip of 16 rows. They are independent,
// so each takes one lane, and a row of an array below is one value per lane.
#pragma once

#include <array>
#include <cstdint>

#include "factorloom/factors/distance.hpp"

namespace factorloom::trws {

inline constexpr Index cell_lanes = 16;

/// The pairwise energy of a grid, before the weight of each edge.
struct GridCost {
  int axes = 2;
  Label labels = 0;
  Norm norm = Norm::linear;
  double truncation = 0;  ///< finite

  /// A cell's header has the weights of the edges to the next site along each axis, then those to the
  /// previous site, then the unit of its packed unaries. Edges that do not exist have weight zero.
  Index header_size() const { return (2 * axes + 1) * cell_lanes; }
  Index unaries_size() const { return labels * cell_lanes; }
  /// For each label, a row per axis: the message from ahead for the next pass.
  Index messages_size() const { return axes * unaries_size(); }
};

/// The messages to sites that the pass has not visited: a row per label, then a row with the sender's decoded
/// label. A site overwrites its incoming message with its outgoing one.
template <class T>
struct PendingMessages {
  T* first = nullptr;  ///< for the first cell
  Index label_pitch = 0;
  Index cell_pitch = 0;
};

/// Consecutive cells of a strip. Arithmetic is in T; unaries are stored as U, and messages as S.
template <class T, class U, class S>
struct Cells {
  Index count = 0;
  bool forward = true;
  const T* headers = nullptr;
  const U* unaries = nullptr;
  S* messages = nullptr;
  std::array<PendingMessages<T>, 3> pending;
  T* scratch = nullptr;  ///< (axes + 1) * labels rows
  T* decoded = nullptr;  ///< a row per cell, or null
  Index lookahead = 0;   ///< the prefetch distance, in cells
};

/// Updates the messages of the cells, and returns their contribution to the bound.
double sweep_cells(const GridCost& cost, const Cells<float, std::uint16_t, std::uint16_t>& cells);
double sweep_cells(const GridCost& cost, const Cells<float, float, float>& cells);
double sweep_cells(const GridCost& cost, const Cells<double, double, std::uint16_t>& cells);
double sweep_cells(const GridCost& cost, const Cells<double, double, float>& cells);

/// Sums over the sites that were packed.
struct PackedTotals {
  double minimum = 0;    ///< of the minimum unaries
  double magnitude = 0;  ///< of their absolute values and of the maximum cost of each edge
};

template <class S>
struct Packing {
  const double* header;
  const double* unaries;
  float* packed_header;
  S* packed_unaries;
  double* best;  ///< receives a row with the labels of the minimum unaries
};

/// Converts one cell to the storage type for passes in float.
void pack_cell(const GridCost& cost, const Packing<std::uint16_t>& cell, PackedTotals& totals);
void pack_cell(const GridCost& cost, const Packing<float>& cell, PackedTotals& totals);

}  // namespace factorloom::trws
