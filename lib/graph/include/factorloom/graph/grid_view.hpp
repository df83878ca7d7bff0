#pragma once

#include <optional>
#include <vector>

#include "factorloom/model.hpp"

namespace factorloom {

/// A model as an implicit grid: one block holds all variables, and every factor on two or more of them
/// belongs to a stencil on that block. The steps of all stencils are numbered consecutively, and step s joins
/// site v to site v + `distances[s]` in flat order.
struct GridView {
  static constexpr Index max_step_count = 126;

  struct Step {
    const Group* group = nullptr;
    Index first_factor = 0;  ///< the index of the factor at site 0
    int axis = -1;           ///< the axis, for a step of +1 along one axis; otherwise -1
  };
  /// Consecutive factors of one step. An edge has the index of its lower site.
  struct Row {
    Index group = 0;  ///< the index in `groups`
    Index step = 0;   ///< the index in `steps`
    Index first_factor = 0;
    Index first_edge = 0;
    Index length = 0;
    bool reversed = false;  ///< whether the lower site is the second variable of the factor
  };

  Block block;
  std::vector<const Group*> groups;
  std::vector<Step> steps;
  std::vector<Index> distances;  ///< by step; positive

  /// Calls `visit(row)` for every `Row`, in the order of the groups.
  template <class Visit>
  void for_each_row(Visit&& visit) const {
    Index first_step = 0;
    for (Index g = 0; g < std::ssize(groups); ++g) {
      const Stencil& stencil = *groups[g]->scopes.stencil();
      stencil.for_each_row([&](Index step, Index site, Index length, Index distance) {
        visit(Row{g, first_step + step, step * block.size() + site, std::min(site, site + distance), length,
                  distance < 0});
      });
      first_step += std::ssize(stencil.steps);
    }
  }
};

/// Returns the grid view of a model, or nothing if the model has another form or more than `max_step_count`
/// steps. The view is valid until the structure of the model changes.
std::optional<GridView> detect_grid(const Model& model);

/// Returns the 2-D or 3-D shape in whose C order every edge joins two neighbors along an axis, if there is
/// one. `ends` lists the two variables of each edge, the lower one first.
std::optional<Shape> infer_grid_shape(std::span<const Variable> ends, Index variable_count);

}  // namespace factorloom
