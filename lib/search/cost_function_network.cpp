#include "factorloom/search/cost_function_network.hpp"

#include <algorithm>

namespace factorloom::search {

CostFunctionNetwork::CostFunctionNetwork(std::vector<Label> counts) : label_counts(std::move(counts)) {
  label_offsets.reserve(label_counts.size() + 1);
  for (const Label count : label_counts) label_offsets.push_back(label_offsets.back() + count);
  costs.resize(total_label_count());
}

std::span<double> CostFunctionNetwork::add_factor(std::span<const int> variables) {
  Factor factor{static_cast<int>(scopes.size()), static_cast<int>(variables.size()),
                static_cast<int>(costs.size()), 1};
  for (const int v : variables) factor.size *= label_counts[v];
  factors.push_back(factor);
  scopes.insert(scopes.end(), variables.begin(), variables.end());
  costs.resize(costs.size() + factor.size);
  return std::span(costs).subspan(factor.first);
}

void CostFunctionNetwork::finish() {
  incidence_graph = CsrGraph<Incidence>(size(), [&](const auto& add) {
    for (int f = 0; f < std::ssize(factors); ++f) {
      for (int p = factors[f].arity - 1, stride = 1; p >= 0; --p) {
        const int v = scopes[factors[f].scope_offset + p];
        add(v, {f, stride});
        stride *= label_counts[v];
      }
    }
  });
}

double CostFunctionNetwork::energy(Labels labels) const {
  double sum = 0;
  for (int v = 0; v < size(); ++v) sum += costs[label_offsets[v] + labels[v]];
  for (const Factor& factor : factors) sum += costs[get_entry_offset(factor, labels)];
  return constant + sum;
}

double CostFunctionNetwork::estimate_memory_bytes() const {
  return static_cast<double>(8 * costs.size() + 12 * scopes.size() + 16 * factors.size() +
                             12 * label_counts.size());
}

void append_axis(std::vector<int>& offsets, int length, int stride) {
  const Index old_size = std::ssize(offsets);
  offsets.resize(old_size * length);
  for (Index i = old_size - 1; i >= 0; --i) {
    for (int l = length - 1, base = offsets[i]; l >= 0; --l) offsets[i * length + l] = base + l * stride;
  }
}

std::vector<std::vector<int>> find_components(const CostFunctionNetwork& network,
                                              const std::vector<bool>& inside) {
  std::vector<int> component_indices(network.size(), -1);
  std::vector<std::vector<int>> found;
  std::vector<int> pending;
  for (int first = 0; first < network.size(); ++first) {
    if (!inside.empty() && !inside[first]) continue;
    if (component_indices[first] < 0) {
      component_indices[first] = static_cast<int>(found.size());
      found.emplace_back();
      pending.push_back(first);
    }
    while (!pending.empty()) {
      const int v = pending.back();
      pending.pop_back();
      for (const CostFunctionNetwork::Incidence incidence : network.incidences(v)) {
        for (const int other : network.scope(incidence)) {
          if (!inside.empty() && !inside[other]) continue;
          if (std::exchange(component_indices[other], component_indices[v]) < 0) pending.push_back(other);
        }
      }
    }
    found[component_indices[first]].push_back(first);
  }
  std::ranges::sort(found, {},
                    [](const std::vector<int>& members) { return std::pair(members.size(), members[0]); });
  return found;
}

CostFunctionNetwork extract_subnetwork(const CostFunctionNetwork& network, std::span<const int> variables,
                                       Labels labels) {
  std::vector<Label> label_counts;
  label_counts.reserve(variables.size());
  for (const int v : variables) label_counts.push_back(network.label_counts[v]);
  CostFunctionNetwork subnetwork(std::move(label_counts));
  std::vector<int> scope;
  std::vector<int> offsets;
  std::vector<int> choices;  // offsets for the labels of the other variables
  for (int i = 0; i < subnetwork.size(); ++i) {
    const auto add = [&](double* to) {
      for (const int offset : offsets) {
        double minimum = infinity;
        for (const int choice : choices) minimum = std::min(minimum, network.costs[offset + choice]);
        *to++ += minimum;
      }
    };
    choices.assign(1, 0);
    offsets.assign(1, network.label_offsets[variables[i]]);
    append_axis(offsets, subnetwork.label_counts[i], 1);
    add(&subnetwork.costs[subnetwork.label_offsets[i]]);
    for (const CostFunctionNetwork::Incidence incidence : network.incidences(variables[i])) {
      const CostFunctionNetwork::Factor& factor = network.factors[incidence.factor];
      scope.clear();
      choices.assign(1, 0);
      offsets.assign(1, factor.first);
      for (int stride = factor.size; const int v : network.scope(factor)) {
        stride /= network.label_counts[v];
        const auto position = std::ranges::lower_bound(variables, v);
        if (position == variables.end() || *position != v) {
          labels.empty() ? append_axis(choices, network.label_counts[v], stride)
                         : static_cast<void>(choices[0] += labels[v] * stride);
          continue;
        }
        scope.push_back(static_cast<int>(position - variables.begin()));
        if (scope[0] != i) break;  // an earlier variable has added this factor
        append_axis(offsets, network.label_counts[v], stride);
      }
      if (scope[0] == i)
        add(scope.size() == 1 ? &subnetwork.costs[subnetwork.label_offsets[i]]
                              : subnetwork.add_factor(scope).data());
    }
  }
  subnetwork.finish();
  return subnetwork;
}

}  // namespace factorloom::search
