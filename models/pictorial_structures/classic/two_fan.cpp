#include "two_fan.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "potentials.hpp"

namespace factorloom::parts {
namespace {

std::vector<LabelPair> select_reference_pairs(const Spring& spring,
                                              const std::array<std::vector<double>, 2>& costs,
                                              Index max_pair_count) {
  Model model;
  for (const std::vector<double>& unaries : costs)
    model.set_unaries(model.add_variable(std::ssize(unaries)), Array::borrow(unaries));
  model.add({0, 1}, SpringPotential(spring));
  return find_best_pairs(model, max_pair_count);
}

// Adds a variable for the cell that the references predict for a part, on a grid that holds all such cells.
void add_anchored_part(Model& model, Variable references, const std::vector<LabelPair>& pairs,
                       const Link& link, Spring spring) {
  const Index width = spring.ends[1].grid[3];
  std::array<std::vector<double>, 2> anchors;
  for (const LabelPair& pair : pairs) {
    const auto [y, x] = std::div(Index{pair.labels[0]}, width);
    const auto [second_y, second_x] = std::div(Index{pair.labels[1]}, width);
    const auto right = static_cast<double>(second_x - x);
    const auto down = static_cast<double>(second_y - y);
    anchors[0].push_back(static_cast<double>(x) + std::round(link.gain[0] * right + link.gain[1] * down));
    anchors[1].push_back(static_cast<double>(y) + std::round(link.gain[2] * right + link.gain[3] * down));
  }
  const Extremes xs = extremes(anchors[0]);
  const Extremes ys = extremes(anchors[1]);
  const double columns = xs.highest - xs.lowest + 1;
  const double rows = ys.highest - ys.lowest + 1;
  constexpr double max_anchor_count = 1e8;
  require(rows * columns <= max_anchor_count, "the gain of '{}' spreads its mean over more than {} cells",
          model.name(link.second), max_anchor_count);
  std::vector<Label> cells(pairs.size());
  for (Index i = 0; i < std::ssize(cells); ++i)
    cells[i] = static_cast<Label>((anchors[1][i] - ys.lowest) * columns + anchors[0][i] - xs.lowest);

  const Shape grid{static_cast<Index>(rows), static_cast<Index>(columns)};
  spring.ends[0].grid = Shape{1, 1} * grid;
  spring.rest[0] += xs.lowest;
  spring.rest[1] += ys.lowest;
  const Variable anchor = model.add_variable(grid);
  model.add({references, anchor}, Lookup(std::move(cells)));
  model.add({anchor, link.second}, SpringPotential(std::move(spring)));
}

}  // namespace

bool add_two_fan(Model& model, const Structure& structure, const ScoreMaps& maps, const Shape& grid,
                 const std::array<std::vector<double>, 2>& costs, Index max_pair_count) {
  constexpr Index limit = 100'000'000;
  require(max_pair_count >= 1 && max_pair_count <= limit, "reference_pairs = {}; expected 1 to {}",
          max_pair_count, limit);
  const Link& base = structure.links[0];
  const Spring spring(structure, base, maps, grid);
  std::vector<LabelPair> pairs = select_reference_pairs(spring, costs, max_pair_count);
  if (pairs.empty()) pairs.emplace_back();  // the unaries of the references forbid it

  const Variable references = model.add_variable(std::ssize(pairs));
  std::vector<double> energies;
  std::array<std::vector<Label>, 2> cells;
  const Index width = grid[3];
  for (const LabelPair& pair : pairs) {
    const auto [first, second] = pair.labels;
    energies.push_back(spring.energy(
        spring.displacement(0, 0, second % width - first % width, second / width - first / width)));
    cells[0].push_back(first);
    cells[1].push_back(second);
  }
  model.set_unaries(references, std::move(energies));
  model.add({references, base.first}, Lookup(std::move(cells[0])));
  model.add({references, base.second}, Lookup(std::move(cells[1])));
  for (const Link& link : std::span(structure.links).subspan(1))
    add_anchored_part(model, references, pairs, link, Spring(structure, link, maps, grid));

  const auto count_allowed = [&](int end) {
    return std::ssize(costs[end]) - std::ranges::count(costs[end], infinity);
  };
  return count_allowed(0) * count_allowed(1) > max_pair_count;
}

}  // namespace factorloom::parts
