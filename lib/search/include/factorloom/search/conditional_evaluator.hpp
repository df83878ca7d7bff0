#pragma once

#include "factorloom/run.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom::search {

/// Returns an estimate of the nanoseconds that `Model::energy` takes.
double estimate_evaluation_time_ns(const Model& model);

/// Evaluates single-variable moves on a model with any factors. It builds no table and caches no energy;
/// `IncrementalEvaluator` is faster where the model is a network of tables.
class ConditionalEvaluator {
 public:
  /// Starts from `Query::start`, or else from the minimum unaries, subject to the evidence. Throws
  /// `Interrupted` if the construction would exceed the time limit. The arguments must outlive this object.
  ConditionalEvaluator(const Run& run, WorkCounter& counter);

  static double estimate_memory_bytes(const Model& model);
  /// Returns the work that one call of `compute_energies` for each variable adds to the counter.
  static double estimate_sweep_time_ns(const Model& model);

  /// Returns the energy of each label of a variable given all other labels, up to a constant. Only the labels
  /// that violate the fewest hard constraints are finite, so that a search can leave a forbidden labeling.
  /// The span is valid until the next call. Throws `Interrupted` if the run must stop.
  std::span<double> compute_energies(Variable variable);
  /// Returns whether every label violated a hard constraint in the last call of `compute_energies`.
  bool has_violation() const { return min_violation_count_ > 0; }

  /// Returns the allowed labeling of minimum energy among those that give all variables the same label, or
  /// an empty vector. A variable that cannot take that label keeps its current one.
  std::vector<Label> find_constant_labeling();

  std::vector<Label> labels;  ///< The current labeling, which the caller changes.

 private:
  const Run& run_;
  WorkCounter& counter_;
  FactorGraph graph_;
  LabelTable unaries_;
  std::vector<double> energies_;
  std::vector<Index> violation_counts_;  // by label
  Index min_violation_count_ = 0;
  std::vector<Label> scope_labels_;
};

}  // namespace factorloom::search
