#pragma once

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"
#include "postsolve.hpp"
#include "table_slices.hpp"

namespace factorloom::search::bnb {

struct PresolveResult {
  /// The minimum entry of every table is zero. If no labeling is allowed, the constant is infinite.
  CostFunctionNetwork network;
  Postsolve postsolve;
  std::vector<Label> hint;  ///< A labeling that is no worse than the given hint.
};

/// A network during presolve. Tables shrink in place, and new ones are appended.
class PresolveModel {
 public:
  /// The arguments are those of `presolve`. `network` and `counter` must outlive this object.
  PresolveModel(const CostFunctionNetwork& network, std::vector<double> costs, double constant, Labels hint,
                WorkCounter& counter);

  bool is_feasible() const { return constant_ < infinity; }
  int size() const { return static_cast<int>(variables_.size()); }
  int factor_count() const { return static_cast<int>(factors_.size()); }
  Label label_count(int v) const { return label_counts_[v]; }
  bool is_removed(int v) const { return variables_[v].is_removed; }
  /// Returns whether the variable or one of its factors has changed since its last `detach`.
  bool has_changed(int v) const { return variables_[v].changed; }
  Label& hint(int v) { return variables_[v].hint; }
  std::span<double> unaries(int v) { return std::span(costs_).subspan(label_offsets_[v], label_counts_[v]); }
  /// Returns an empty scope for a removed factor.
  std::span<int> scope(int f) {
    return std::span(scopes_).subspan(factors_[f].scope_offset, factors_[f].arity);
  }
  int entry_count(int f) const { return factors_[f].size; }
  std::span<const int> get_factors(int v) {
    std::erase_if(variables_[v].factors, [&](int f) { return factors_[f].arity == 0; });
    return variables_[v].factors;
  }
  TableSlices get_slices(int f, int v) {
    TableSlices table{.values = &costs_[factors_[f].first], .count = label_counts_[v]};
    for (const int other : scope(f)) {
      if (other != v) (other < v ? table.outer : table.inner) *= label_counts_[other];
    }
    return table;
  }

  /// Removes the labels with an infinite unary from every table of the variable.
  void shrink(int v);
  /// Removes a variable from the tables that are a function of it plus a function of the other variables.
  void detach(int v);
  /// Adds a table to one whose scope contains its scope, and returns whether the factor is now removed.
  bool merge_into_superset(int f);
  /// Removes a variable that has the label `images[l]` wherever `other` has the label l.
  void substitute(int v, int other, Labels images);
  /// Eliminates a variable by minimization, given its ascending neighbors and their number of labelings.
  void eliminate(int v, std::span<const int> neighbors, int labelings);

  /// Returns the presolved network. No other method may be called afterwards.
  PresolveResult release_result();

 private:
  struct VariableState {
    std::vector<int> factors;  // may include removed factors
    Label hint = 0;
    bool changed = true;
    bool is_removed = false;
  };

  Labels old_labels(int v) const { return Labels(old_labels_).subspan(label_offsets_[v], label_counts_[v]); }
  void mark_changed(std::span<const int> variables);
  bool detach_from(int f, int v);
  void list_entries(int f, std::span<const int> variables);
  bool is_subsumed(int subset, int superset);
  void merge(int subset, int superset);
  void remove(int v, std::span<const int> neighbors);
  void add_table(std::span<const int> variables, std::span<const double> values);

  const std::vector<int>& label_offsets_;
  std::vector<Label> label_counts_;
  std::vector<CostFunctionNetwork::Factor> factors_;
  std::vector<int> scopes_;
  std::vector<double> costs_;
  double constant_;
  std::vector<Label> old_labels_;
  std::vector<VariableState> variables_;
  Postsolve postsolve_;
  WorkCounter& counter_;

  std::vector<int> reduced_factors_;  // factors that have lost a variable, and may now be subsumed by another
  std::vector<Label> kept_;
  std::vector<int> new_scope_;
  std::vector<int> offsets_;
  std::vector<double> joint_;
};

}  // namespace factorloom::search::bnb
