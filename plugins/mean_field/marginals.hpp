#pragma once

#include "dense_block.hpp"
#include "factorloom/run.hpp"
#include "sparse_terms.hpp"

namespace factorloom::mean_field {

enum class Mode : std::uint8_t {
  stored,
  /// Only the kernels hold the marginals, filtered. For purely dense models with self-messages.
  streamed,
  /// The kernels are ignored, because the time limit ended before they were built.
  unaries_only,
};

/// The marginals of an entire model while they are updated, starting from the unaries.
template <class T>
class Marginals {
 public:
  /// The arguments must outlive this.
  Marginals(const Run& run, const Structure& structure, const MeanFieldOptions& options, Mode mode);

  /// Updates every variable, unless the run is interrupted. Returns the largest change.
  double iterate();
  /// Writes the output, after one more iteration if streamed. Returns the free energy, NaN if a variable has
  /// no allowed label, or nothing if the run was interrupted.
  std::optional<double> finish(const Output& output);

  /// Null unless the marginals are stored. They are followed by `row_padding` values of padding.
  const T* data() const { return marginals_.data(); }
  /// Whether a factor has forbidden a label so far.
  bool has_conflict() const { return has_conflict_; }

 private:
  bool has_field(Index region) const { return sparse_ || !structure_.regions.between[region].empty(); }
  T* get_region_field(Index region) {
    return &field_[structure_.layout.offset(structure_.regions.blocks[region].first)];
  }
  void gather_kernel_messages(Index region);
  void resolve_conflicts(Variable variable);
  double update_stage(Index stage);
  double update_scalar_variables(std::span<const Variable> variables);

  const Run& run_;
  const Structure& structure_;
  const MeanFieldOptions& options_;
  Buffer<T> marginals_;
  Buffer<T> field_;  // the expected energy of the sparse factors and of the kernels between blocks
  std::vector<DenseBlock<T>> blocks_;
  std::vector<std::vector<CompatibilityTransform<T>>>
      arc_transforms_;  // by region, for the arcs from other regions
  LabelTable scalar_unaries_;
  std::optional<SparseTerms<T>> sparse_;
  Random random_;
  bool has_conflict_ = false;
};

}  // namespace factorloom::mean_field
