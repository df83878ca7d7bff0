#include "factorloom/scopes.hpp"

#include <numeric>

#include "factorloom/error.hpp"

namespace factorloom {

void ScopeList::erase(Index position) {
  const Scope scope = (*this)[position];
  const auto first = variables.begin() + (scope.data() - variables.data());
  variables.erase(first, first + std::ssize(scope));
  if (ends.empty()) return;
  for (auto end = ends.erase(ends.begin() + position); end != ends.end(); ++end) *end -= std::ssize(scope);
}

void ScopeList::append(Scope scope) {
  const Index count = size();
  if (count == 0) arity = static_cast<int>(scope.size());
  if (ends.empty() && (std::ssize(scope) != arity || arity == 0)) {
    for (Index i = 1; i <= count; ++i) ends.push_back(i * arity);
    arity = 0;
  }
  variables.insert(variables.end(), scope.begin(), scope.end());
  if (arity == 0) ends.push_back(std::ssize(variables));
}

Scopes::Scopes(std::vector<Variable> scope) { std::get<ScopeList>(layout_).append(scope); }

Index Scopes::size() const {
  if (const ScopeList* scopes = list()) return scopes->size();
  if (const AllPairs* all = pairs()) {
    const Index sites = all->first.size();
    return all->within_one_block() ? sites * (sites - 1) / 2 : sites * all->second.size();
  }
  const Shape& shape = stencil()->block.shape;
  Index total = 0;
  for (const Shape::Point& step : stencil()->steps) {
    Index count = 1;
    for (int axis = 0; axis < shape.rank(); ++axis)
      count *= std::max<Index>(0, shape[axis] - std::abs(step[axis]));
    total += count;
  }
  return total;
}

Index Scopes::factor_index_bound() const {
  if (const Stencil* grid = stencil()) return std::ssize(grid->steps) * grid->block.size();
  if (const AllPairs* all = pairs()) return all->first.size() * all->second.size();
  return list()->numbers.empty() ? size() : *std::ranges::max_element(list()->numbers) + 1;
}

Index Scopes::total_arity() const { return list() != nullptr ? std::ssize(list()->variables) : 2 * size(); }

Scopes listed(int arity, std::vector<Variable> variables) {
  require(arity > 0 && variables.size() % arity == 0, "{} variables do not make scopes of arity {}",
          variables.size(), arity);
  return ScopeList{.variables = std::move(variables), .arity = arity};
}

Scopes whole(const Block& block) {
  std::vector<Variable> scope(block.size());
  std::iota(scope.begin(), scope.end(), block.first);
  return scope;
}

Scopes neighbours(const Block& block) {
  Stencil stencil{block, std::vector<Shape::Point>(block.shape.rank())};
  for (int axis = 0; axis < block.shape.rank(); ++axis) stencil.steps[axis][axis] = 1;
  return stencil;
}

Scopes neighbours_and_diagonals(const Block& block) {
  Stencil stencil = *neighbours(block).stencil();
  const Shape cube(std::vector<Index>(block.shape.rank(), 3));
  // The cells after the center hold one of each pair of opposite steps.
  for (Index cell = cube.size() / 2 + 1; cell < cube.size(); ++cell) {
    Shape::Point step = cube.point(cell);
    for (int axis = 0; axis < cube.rank(); ++axis) --step[axis];
    if (std::ranges::count(step, 0) < Shape::max_rank - 1) stencil.steps.push_back(step);
  }
  return stencil;
}

Scopes all_pairs(const Block& block) { return AllPairs{block, block}; }
Scopes all_pairs(const Block& first, const Block& second) { return AllPairs{first, second}; }

}  // namespace factorloom
