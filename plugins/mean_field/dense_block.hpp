#pragma once

#include <memory>
#include <vector>

#include "kernel_messages.hpp"

namespace factorloom::mean_field {

/// The output arrays for the entire model. `marginals` is null if they are not requested.
struct Output {
  Label* labels = nullptr;
  double* marginals = nullptr;
  /// Evaluates the energy of the labels instead of the free energy of the marginals. It requires streamed
  /// marginals and a compatibility with a zero diagonal, which self-messages would otherwise count.
  bool rounded = false;
};

/// The marginals of one region and the kernels within it. The kernels always hold the filtered current
/// marginals, so an update is a single sweep over the patches: slice, normalize and splat.
template <class T>
class DenseBlock {
 public:
  /// The region's part of the model's arrays.
  struct Arrays {
    T* marginals = nullptr;    ///< null if they are not stored, which requires self-messages
    const T* field = nullptr;  ///< the expected energy of all other factors; null if there are none
    Index offset = 0;          ///< of its labels in the model's layout
  };
  /// Selects the sites whose stage is `stage`; all if `variable_stages` is null.
  struct Selection {
    const std::int32_t* variable_stages = nullptr;
    Index stage = 0;
  };

  DenseBlock(const Block& block, std::span<const KernelArc> within, const Array& unaries,
             const Arrays& arrays, bool self_messages);

  const T* unaries() const { return unaries_; }

  /// Sets the marginals from the unaries alone.
  void start();
  /// This and `descend` return the maximum change of a stored marginal under a full step.
  double update(const Selection& selection);
  /// Halves the step until it lowers the free energy enough (Armijo's rule).
  double descend(const Selection& selection);
  /// Writes the output, after a last update if the marginals are not stored. Returns the free energy of the
  /// unaries, the entropy and the kernels within the block.
  double finish(const Output& output);

 private:
  struct Kernel {
    std::unique_ptr<FilterPass<T>> pass;
    CompatibilityTransform<T> transform;
    CompatibilityTransform<T> shifted_transform;  // correct up to a constant per site
    std::span<const float> self_weights;          // of the self-messages to subtract
  };
  struct Sweep {
    bool evaluate = false;  // whether to compute the free energy
    bool with_field = false;
    bool keep_previous = false;
    const Output* output = nullptr;
  };
  struct Totals {
    double change = 0;
    double site_terms = 0;  // of the free energy, including the field and minus the self-messages
    double pair_terms = 0;
    double free_energy() const { return site_terms + pair_terms; }
  };
  using Producer = std::function<void(Patch<T>&)>;

  void adopt_unaries(const Array& unaries);
  Totals sweep(const Sweep& settings, const Producer& produce);
  void record(Patch<T>& patch, const Sweep& settings, Totals& totals);
  double round_to_labels(const Label* labels, Patch<T>& patch) const;
  void normalize(Patch<T>& patch) const;
  void compute_update(Patch<T>& patch, const Selection& selection) const;
  double site_terms(const Patch<T>& patch, bool with_field) const;
  double current_site_terms() const;
  const T* self_message(const Kernel& kernel, const CompatibilityTransform<T>& transform, const T* marginals,
                        const Patch<T>& patch, Index r) const;

  const LabelRowKernels<T>& row_kernels_ = get_label_row_kernels<T>();
  Block block_;
  Index labels_;
  Tiling tiling_;
  Arrays arrays_;
  Array borrowed_;
  Buffer<T> copied_;
  const T* unaries_ = nullptr;
  double unary_offset_ = 0;  // the sum of the minima that were subtracted from copied unaries
  std::vector<Kernel> kernels_;
  Buffer<T> previous_;
  std::optional<Totals> current_;  // after a `descend`
};

}  // namespace factorloom::mean_field
