#include "factorloom/search/incremental_evaluator.hpp"

namespace factorloom::search {

void IncrementalEvaluator::reset(std::vector<Label> labels, WorkCounter& counter) {
  if (penalty_ == 0) {
    for (const double cost : network_.costs) penalty_ = std::max(penalty_, cost < infinity ? cost : 0);
    penalty_ = penalty_ > 0 ? 2 * penalty_ : 1;
    for (const CostFunctionNetwork::Factor& factor : network_.factors) {
      for (int stride = factor.size; const int v : network_.scope(factor))
        strides_.push_back(stride /= network_.label_counts[v]);
    }
    counter.add_work(static_cast<double>(network_.costs.size()));
  }
  labels_ = std::move(labels);
  energies_.resize(network_.total_label_count());
  for (int l = 0; l < network_.total_label_count(); ++l) energies_[l] = get_penalized_cost(l);
  entries_.clear();
  for (const CostFunctionNetwork::Factor& factor : network_.factors)
    entries_.push_back(network_.get_entry_offset(factor, labels_));
  for (int v = 0; v < network_.size(); ++v) {
    for (const CostFunctionNetwork::Incidence incidence : network_.incidences(v)) {
      for (Label l = 0; l < network_.label_counts[v]; ++l)
        energies_[network_.label_offsets[v] + l] +=
            get_penalized_cost(entries_[incidence.factor] + (l - labels_[v]) * incidence.stride);
    }
    counter.add_work((5.0 + 2 * network_.label_counts[v]) *
                     static_cast<double>(network_.incidences(v).size()));
  }
}

void IncrementalEvaluator::move(int v, Label to, WorkCounter& counter) {
  double work = 15;
  for (const CostFunctionNetwork::Incidence incidence : network_.incidences(v)) {
    const CostFunctionNetwork::Factor& factor = network_.factors[incidence.factor];
    const int shift = (to - labels_[v]) * incidence.stride;
    for (int p = factor.scope_offset; p < factor.scope_offset + factor.arity; ++p) {
      const int other = network_.scopes[p];
      if (other == v) continue;
      double* energies = &energies_[network_.label_offsets[other]];
      const Label count = network_.label_counts[other];
      const int stride = strides_[p];
      for (int l = 0, at = entries_[incidence.factor] - labels_[other] * stride; l < count; ++l, at += stride)
        energies[l] += get_penalized_cost(at + shift) - get_penalized_cost(at);
      work += 4 + count;
    }
    entries_[incidence.factor] += shift;
  }
  labels_[v] = to;
  counter.add_work(work);
}

}  // namespace factorloom::search
