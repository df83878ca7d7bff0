#include "forest_cover.hpp"

#include <algorithm>
#include <bit>

#include "factorloom/error.hpp"
#include "factorloom/graph/components.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom {
namespace {

// Returns a model with the same variables and these unaries, in as few blocks as the label spaces allow.
Model copy_variables(const Model& model, const LabelTable& unaries) {
  Model copy;
  for (Variable first = 0, end = 0; first < model.variable_count(); first = end) {
    const Shape labels = model.label_space(first);
    while (end < model.variable_count() && model.label_space(end) == labels) ++end;
    const std::span<const double> energies(unaries[first].data(), (end - first) * labels.size());
    copy.set_unaries(copy.add_block(end - first, labels), Array::borrow(energies));
  }
  return copy;
}

}  // namespace

ForestCover::ForestCover(const Run& run) : forest_masks_(run.model().factor_count()) {
  while (!add_forest(run)) {
    if (size_ == max_forests) throw Refusal(fmt::format("its factors do not fit in {} forests", max_forests));
  }
}

// Adds a forest, preferring the factors that are in the fewest forests. Returns whether all factors are
// covered.
bool ForestCover::add_forest(const Run& run) {
  DisjointSets trees(run.model().variable_count());
  WorkCounter counter(run, "tree_reweighted", infinity);
  const std::uint64_t bit = std::uint64_t{1} << size_;
  std::vector<int> roots;
  bool covered = true;
  for (int min_uses = 0, max_uses = 0; min_uses <= size_;
       min_uses = max_uses + 1, max_uses = 2 * max_uses + 1) {
    std::uint64_t* next = forest_masks_.data();
    for (const Group& group : run.model().groups()) {
      group.scopes.for_each([&](Index, Scope scope) {
        std::uint64_t& mask = *next++;
        const int uses = std::popcount(mask);
        if (scope.size() < 2 || uses < min_uses || uses > max_uses || (mask & bit) != 0) return;
        counter.add_work(10);
        roots.clear();
        for (const Variable v : scope) roots.push_back(trees.find(v));
        std::ranges::sort(roots);
        if (std::ranges::adjacent_find(roots) != roots.end()) {
          covered &= uses > 0;
          return;
        }
        for (const Variable v : scope.subspan(1)) trees.merge(scope[0], v);
        mask |= bit;
      });
    }
  }
  ++size_;
  return covered;
}

std::vector<Model> ForestCover::build_models(const Run& run, std::span<const LabelTable> unaries) const {
  WorkCounter counter(run, "tree_reweighted", infinity);
  std::vector<Model> forests;
  for (const LabelTable& table : unaries) forests.push_back(copy_variables(run.model(), table));
  const std::uint64_t* next = forest_masks_.data();
  for (const Group& group : run.model().groups()) {
    std::vector<ScopeList> lists(size_);
    std::vector<double> weights(group.scopes.factor_index_bound());
    group.scopes.for_each([&](Index factor, Scope scope) {
      const std::uint64_t mask = *next++;
      if (mask == 0) return;
      counter.add_work(10);
      weights[factor] = group.weight(factor) * size_ / std::popcount(mask);
      for (std::uint64_t rest = mask; rest != 0; rest &= rest - 1) {
        lists[std::countr_zero(rest)].append(scope);
        lists[std::countr_zero(rest)].numbers.push_back(factor);
      }
    });
    const Array shared_weights(std::move(weights));
    for (int k = 0; k < size_; ++k) {
      if (lists[k].size() > 0) forests[k].add(std::move(lists[k]), group.potential, shared_weights);
    }
  }
  return forests;
}

}  // namespace factorloom
