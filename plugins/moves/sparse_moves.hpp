#pragma once

#include <deque>

#include "energy_change.hpp"
#include "factorloom/analysis/pair_structure.hpp"
#include "factorloom/flow/max_flow.hpp"
#include "factorloom/model.hpp"
#include "factorloom/toolkit/unary_rows.hpp"

namespace factorloom::moves {

/// Moves on any pairwise model.
class SparseMoves {
 public:
  /// As a label argument: the current label of each variable.
  static constexpr Label current = -1;

  /// `unaries`, which include the evidence, and `labels` must outlive this object.
  SparseMoves(const Model& model, const UnaryRows& unaries, std::vector<Label>& labels);

  /// Excludes the unaries.
  static double estimate_memory_bytes(const Model& model);
  /// Returns the number of energies that the constructor tabulates.
  static double count_tabulated_entries(const Model& model);

  /// Assigns each of `variables` the label `zero` or `one` optimally, if that is an improvement. A variable
  /// for which either label is forbidden is not changed. `energy` is that of the labeling without constants,
  /// and determines which rounding errors are negligible.
  EnergyChange try_move(std::span<const Variable> variables, Label zero, Label one, double energy,
                        const std::function<bool()>& interrupted);

  /// The variables that the last improving move changed, and their neighbors, possibly with duplicates.
  const std::vector<Variable>& affected() const { return affected_; }

 private:
  // A factor, oriented from one of its variables to the other.
  struct Arc {
    const double* table;
    double weight;
    Variable head;
    std::int32_t tail_stride;
    std::int32_t head_stride;

    double operator()(Label tail_label, Label head_label) const {
      return weight * table[Index{tail_label} * tail_stride + Index{head_label} * head_stride];
    }
    Arc reverse(Variable tail) const { return {table, weight, tail, head_stride, tail_stride}; }
  };

  template <class AddEdge>
  void add_group(const Model& model, const Group& group, const AddEdge& add_edge);
  void build_network(Label zero, Label one);
  Label get_label_after(Variable v, Label zero, Label one) const;
  EnergyChange evaluate_move(Label zero, Label one) const;

  const UnaryRows& unaries_;
  std::vector<Label>& labels_;
  CsrGraph<Arc, Index> graph_;
  std::deque<LargeVector<double>> tables_;  // of the potentials that are not a `Table`
  bool forbids_ = false;
  double penalty_ = 0;  // replaces `infinity` in a cut

  std::vector<Variable> variables_;  // by node
  std::vector<std::int32_t> nodes_;  // by variable; -1 outside the move
  std::vector<Variable> affected_;
  SparseNetwork network_;
  MaxFlow<SparseNetwork> flow_;
};

}  // namespace factorloom::moves
