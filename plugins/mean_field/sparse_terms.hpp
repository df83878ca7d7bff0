#pragma once

#include <map>
#include <optional>

#include "count_term.hpp"
#include "expectation.hpp"
#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "structure.hpp"

namespace factorloom::mean_field {

/// The expected energies of the factors that are not filtered. Arrays are flat, in the model's layout.
///
/// If pairs share a finite matrix, as on a grid, each variable sums its neighbors' marginals and applies the
/// matrix once. High-arity cardinality factors with sequential updates use `CountTerm`. Other factors are
/// processed in tiles.
template <class T>
class SparseTerms {
 public:
  /// Long loops end early, with incomplete results, once `deadline` has passed.
  SparseTerms(const Model& model, const Structure& structure, const Deadline& deadline);

  /// Adds the finite messages of a stage's variables to `field`, and counts the infinite ones.
  void add_field(Index stage, const T* marginals, T* field);
  /// After `add_field`, the number of factors that forbid each label, with cardinality factors weighted by
  /// their violation. Null if no factor can forbid.
  const std::int32_t* conflicts() const { return conflicts_.size() > 0 ? conflicts_.data() : nullptr; }

  /// The expected energy of all the factors. `scratch` is overwritten.
  double energy(const T* marginals, T* scratch) const;
  /// Adds the gradient of a loss with respect to the marginals, given its gradient with respect to a stage's
  /// field. That must be zero outside the stage and sum to zero for each variable.
  void add_gradient(Index stage, const T* marginals, const T* field_gradient, T* marginal_gradient) const;

 private:
  using Factor = FactorGraph::Factor;
  struct SharedMatrix {
    Index labels[2];                                // by position
    std::vector<CompatibilityTransform<T>> toward;  // by position; a symmetric matrix needs one
  };

  void add_shared(std::span<const Variable> variables, const T* values, T* out) const;
  void add_shared_chunk(std::span<const Variable> variables, const T* values, T* out) const;
  void add_counts(Variable variable, const T* marginals, T* field);
  template <class Visit>
  void for_each_tile(std::span<const Factor> factors, const T* marginals, const Visit& visit) const;
  void add_tile_gradient(Expectation& expectation, Factor factor, Index position, const T* field_gradient,
                         T* marginal_gradient) const;

  const Structure& structure_;
  const FactorGraph& graph_;
  Deadline deadline_;
  std::vector<std::optional<SharedMatrix>> shared_;  // by group
  bool has_shared_ = false;
  LargeVector<Factor> tiled_;
  CsrGraph<Factor> tiled_by_stage_;
  std::map<Factor, CountTerm> counts_;  // tiled only for their energy
  Buffer<std::int32_t> conflicts_;
};

}  // namespace factorloom::mean_field
