#include "count_term.hpp"

#include <algorithm>

namespace factorloom::mean_field {

CountTerm::CountTerm(const Structure& structure, FactorGraph::Factor factor)
    : layout_(structure.layout),
      potential_(*structure.graph->operations(factor).potential().as<Cardinality>()),
      variables_(structure.graph->scope(factor).begin(), structure.graph->scope(factor).end()),
      finite_costs_(potential_.weighted_costs(structure.graph->weight(factor), std::ssize(variables_))) {
  std::ranges::sort(variables_, {}, [&](Variable v) { return structure.variable_stages[v]; });
  for (Index count = 0; count < std::ssize(finite_costs_); ++count) {
    if (finite_costs_[count] < infinity) {
      allowed_counts_.push_back(count);
    } else {
      finite_costs_[count] = 0;
    }
  }
}

template <class T>
void CountTerm::begin_update(Variable variable, const T* marginals) {
  // Also adds the variable to the counters, or removes it if `sign` is -1. A variable without an allowed
  // label counts as off.
  const auto read = [&](Variable v, int sign) {
    OffOn local;
    for (Label l = 0; l < layout_.label_count(v); ++l)
      (l == label() ? local.on : local.off) += marginals[layout_.offset(v) + l];
    const double total = local.off + local.on;
    local = total > 0 ? OffOn{local.off / total, local.on / total} : OffOn{1, 0};
    min_count_ += local.off == 0 ? sign : 0;
    max_count_ += local.on != 0 ? sign : 0;
    return local;
  };
  if (variable == variables_[0]) {
    position_ = min_count_ = max_count_ = 0;
    std::vector<OffOn> probabilities;
    probabilities.reserve(variables_.size());
    for (const Variable v : variables_) probabilities.push_back(read(v, 1));
    sweep_.emplace(finite_costs_, probabilities);
  } else {
    sweep_->advance(read(variables_[position_++], 1));
  }
  read(variable, -1);
  expected_ = sweep_->expected_costs();
  if (variable == variables_.back()) sweep_.reset();
}

template void CountTerm::begin_update(Variable, const float*);
template void CountTerm::begin_update(Variable, const double*);

CountTerm::Message CountTerm::message(bool counted) const {
  const Index min_count = min_count_ + (counted ? 1 : 0);
  const Index max_count = max_count_ + (counted ? 1 : 0);
  const auto first = std::ranges::lower_bound(allowed_counts_, min_count);
  const auto end = std::ranges::upper_bound(allowed_counts_, max_count);
  if (end - first > max_count - min_count) return {counted ? expected_.on : expected_.off};
  Index distance = first < end ? 0 : std::ssize(variables_);
  if (first != allowed_counts_.begin()) distance = std::min(distance, min_count - first[-1]);
  if (end != allowed_counts_.end()) distance = std::min(distance, *end - max_count);
  return {0, static_cast<std::int32_t>(1 + distance)};
}

}  // namespace factorloom::mean_field
