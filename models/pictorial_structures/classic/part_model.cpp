#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/models/parts/matching.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "potentials.hpp"
#include "two_fan.hpp"

namespace factorloom::parts {
namespace {

constexpr Label occluded_label = 1;

Shape get_grid_shape(const Structure& structure, const ScoreMaps& maps) {
  const Shape& shape = maps.scores.shape();
  require(shape.rank() == 1 + structure.axis_count() && shape[0] == std::ssize(structure.parts) &&
              shape.size() > 0,
          "the score maps need the shape ({} parts, {}{}height, width), not {}", structure.parts.size(),
          structure.scales ? "scales, " : "", structure.rotates ? "rotations, " : "", shape.text());
  require(maps.stride > 0 && maps.stride < infinity, "stride = {}; expected a finite number > 0",
          maps.stride);
  require(std::isfinite(maps.origin[0]) && std::isfinite(maps.origin[1]), "the origin must be finite");
  require(maps.first_scale > 0 && maps.first_scale < infinity && maps.scale_step > 1 &&
              maps.scale_step < infinity,
          "the first scale must be positive and the scale step above 1, not {} and {}", maps.first_scale,
          maps.scale_step);
  const int rank = shape.rank();
  return {structure.scales ? shape[1] : 1, structure.rotates ? shape[rank - 3] : 1, shape[rank - 2],
          shape[rank - 1]};
}

template <class T>
void read_costs(const ScoreMaps& maps, Index part, std::string_view name, std::span<T> costs) {
  maps.scores.read(part * std::ssize(costs), costs);
  const Extremes range = extremes(costs);
  require(!range.has_nan && range.highest < infinity, "the score map of '{}' holds {}", name,
          range.has_nan ? "NaN" : "a score of +infinity");
  for (T& cost : costs) cost = -cost;
}

// Forbids the cells within the radius, in every pose.
template <class T>
void apply_exclusion(const Placement& center, double radius, const ScoreMaps& maps, const Shape& grid,
                     std::span<T> costs) {
  const double cell_radius = radius / maps.stride;
  const double center_x = (center.x - maps.origin[0]) / maps.stride;
  const double center_y = (center.y - maps.origin[1]) / maps.stride;
  const Index width = grid[3];
  constexpr double tolerance = 1e-6;  // for the rounding error of converting cells to pixels and back
  const auto column = [&](double x) {
    return static_cast<Index>(std::clamp(x, 0.0, static_cast<double>(width)));
  };
  for (Index row = 0; row < std::ssize(costs) / width; ++row) {
    const double dy = std::abs(static_cast<double>(row % grid[2]) - center_y);
    if (dy > cell_radius + tolerance) continue;
    const double half_width = std::sqrt(std::max(0.0, cell_radius * cell_radius - dy * dy)) + tolerance;
    std::fill(costs.data() + row * width + column(std::ceil(center_x - half_width)),
              costs.data() + row * width + column(std::floor(center_x + half_width) + 1),
              static_cast<T>(infinity));
  }
}

// Writes the costs of the visible part to the start of `costs`, and applies the exclusions to all of it.
template <class T>
void fill_costs(const Part& part, Index part_index, const ScoreMaps& maps, const Shape& grid,
                const std::vector<Exclusion>& exclusions, std::span<T> costs) {
  read_costs(maps, part_index, part.name, costs.first(grid.size()));
  for (const auto& [configuration, radius] : exclusions) {
    require(std::ssize(configuration) == maps.scores.shape()[0] && radius >= 0,
            "an exclusion needs a placement for each part, and a radius that is not negative");
    if (!configuration[part_index].is_missing())
      apply_exclusion(configuration[part_index], radius, maps, grid, costs);
  }
}

template <class T>
Array make_visible_costs(const Part& part, Index part_index, const ScoreMaps& maps, const Shape& grid,
                         const std::vector<Exclusion>& exclusions) {
  const auto costs = std::make_shared<Buffer<T>>(grid.size());
  fill_costs<T>(part, part_index, maps, grid, exclusions, *costs);
  return Array::adopt(costs);
}

// Returns the minimum of the visible and the occluded cost at each cell.
std::vector<double> get_min_costs(const Part& part, Index part_index, const ScoreMaps& maps,
                                  const Shape& grid, const std::vector<Exclusion>& exclusions) {
  std::vector<double> costs(2 * grid.size(), part.occlusion_cost);
  fill_costs<double>(part, part_index, maps, grid, exclusions, costs);
  for (Index cell = 0; cell < grid.size(); ++cell)
    costs[cell] = std::min(costs[cell], costs[grid.size() + cell]);
  costs.resize(grid.size());
  return costs;
}

}  // namespace

PartModel::PartModel(const Structure& structure, const ScoreMaps& maps, const ModelOptions& options)
    : layout_(maps) {
  structure.validate();
  grid_ = get_grid_shape(structure, maps);
  layout_.scores = {};
  if (!structure.scales) layout_.first_scale = 1;
  for (const Part& part : structure.parts)
    model_.add_variable(part.name, Shape(maps.scores.shape().extents().subspan(1)));

  for (Variable p = 0; p < std::ssize(structure.parts); ++p) {
    const Part& part = structure.parts[p];
    occlusions_.push_back(part.occlusion_cost < infinity ? model_.add_variable(2) : -1);
    if (occlusions_[p] < 0) {
      const auto get_costs = maps.scores.is_float() ? make_visible_costs<float> : make_visible_costs<double>;
      model_.set_unaries(p, get_costs(part, p, maps, grid_, options.exclusions));
      continue;
    }
    std::vector<double> costs(2 * grid_.size(), part.occlusion_cost);
    fill_costs<double>(part, p, maps, grid_, options.exclusions, costs);
    model_.add({occlusions_[p], p}, Table({2, model_.label_count(p)}, std::move(costs)));
  }
  if (structure.two_fan) {
    const auto get_costs = [&](int p) {
      return get_min_costs(structure.parts[p], p, maps, grid_, options.exclusions);
    };
    pruned_ = add_two_fan(model_, structure, layout_, grid_,
                          {get_costs(structure.links[0].first), get_costs(structure.links[0].second)},
                          options.reference_pairs);
    return;
  }
  for (const Link& link : structure.links)
    model_.add({link.first, link.second}, SpringPotential(Spring(structure, link, layout_, grid_)));
}

Result PartModel::solve(const Query& query, const SolveFunction& solve_model) const {
  Result result = solve_model ? solve_model(model_, query) : TreeBp().solve(model_, query);
  if (!pruned_) return result;
  if (!result.has_answer())
    return {.stopped_by = result.stopped_by, .solver = result.solver, .seconds = result.seconds};
  result.status = Status::approximate;
  result.lower_bound = -infinity;
  result.log_z_upper = infinity;
  return result;
}

Placement PartModel::placement(Label cell) const {
  require(cell >= 0 && cell < grid_.size(), "there is no cell {} in maps of {} cells", cell, grid_.size());
  const Shape::Point at = grid_.point(cell);
  return {.x = layout_.origin[0] + layout_.stride * static_cast<double>(at[3]),
          .y = layout_.origin[1] + layout_.stride * static_cast<double>(at[2]),
          .angle = 360 * static_cast<double>(at[1]) / static_cast<double>(grid_[1]),
          .scale = layout_.first_scale * std::pow(layout_.scale_step, at[0])};
}

Configuration PartModel::configuration(Labels labels) const {
  model_.require_labeling(labels);
  Configuration placements;
  for (Index p = 0; p < std::ssize(occlusions_); ++p) {
    placements.push_back(placement(labels[p]));
    placements[p].occluded = occlusions_[p] >= 0 && labels[occlusions_[p]] == occluded_label;
  }
  return placements;
}

double PartModel::occlusion_probability(const LabelTable& marginals, int part) const {
  require(part >= 0 && part < std::ssize(occlusions_), "there is no part {}", part);
  require(marginals.size() == model_.variable_count(), "these are not the marginals of this model");
  return occlusions_[part] < 0 ? 0 : marginals[occlusions_[part]][occluded_label];
}

}  // namespace factorloom::parts
