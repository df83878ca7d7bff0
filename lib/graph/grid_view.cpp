#include "factorloom/graph/grid_view.hpp"

#include <functional>

namespace factorloom {
namespace {

bool joins_no_variables(const Scopes& scopes) {
  if (scopes.size() == 0) return true;
  const ScopeList* list = scopes.list();
  if (list == nullptr) return false;
  for (Index i = 0, count = list->ends.empty() ? 1 : list->size(); i < count; ++i) {
    if ((*list)[i].size() > 1) return false;
  }
  return true;
}

// A step that always leaves the grid has no edges, so its distance is arbitrary.
Index get_flat_distance(const Shape::Point& step, const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::abs(step[axis]) >= shape[axis]) return 1;
  }
  return std::abs(shape.flat(step));
}

int find_axis(const Shape::Point& step, int rank) {
  for (int axis = 0; axis < rank; ++axis) {
    Shape::Point unit{};
    unit[axis] = 1;
    if (step == unit) return axis;
  }
  return -1;
}

}  // namespace

std::optional<GridView> detect_grid(const Model& model) {
  GridView grid;
  for (const Group& group : model.groups()) {
    if (joins_no_variables(group.scopes)) continue;
    const Stencil* stencil = group.scopes.stencil();
    if (stencil == nullptr || stencil->block.size() != model.variable_count()) return {};
    if (!grid.groups.empty() && stencil->block != grid.block) return {};
    grid.block = stencil->block;
    grid.groups.push_back(&group);
    for (Index s = 0; s < std::ssize(stencil->steps); ++s) {
      grid.steps.push_back(
          {&group, s * grid.block.size(), find_axis(stencil->steps[s], grid.block.shape.rank())});
      grid.distances.push_back(get_flat_distance(stencil->steps[s], grid.block.shape));
    }
  }
  if (grid.groups.empty() || std::ssize(grid.steps) > GridView::max_step_count) return {};
  return grid;
}

std::optional<Shape> infer_grid_shape(std::span<const Variable> ends, Index variable_count) {
  std::vector<Index> strides{1};
  for (std::size_t i = 0; i < ends.size() && strides.size() <= 3; i += 2) {
    if (std::ranges::count(strides, ends[i + 1] - ends[i]) == 0) strides.push_back(ends[i + 1] - ends[i]);
  }
  if (strides.size() < 2 || strides.size() > 3) return {};
  strides.push_back(variable_count);
  std::ranges::sort(strides, std::greater());
  std::vector<Index> extents;
  for (std::size_t i = 1; i < strides.size(); ++i) {
    if (strides[i - 1] % strides[i] != 0) return {};
    extents.push_back(strides[i - 1] / strides[i]);
  }
  for (std::size_t i = 0; i < ends.size(); i += 2) {
    const Index enclosing = *std::prev(std::ranges::find(strides, ends[i + 1] - ends[i]));
    if (ends[i] / enclosing != ends[i + 1] / enclosing) return {};  // the edge wraps around
  }
  return Shape(extents);
}

}  // namespace factorloom
