// Mean field on models that consist of stacks of binary fields, with one number per variable.
#pragma once

#include "factorloom/factors/field_messages.hpp"
#include "factorloom/solvers/mean_field.hpp"

namespace factorloom::mean_field {

/// Returns whether all variables are in binary stacks on one grid, and all factors are `FieldPairs`.
bool is_field_model(const Model& model);

struct FieldPlan {
  /// `extra_arrays` counts copies of the marginals that the caller keeps.
  FieldPlan(const Model& model, const MeanFieldOptions& options, Index extra_arrays = 0);

  FieldGraph graph;
  bool is_filtered = false;  ///< whether any kernel's filter is approximate
  bool uses_float = false;
  double memory = 0;
  double work = 0;  ///< nanoseconds per iteration
};

Verdict plan_fields(const Run& run, const MeanFieldOptions& options);

template <class T>
class FieldUpdates {
 public:
  /// Starts from the unaries. The run and the graph must outlive this.
  FieldUpdates(const Run& run, const FieldGraph& graph, MeanFieldOptions::Schedule schedule);

  /// Returns false if a variable has no allowed label. No other method may be called then.
  bool is_feasible() const { return feasible_; }
  /// Updates every block. Returns the maximum change of a probability if `compute_change`, and otherwise
  /// infinity.
  double iterate(bool compute_change);
  /// The marginals as negative log-odds, in the layout of the `FieldGraph`.
  const Buffer<T>& energies() const { return energies_; }
  /// `marginals` is the result of `field_marginals`.
  double free_energy(const LabelTable& marginals);
  /// Overwrites the messages, so no update may follow.
  double energy(Labels labeling);

 private:
  using Weights = typename FieldMessages<T>::Weights;

  Index blocks() const { return std::ssize(graph_.blocks); }
  Index count(Index block) const { return graph_.layers(block) * graph_.plane_size(); }
  void read_unaries(Index block);
  void send_marginals(Index block);
  double pair_energy();

  const Run& run_;
  const FieldGraph& graph_;
  MeanFieldOptions::Schedule schedule_;
  FieldMessages<T> messages_;
  std::vector<Array> unaries_;  // by block
  Buffer<T> induced_unaries_;   // the pairwise energy of label 1 if all other variables have label 0
  Buffer<T> base_;              // the sum of that and the unaries
  Buffer<T> energies_;
  Buffer<T> probabilities_;
  Buffer<T> previous_;
  std::vector<double> damping_;  // by block
  double constant_ = 0;
  bool feasible_ = true;
};

/// Converts `FieldUpdates::energies` to marginals. Throws `Error` if they have overflowed.
template <class T>
LabelTable field_marginals(const Model& model, const FieldGraph& graph, const Buffer<T>& energies);

}  // namespace factorloom::mean_field
