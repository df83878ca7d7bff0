#include "factorloom/model.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom {
namespace {

constexpr Index max_variables = std::numeric_limits<Variable>::max() - 1;
constexpr Index max_labels = std::numeric_limits<Label>::max() - 1;

// Whether `given` is `outer` followed by `inner`, with either of them, or both together, flattened.
bool matches_shape(const Shape& given, const Shape& outer, const Shape& inner) {
  if (given == Shape(outer.size() * inner.size())) return true;
  const auto is = [&](const Shape& head, const Shape& tail) {
    return given.rank() == head.rank() + tail.rank() && given == head * tail;
  };
  return is(outer, inner) || is(outer, inner.size()) || is(outer.size(), inner) ||
         is(outer.size(), inner.size());
}

}  // namespace

void Model::require_weight_shape(const Scopes& scopes, const Array& weights) {
  if (weights.empty()) return;
  if (const Stencil* stencil = scopes.stencil()) {
    const Shape steps(std::ssize(stencil->steps));
    if (matches_shape(weights.shape(), steps, stencil->block.shape)) return;
    fail("these edge weights need the shape {}, one image per step, not {}",
         (steps * stencil->block.shape).text(), weights.shape().text());
  }
  const bool is_selection = scopes.list() != nullptr && !scopes.list()->numbers.empty();
  const Index needed = scopes.factor_index_bound();
  require(weights.size() == needed || (is_selection && weights.size() > needed),
          "this group needs {} weights, not {}", needed, weights.size());
}

ValueSummary Model::validate_unaries(const Block& block, const Array& energies) const {
  const ValueSummary summary = energies.range();
  if (!summary.has_nan && summary.lowest > -infinity) return summary;
  Index entry = 0;
  while (energies[entry] > -infinity) ++entry;
  fail("the unaries hold {} at label {} of variable {}",
       std::isnan(energies[entry]) ? "NaN" : "minus infinity", entry % block.label_count(),
       name(block[entry / block.label_count()]));
}

void require_energies(const Array& energies, std::string_view what) {
  const ValueSummary range = energies.range();
  require(!range.has_nan, "{} hold NaN", what);
  require(range.lowest > -infinity, "{} hold minus infinity", what);
}

Block Model::append_variables(const Shape& shape, const Shape& labels) {
  require(labels.size() > 0, "a variable needs at least one label");
  require(labels.size() <= max_labels, "a variable has at most {} labels, not {}", max_labels, labels.size());
  require(shape.size() <= max_variables - variable_count_, "a model has at most {} variables", max_variables);
  const Block block{variable_count_, shape, labels};
  if (block.size() > 0 && (runs_.empty() || runs_.back().label_count != block.label_count())) {
    runs_.push_back({block.first, block.label_count()});
  }
  variable_count_ += static_cast<Variable>(block.size());
  total_label_count_ += block.size() * labels.size();
  tracker_.revision.advance(Dependency::structure);
  return block;
}

Variable Model::add_variable(const Shape& labels) {
  return (labels.rank() > 1 ? add_block(Shape(), labels) : append_variables(Shape(), labels)).first;
}

Block Model::add_block(const Shape& shape, const Shape& labels) {
  return blocks_.emplace_back(append_variables(shape, labels));
}

void Model::set_unaries(const Block& block, Array energies) {
  require_block(block);
  if (!matches_shape(energies.shape(), block.shape, block.labels)) {
    fail("these unaries need the shape {}, not {}", (block.shape * block.labels).text(),
         energies.shape().text());
  }
  const ValueSummary summary = validate_unaries(block, energies);
  const auto [slot, is_new] =
      unaries_by_range_.try_emplace({block.first, block.size()}, std::ssize(unaries_));
  if (is_new) {
    unaries_.emplace_back();
    unary_summaries_.emplace_back();
  }
  unaries_[slot->second] = {block, std::move(energies)};
  unary_summaries_[slot->second] = summary;
  tracker_.revision.advance(Dependency::values);
}

void Model::set_unaries(Variable variable, Array energies) {
  set_unaries(Block{variable, Shape(), label_space(variable)}, std::move(energies));
}

Label Model::label_count(Variable variable) const {
  require_variable(variable);
  return std::prev(std::ranges::upper_bound(runs_, variable, {}, &LabelRun::first))->label_count;
}

std::vector<Label> Model::label_counts() const {
  std::vector<Label> counts;
  counts.reserve(variable_count_);
  for (Index r = 0; r < std::ssize(runs_); ++r) {
    counts.resize(r + 1 < std::ssize(runs_) ? runs_[r + 1].first : variable_count_, runs_[r].label_count);
  }
  return counts;
}

std::vector<Label> Model::label_counts(Scope scope) const {
  std::vector<Label> counts(scope.size());
  std::ranges::transform(scope, counts.begin(), [&](Variable v) { return label_count(v); });
  return counts;
}

Shape Model::label_space(Variable variable) const {
  const auto after = std::ranges::upper_bound(blocks_, variable, {}, &Block::first);
  if (after != blocks_.begin() && std::prev(after)->contains(variable)) return std::prev(after)->labels;
  return label_count(variable);
}

Index Model::factor_count() const {
  Index count = 0;
  for (const Group& group : groups_) count += group.scopes.size();
  return count;
}

double Model::energy(Labels labeling) const {
  require_labeling(labeling);
  double total = 0;
  for (const auto& [block, energies] : unaries_) {
    const Index width = block.label_count();
    for (Index site = 0; site < block.size(); ++site)
      total += energies[site * width + labeling[block.first + site]];
  }
  for (const Group& group : groups_) total += group.potential->total_energy(group, labeling);
  return total;
}

}  // namespace factorloom
