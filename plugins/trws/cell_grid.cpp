#include "cell_grid.hpp"

#include <algorithm>

namespace factorloom::trws {

std::optional<CellGrid> CellGrid::create(const GridView& view, const CommonDistance& common) {
  const Shape& shape = view.block.shape;
  if (shape.rank() < 2 || shape.rank() > 3) return std::nullopt;
  CellGrid grid;
  grid.block_ = view.block;
  grid.cost_ = {.axes = shape.rank(),
                .labels = common.label_count,
                .norm = common.unit.norm,
                .truncation = common.unit.truncation};
  for (int a = 0; a < shape.rank(); ++a) {
    const int model_axis = shape.rank() - 1 - a;
    grid.axes_[a] = {.extent = shape[model_axis], .stride = shape.strides()[model_axis]};
  }
  for (const GridView::Step& step : view.steps) {
    const auto term = std::ranges::find(common.terms, step.group, &CommonDistance::Term::group);
    if (term == common.terms.end()) continue;  // its weights are all zero
    if (step.axis < 0) return std::nullopt;
    GridAxis& axis = grid.axes_[shape.rank() - 1 - step.axis];
    if (axis.scale != 0) return std::nullopt;
    axis = {axis.extent, axis.stride, term->scale, step.group->weights, step.first_factor};
  }
  grid.orient();
  return grid;
}

// The model's axis order has the best locality, so another order must save 20% of the cells.
void CellGrid::orient() {
  if (const auto flat = std::ranges::find(axes_, 1, &GridAxis::extent);
      cost_.axes == 3 && flat != axes_.end()) {
    std::rotate(flat, flat + 1, axes_.end());
    cost_.axes = 2;
  }
  const std::array<GridAxis, 3> given = axes_;
  std::array<int, 3> order{0, 1, 2};
  while (std::next_permutation(order.begin(), order.begin() + cost_.axes)) {
    CellGrid permuted = *this;
    permuted.axes_ = {given[order[0]], given[order[1]], given[order[2]]};
    if (5 * permuted.cell_count() < 4 * cell_count()) axes_ = permuted.axes_;
  }
}

CellGrid::Diagonal CellGrid::diagonal(Index strip, Index cell) const {
  const Index column = cell - (cell_lanes - 1);
  const Index row = strip % strips_per_plane() * cell_lanes + cell_lanes - 1;
  const Index plane = strip / strips_per_plane();
  return {.first = std::max<Index>({0, -column, row + 1 - axes_[1].extent}),
          .end = std::min(cell_lanes, axes_[0].extent - column),
          .origin = {column, row, plane},
          .origin_site = column * axes_[0].stride + row * axes_[1].stride + plane * axes_[2].stride,
          .step = axes_[0].stride - axes_[1].stride};
}

void CellGrid::read_cell(const Array& unaries, Index strip, Index cell, double* header, double* rows) const {
  const Diagonal sites = diagonal(strip, cell);
  const Index labels = cost_.labels;
  const Index weight_count = 2 * cost_.axes * cell_lanes;
  std::fill_n(header, weight_count, 0);
  std::fill_n(header + weight_count, cell_lanes, 1);
  if (sites.end - sites.first < cell_lanes) std::fill_n(rows, cost_.unaries_size(), 0);

  constexpr Index drift[3] = {1, -1, 0};  // of the position from one lane to the next
  for (int a = 0; a < cost_.axes; ++a) {
    const GridAxis& axis = axes_[a];
    for (Index j = sites.first; j < sites.end; ++j) {
      const Index at = sites.origin[a] + j * drift[a];
      if (at + 1 < axis.extent) header[a * cell_lanes + j] = axis.weight(sites.site(j));
      if (at > 0) header[(cost_.axes + a) * cell_lanes + j] = axis.weight(sites.site(j) - axis.stride);
    }
  }
  const auto transpose = [&](const auto& source) {
    for (Index j = sites.first; j < sites.end; ++j) {
      const Index first = sites.site(j) * labels;
#pragma GCC unroll 4
      for (Index k = 0; k < labels; ++k) rows[k * cell_lanes + j] = source[first + k];
    }
  };
  if (const float* floats = unaries.contiguous<float>()) return transpose(floats);
  if (const double* doubles = unaries.contiguous<double>()) return transpose(doubles);
  transpose(unaries);
}

}  // namespace factorloom::trws
