#pragma once

#include <optional>

#include "factorloom/factors/cardinality.hpp"
#include "factorloom/kernels/count_sweep.hpp"
#include "structure.hpp"

namespace factorloom::mean_field {

/// Returns whether a factor is a cardinality factor whose sequential updates should share one `CountSweep`.
inline bool is_high_arity_count(const Potential& potential, Scope scope) {
  return scope.size() > 8 && potential.as<Cardinality>() != nullptr;
}

/// The messages of a cardinality factor whose variables are updated sequentially.
class CountTerm {
 public:
  struct Message {
    double energy = 0;
    /// Zero if no forbidden count has positive probability under the label. Otherwise one plus the distance
    /// from the possible counts to the nearest allowed count.
    std::int32_t conflicts = 0;
  };

  /// No two of the factor's variables may share a stage.
  CountTerm(const Structure& structure, FactorGraph::Factor factor);

  Label label() const { return potential_.label(); }
  /// Must be called before the update of each variable, with the marginals of the entire model.
  template <class T>
  void begin_update(Variable variable, const T* marginals);
  /// Returns the message to the counted label or, if `counted` is false, to any other label.
  Message message(bool counted) const;

 private:
  const LabelLayout& layout_;
  const Cardinality& potential_;
  std::vector<Variable> variables_;  // in update order
  std::vector<double> finite_costs_;
  std::vector<Index> allowed_counts_;

  std::optional<CountSweep> sweep_;
  Index position_ = 0;
  OffOn expected_;
  Index min_count_ = 0;  // this and the next member exclude the current variable
  Index max_count_ = 0;
};

}  // namespace factorloom::mean_field
