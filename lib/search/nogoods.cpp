#include "factorloom/search/nogoods.hpp"

#include <algorithm>

namespace factorloom::search {

Nogoods::Nogoods(const CostFunctionNetwork& network, WorkCounter& counter) : network_(network) {
  for (int v = 0; v < network.size(); ++v) variables_.insert(variables_.end(), network.label_counts[v], v);
  for (const CostFunctionNetwork::Factor& factor : network.factors) {
    const std::span scope = network.scope(factor);
    has_high_arity_ |= factor.arity > 3;
    for (int entry = 0; entry < factor.size; ++entry) {
      if (network.costs[factor.first + entry] == 0) continue;
      costs.push_back(network.costs[factor.first + entry]);
      for (int p = factor.arity - 1, rest = entry; p >= 0; rest /= network.label_counts[scope[p--]])
        labels_.append_arc(network.label_offsets[scope[p]] + rest % network.label_counts[scope[p]]);
      labels_.finish_node();
    }
    counter.add_work(20 + 0.5 * factor.size);
  }
  counter.add_work(8.0 * labels_.arc_count());
  occurrences_ = CsrGraph<Occurrence>(network.total_label_count(), [&](const auto& add) {
    for (int nogood = 0; nogood < std::ssize(costs); ++nogood) {
      const std::span labels = get_labels(nogood);
      for (std::size_t p = 0; p < labels.size(); ++p) {
        const int second = labels.size() == 2 ? network.total_label_count() : labels[p < 2 ? 2 : 1];
        add(labels[p], {{labels[p == 0 ? 1 : 0], second}, nogood});
      }
    }
  });
  int max_degree = 0;
  for (int label = 0; label < network.total_label_count(); ++label)
    max_degree = std::max(max_degree, occurrences_.degree(label));
  filtered_.resize(max_degree + 1);
}

Domains Nogoods::make_domains() const {
  Domains domains{std::vector(network_.total_label_count(), Domains::open), network_.label_counts};
  domains.states.push_back(Domains::assigned);
  return domains;
}

}  // namespace factorloom::search
