#pragma once

#include "factorloom/solvers/mean_field.hpp"
#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom::mean_field {

/// The cost of the expected energies of a model's sparse factors.
struct ExpectationCost {
  double work = 0;   ///< nanoseconds for a message to each position of each factor
  double bytes = 0;  ///< beyond those of the graph
  bool may_forbid = false;
};

/// Throws `Refusal`, naming the factor, if one offers no expected energy and is too large to enumerate.
ExpectationCost estimate_expectation_cost(const Model& model, MeanFieldOptions::Schedule schedule);

/// The expected energies of a few factors of one group with the same label counts, as in `ExpectedEnergy`: by
/// that capability, or else by enumeration. One object serves one thread.
class Expectation {
 public:
  static constexpr Index max_lanes = 32;

  /// A long enumeration ends early, with incomplete messages, once `deadline` has passed.
  Expectation(const FactorGraph& graph, const Deadline& deadline) : graph_(graph), deadline_(deadline) {}

  /// Returns whether `other` can be in the same tile as `first`.
  bool fits(FactorGraph::Factor first, FactorGraph::Factor other) const;

  /// Selects these factors, and reads the distributions of their variables from a flat array.
  template <class T>
  void load(std::span<const FactorGraph::Factor> factors, const T* marginals) {
    prepare_layout(factors);
    for (Index lane = 0; lane < lanes(); ++lane) {
      const Scope scope = graph_.scope(factors[lane]);
      for (Index p = 0; p < std::ssize(scope); ++p) {
        const T* row = marginals + graph_.layout().offset(scope[p]);
        for (Label l = 0; l < label_counts_[p]; ++l) probability(lane, p, l) = row[l];
      }
    }
  }
  double& probability(Index lane, Index position, Label label) {
    return values_[starts_[position] + label * lanes() + lane];
  }
  void request_message(Index position) { out_[position] = &messages_[starts_[position]]; }
  void compute();
  double message(Index lane, Index position, Label label) const {
    return out_[position][label * lanes() + lane];
  }

 private:
  Index lanes() const { return std::ssize(factor_indices_); }
  void prepare_layout(std::span<const FactorGraph::Factor> factors);
  void enumerate(Index lane, Index target, Index position, double weight, Index entry);

  const FactorGraph& graph_;
  const Deadline& deadline_;
  Index unpolled_entries_ = 0;
  bool is_interrupted_ = false;
  const Potential* potential_ = nullptr;
  std::span<const double> table_;
  std::vector<Index> factor_indices_;
  std::vector<double> weights_;
  std::vector<Label> label_counts_;
  std::vector<Index> starts_;
  std::vector<double> values_;
  std::vector<double> messages_;
  std::vector<const double*> in_;
  std::vector<double*> out_;
  std::vector<Label> labels_;
  std::vector<Index> strides_;
};

}  // namespace factorloom::mean_field
