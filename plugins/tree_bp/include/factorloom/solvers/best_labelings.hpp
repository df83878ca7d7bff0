#pragma once

#include "factorloom/solvers/tree_bp.hpp"

namespace factorloom {

/// Finds the best labeling of an acyclic model for each label of variable 0, from one inward pass of
/// `TreeBp`. The model must outlive this object.
class BestLabelings {
 public:
  /// Throws `Refusal` if `TreeBp` rejects the model or the time limit ends.
  explicit BestLabelings(const Model& model, const Control& control = {});
  ~BestLabelings();

  /// Returns the minimum energy for each label of variable 0, or `infinity` if no allowed labeling has it.
  std::span<const double> energies() const;
  /// Returns the best labeling in which variable 0 has `label`, whose energy must be finite. It is not
  /// thread-safe.
  std::vector<Label> given(Label label);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace factorloom
