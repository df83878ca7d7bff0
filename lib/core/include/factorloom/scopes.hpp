#pragma once

#include <algorithm>
#include <span>
#include <variant>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// The variables of one factor.
using Scope = std::span<const Variable>;

/// An explicit list of scopes. The index of a factor is its position in the list, unless `numbers` is set.
struct ScopeList {
  std::vector<Variable> variables;
  int arity = 0;               ///< of every scope, if `ends` is empty
  std::vector<Index> ends;     ///< where each scope ends in `variables`, if the arities differ
  std::vector<Index> numbers;  ///< for a selection from another group: the factors' indices there

  Index size() const {
    return ends.empty() ? (arity > 0 ? std::ssize(variables) / arity : 0) : std::ssize(ends);
  }
  Scope operator[](Index i) const {
    if (ends.empty()) return Scope(variables).subspan(i * arity, arity);
    const Index begin = i == 0 ? 0 : ends[i - 1];
    return Scope(variables).subspan(begin, ends[i] - begin);
  }
  Index number(Index i) const { return numbers.empty() ? i : numbers[i]; }
  /// Adds a scope of any arity to a list that is empty or was built this way.
  void append(Scope scope);
  /// Removes a scope from a list that was built with `append`.
  void erase(Index position);
};

/// Joins each site of a grid to the site one step away, for each of a few steps. The factor from `site`
/// along step s has the index s * block.size() + site; indices whose step leaves the grid are unused.
struct Stencil {
  Block block;
  std::vector<Shape::Point> steps;

  /// Calls `visit(step, site, length, distance)` for each row of factors: those from the `length` sites
  /// starting at `site` to the sites `distance` further on in flat order.
  template <class Visit>
  void for_each_row(Visit&& visit) const;
};

/// Joins every site of `first` to every site of `second`: factor i * second.size() + j joins i to j.
/// Within one block each unordered pair occurs once, with i < j.
struct AllPairs {
  Block first;
  Block second;

  bool within_one_block() const { return first == second; }
};

/// The scopes of the factors of a group. Each factor has an index, which selects its weight and is passed to
/// the potential.
class Scopes {
 public:
  Scopes(ScopeList list) : layout_(std::move(list)) {}
  Scopes(Stencil stencil) : layout_(std::move(stencil)) {}
  Scopes(const AllPairs& pairs) : layout_(pairs) {}
  /// One factor on these variables.
  Scopes(std::initializer_list<Variable> scope) : Scopes(std::vector(scope)) {}
  Scopes(std::vector<Variable> scope);

  /// Null unless the scopes are of that kind.
  const ScopeList* list() const { return std::get_if<ScopeList>(&layout_); }
  const Stencil* stencil() const { return std::get_if<Stencil>(&layout_); }
  const AllPairs* pairs() const { return std::get_if<AllPairs>(&layout_); }

  /// The number of factors.
  Index size() const;
  /// One more than the largest index that a factor may have.
  Index factor_index_bound() const;
  /// How many factors each call from `for_each_representative` stands for.
  double represented_count() const { return list() != nullptr ? 1 : static_cast<double>(size()); }
  /// The sum of the factors' arities.
  Index total_arity() const;

  /// Calls `visit(index, scope)` for every factor, in order.
  template <class Visit>
  void for_each(Visit&& visit) const;
  /// As `for_each`, but one factor stands for a stencil or for all pairs, whose label spaces are all alike.
  template <class Visit>
  void for_each_representative(Visit&& visit) const;

 private:
  friend class Model;
  std::variant<ScopeList, Stencil, AllPairs> layout_;
};

/// Factors of one arity, whose variables follow each other in `variables`.
Scopes listed(int arity, std::vector<Variable> variables);
/// One factor on all the variables of a block.
Scopes whole(const Block& block);
/// Neighbors along each axis: a chain, or 4 neighbors in 2-D and 6 in 3-D. Step s goes along axis s.
Scopes neighbours(const Block& block);
/// The axis neighbors, then the diagonal ones: 8 neighbors in 2-D and 26 in 3-D.
Scopes neighbours_and_diagonals(const Block& block);
Scopes all_pairs(const Block& block);
Scopes all_pairs(const Block& first, const Block& second);

template <class Visit>
void Stencil::for_each_row(Visit&& visit) const {
  const Shape& shape = block.shape;
  const int last = shape.rank() - 1;
  if (last < 0 || shape.size() == 0) return;
  const Index width = shape[last];
  for (Index s = 0; s < std::ssize(steps); ++s) {
    const Shape::Point& step = steps[s];
    const Index length = width - std::abs(step[last]);
    const Index distance = shape.flat(step);
    for (Index row = 0; length > 0 && row < shape.size(); row += width) {
      const Shape::Point at = shape.point(row);
      bool inside = true;
      for (int axis = 0; axis < last; ++axis) {
        inside &= at[axis] + step[axis] >= 0 && at[axis] + step[axis] < shape[axis];
      }
      if (inside) visit(s, row + std::max<Index>(0, -step[last]), length, distance);
    }
  }
}

template <class Visit>
void Scopes::for_each(Visit&& visit) const {
  const auto visit_pair = [&](Index index, Index a, Index b) {
    const Variable scope[2] = {static_cast<Variable>(a), static_cast<Variable>(b)};
    visit(index, Scope(scope));
  };
  if (const ScopeList* scopes = list()) {
    for (Index i = 0, count = scopes->size(); i < count; ++i) visit(scopes->number(i), (*scopes)[i]);
  } else if (const Stencil* grid = stencil()) {
    const Index first = grid->block.first;
    const Index sites = grid->block.size();
    grid->for_each_row([&](Index step, Index site, Index length, Index distance) {
      for (Index i = site; i < site + length; ++i)
        visit_pair(step * sites + i, first + i, first + i + distance);
    });
  } else if (const AllPairs* all = pairs()) {
    const bool within = all->within_one_block();
    for (Index i = 0; i < all->first.size(); ++i) {
      for (Index j = within ? i + 1 : 0; j < all->second.size(); ++j) {
        visit_pair(i * all->second.size() + j, all->first.first + i, all->second.first + j);
      }
    }
  }
}

template <class Visit>
void Scopes::for_each_representative(Visit&& visit) const {
  if (list() != nullptr) return for_each(visit);
  if (size() == 0) return;
  const Block& first = stencil() != nullptr ? stencil()->block : pairs()->first;
  const Block& second = stencil() != nullptr ? first : pairs()->second;
  const Variable scope[2] = {first.first, first == second ? first.first + 1 : second.first};
  visit(Index{0}, Scope(scope));
}

}  // namespace factorloom
