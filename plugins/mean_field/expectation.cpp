#include "expectation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "count_term.hpp"
#include "factorloom/error.hpp"

namespace factorloom::mean_field {

ExpectationCost estimate_expectation_cost(const Model& model, MeanFieldOptions::Schedule schedule) {
  ExpectationCost cost;
  std::vector<Label> counts;
  for (const Group& group : model.groups()) {
    if (!is_sparse(group)) continue;
    cost.may_forbid |= group.potential->may_forbid();
    const bool offered = group.potential->as<ExpectedEnergy>() != nullptr;
    const bool is_table = group.potential->as<Table>() != nullptr;
    const bool is_shared = !group.potential->varies_by_factor() && !group.potential->may_forbid();
    const double copies = group.scopes.represented_count();
    group.scopes.for_each_representative([&](Index factor, Scope scope) {
      counts.clear();
      for (const Variable v : scope) counts.push_back(model.label_count(v));
      const double arity = std::ssize(scope);
      const double size = table_size(counts);
      if (arity < 2) return;
      if (schedule == MeanFieldOptions::Schedule::convergent &&
          is_high_arity_count(*group.potential, scope)) {
        cost.work += copies * arity * (500 + 100 * std::log2(arity));
        cost.bytes += copies * arity * 300;  // with a stage for each variable
        return;
      }
      if (offered) {
        // A cardinality factor rebuilds its tree of convolutions in each call.
        const double per_label = group.potential->as<Cardinality>() != nullptr ? 10 * std::log2(arity) : 5;
        cost.work += copies * per_label * std::accumulate(counts.begin(), counts.end(), 0.0) *
                     (schedule != MeanFieldOptions::Schedule::parallel ? arity : 1);
        return;
      }
      if (!is_table && size > most_enumerated) {
        throw Refusal(
            fmt::format("{} offers no expected energy, and its {:.3g} labelings are too many to enumerate",
                        model.describe(group, factor, scope), size));
      }
      cost.work +=
          copies * arity * (is_shared && arity == 2 ? 15 + size / 100 : 60 + size * (is_table ? 1 : 10));
    });
  }
  return cost;
}

bool Expectation::fits(FactorGraph::Factor first, FactorGraph::Factor other) const {
  const auto label_count = [&](Variable v) { return graph_.layout().label_count(v); };
  return graph_.group(first) == graph_.group(other) &&
         std::ranges::equal(graph_.scope(first), graph_.scope(other), {}, label_count, label_count);
}

void Expectation::prepare_layout(std::span<const FactorGraph::Factor> factors) {
  potential_ = &graph_.operations(factors[0]).potential();
  factor_indices_.clear();
  weights_.clear();
  for (const auto f : factors) {
    factor_indices_.push_back(graph_.number(f));
    weights_.push_back(graph_.weight(f));
  }
  label_counts_.clear();
  starts_.clear();
  Index size = 0;
  for (const Variable v : graph_.scope(factors[0])) {
    label_counts_.push_back(graph_.layout().label_count(v));
    starts_.push_back(std::exchange(size, size + label_counts_.back() * lanes()));
  }
  values_.resize(size);
  messages_.resize(size);
  out_.assign(starts_.size(), nullptr);
}

void Expectation::compute() {
  const Index arity = std::ssize(starts_);
  if (const auto* offered = potential_->as<ExpectedEnergy>()) {
    in_.clear();
    for (const Index start : starts_) in_.push_back(&values_[start]);
    return offered->expected_energy({factor_indices_, weights_, label_counts_, in_, out_});
  }
  labels_.resize(arity);
  strides_.assign(arity, 1);
  for (Index p = arity - 1; p > 0; --p) strides_[p - 1] = strides_[p] * label_counts_[p];
  const Table* table = potential_->as<Table>();
  for (Index p = 0; p < arity; ++p) {
    if (out_[p] == nullptr) continue;
    std::fill_n(out_[p], label_counts_[p] * lanes(), 0);
    for (Index lane = 0; lane < lanes(); ++lane) {
      table_ = table != nullptr ? table->energies(factor_indices_[lane]) : std::span<const double>();
      enumerate(lane, p, 0, 1, 0);
      for (Label l = 0; l < label_counts_[p]; ++l) out_[p][l * lanes() + lane] *= weights_[lane];
    }
  }
}

// Enumerates the labels of positive probability from `position` on, with those of `target` innermost.
void Expectation::enumerate(Index lane, Index target, Index position, double weight, Index entry) {
  // This loop bounds the recursion depth, since any number of variables may have a single label.
  for (; position < std::ssize(labels_) && (position == target || label_counts_[position] == 1); ++position)
    labels_[position] = 0;
  if (position < std::ssize(labels_)) {
    for (Label l = 0; l < label_counts_[position] && !is_interrupted_; ++l) {
      const double label_probability = probability(lane, position, l);
      labels_[position] = l;
      if (label_probability > 0)
        enumerate(lane, target, position + 1, weight * label_probability, entry + l * strides_[position]);
    }
    return;
  }
  if ((unpolled_entries_ += label_counts_[target]) > 65536) {
    unpolled_entries_ = 0;
    is_interrupted_ = deadline_.interrupted().has_value();
  }
  weight = std::max(weight, std::numeric_limits<double>::min());  // avoids 0 * infinity after an underflow
  for (Label l = 0; l < label_counts_[target]; ++l) {
    labels_[target] = l;
    const double energy = table_.empty() ? potential_->energy(factor_indices_[lane], labels_)
                                         : table_[entry + l * strides_[target]];
    if (!(energy > -infinity))
      fail("{} factor {} gave an energy of {}", potential_->name(), factor_indices_[lane], energy);
    out_[target][l * lanes() + lane] += weight * energy;
  }
}

}  // namespace factorloom::mean_field
