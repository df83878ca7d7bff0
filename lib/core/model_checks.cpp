// Checks that variables, blocks, scopes and labelings belong to a model.
#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {
namespace {

std::optional<Variable> find_repeated_variable(Scope scope) {
  if (std::ranges::adjacent_find(scope, std::greater_equal()) == scope.end()) return std::nullopt;
  if (scope.size() == 2) return scope[0] == scope[1] ? std::optional(scope[0]) : std::nullopt;
  std::vector sorted(scope.begin(), scope.end());
  std::ranges::sort(sorted);
  const auto repeat = std::ranges::adjacent_find(sorted);
  return repeat == sorted.end() ? std::nullopt : std::optional(*repeat);
}

void require_consistent(const ScopeList& list) {
  const Index length = std::ssize(list.variables);
  const bool divided = list.ends.empty() ? list.arity >= 0 && list.size() * list.arity == length
                                         : list.ends.front() >= 0 && list.ends.back() == length &&
                                               std::ranges::is_sorted(list.ends);
  require(divided, "the arity or the ends of a list of scopes do not match its {} variables", length);
  require(list.numbers.empty() ||
              (std::ssize(list.numbers) == list.size() && std::ranges::min(list.numbers) >= 0),
          "ScopeList::numbers must be empty, or hold one nonnegative index for each scope");
}

void require_consistent(const Stencil& stencil) {
  const int rank = stencil.block.shape.rank();
  const auto is_nonzero = [](Index step) { return step != 0; };
  const auto is_too_long = [](Index step) {
    return step > std::numeric_limits<Variable>::max() || step < -std::numeric_limits<Variable>::max();
  };
  for (const Shape::Point& step : stencil.steps) {
    require(std::any_of(step.begin(), step.begin() + rank, is_nonzero), "a stencil's step cannot be zero");
    require(std::none_of(step.begin() + rank, step.end(), is_nonzero),
            "a stencil's step has more than {} axes", rank);
    require(std::ranges::none_of(step, is_too_long), "a stencil's step is longer than any grid");
  }
}

}  // namespace

void Model::require_variable(Variable variable) const {
  require(variable >= 0 && variable < variable_count_, "there is no variable {} in a model with {}", variable,
          variable_count_);
}

void Model::require_block(const Block& block) const {
  if (block.size() == 0) return;
  const bool inside = block.first >= 0 && block.size() <= Index{variable_count_} - block.first;
  const auto next_run = std::ranges::upper_bound(runs_, block.first, {}, &LabelRun::first);
  require(inside && label_count(block.first) == block.labels.size() &&
              (next_run == runs_.end() || !block.contains(next_run->first)),
          "the block does not belong to this model");
}

void Model::require_scope(Scope scope) const {
  for (const Variable variable : scope) require_variable(variable);
  if (const auto repeat = find_repeated_variable(scope))
    fail("variable {} occurs twice in one scope", name(*repeat));
}

void Model::require_scopes(const Scopes& scopes) const {
  if (const ScopeList* list = scopes.list()) {
    require_consistent(*list);
    const auto exists = [&](Variable v) { return v >= 0 && v < variable_count_; };
    scopes.for_each([&](Index, Scope scope) {
      const bool is_valid_pair =
          scope.size() == 2 && scope[0] != scope[1] && exists(scope[0]) && exists(scope[1]);
      if (!is_valid_pair) require_scope(scope);
    });
  } else if (const Stencil* stencil = scopes.stencil()) {
    require_block(stencil->block);
    require_consistent(*stencil);
  } else if (const AllPairs* all = scopes.pairs()) {
    require_block(all->first);
    require_block(all->second);
    require(all->within_one_block() || all->first.size() == 0 || all->second.size() == 0 ||
                !(all->first.contains(all->second.first) || all->second.contains(all->first.first)),
            "the two blocks of an all-pairs group overlap");
  }
}

void Model::require_labeling(Labels labeling) const {
  require(std::ssize(labeling) == variable_count_, "a labeling needs {} labels, not {}", variable_count_,
          labeling.size());
  for (Index r = 0; r < std::ssize(runs_); ++r) {
    const Variable end = r + 1 < std::ssize(runs_) ? runs_[r + 1].first : variable_count_;
    const auto outside = [count = runs_[r].label_count](Label label) { return label < 0 || label >= count; };
    const auto invalid = std::find_if(labeling.begin() + runs_[r].first, labeling.begin() + end, outside);
    if (invalid != labeling.begin() + end) {
      fail("variable {} has no label {}", name(static_cast<Variable>(invalid - labeling.begin())), *invalid);
    }
  }
}

}  // namespace factorloom
