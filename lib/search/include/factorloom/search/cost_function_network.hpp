#pragma once

#include <span>
#include <utility>
#include <vector>

#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/potential.hpp"

namespace factorloom::search {

/// A model stored as flat arrays of small tables, which is cheap to copy and to rebuild. The energy of a
/// labeling is `constant` plus one unary for each variable and one table entry for each factor.
struct CostFunctionNetwork {
  /// A table whose variables are ascending. The last variable changes fastest.
  struct Factor {
    int scope_offset = 0;  ///< The offset in `scopes`.
    int arity = 0;
    int first = 0;  ///< The offset in `costs`.
    int size = 0;
  };
  /// A factor of a variable, with the variable's stride in its table.
  struct Incidence {
    int factor = 0;
    int stride = 0;
  };

  CostFunctionNetwork() = default;
  /// Creates the variables, with unaries of zero.
  explicit CostFunctionNetwork(std::vector<Label> counts);
  /// Adds a factor on ascending variables, and returns its zeroed table, which is valid until the next call.
  std::span<double> add_factor(std::span<const int> variables);
  /// Builds the incidence lists. Call it after the last `add_factor`.
  void finish();

  int size() const { return static_cast<int>(label_counts.size()); }
  int total_label_count() const { return label_offsets.back(); }
  std::span<const int> scope(const Factor& factor) const {
    return std::span(scopes).subspan(factor.scope_offset, factor.arity);
  }
  std::span<const int> scope(Incidence incidence) const { return scope(factors[incidence.factor]); }
  std::span<const Incidence> incidences(int v) const { return incidence_graph[v]; }
  /// Returns the offset in `costs` of the factor's entry under a labeling of the network.
  int get_entry_offset(const Factor& factor, Labels labels) const {
    int at = 0;
    for (const int v : scope(factor)) at = at * label_counts[v] + labels[v];
    return factor.first + at;
  }
  double energy(Labels labels) const;
  double estimate_memory_bytes() const;

  std::vector<Label> label_counts;
  std::vector<int> label_offsets{0};  ///< The offset of each variable's unaries in `costs`, then their total.
  std::vector<Factor> factors;
  std::vector<int> scopes;
  std::vector<double> costs;
  double constant = 0;
  CsrGraph<Incidence> incidence_graph;
};

/// Appends an axis to a list of offsets into a table, as its fastest one.
void append_axis(std::vector<int>& offsets, int length, int stride);

/// Returns the ascending variables of each connected component, with the largest component last. A non-empty
/// `inside` selects the variables to consider.
std::vector<std::vector<int>> find_components(const CostFunctionNetwork& network,
                                              const std::vector<bool>& inside = {});

/// Returns the network on the ascending `variables`, with all others fixed at `labels`. If `labels` is empty,
/// each factor is minimized over the other variables separately. The constant is zero.
CostFunctionNetwork extract_subnetwork(const CostFunctionNetwork& network, std::span<const int> variables,
                                       Labels labels);

}  // namespace factorloom::search
