// Filters entire arrays along one kernel arc, for both the updates and their gradients.
#pragma once

#include "factorloom/kernels/gaussian_filter.hpp"
#include "structure.hpp"

namespace factorloom::mean_field {

inline Index get_source_label_count(const KernelArc& arc) {
  return (arc.from == 0 ? arc.pairs->first : arc.pairs->second).label_count();
}
inline Index get_target_label_count(const KernelArc& arc) {
  return (arc.from == 0 ? arc.pairs->second : arc.pairs->first).label_count();
}

/// Adds the arc's messages to `out`, given `values` for the labels of the source block. `observe` is called
/// on each patch of the target block after filtering and before the compatibility transform. With
/// `self_messages`, it applies the transpose of the filter that a block with that option uses internally.
template <class T, class Observe>
void add_messages(const KernelArc& arc, const CompatibilityTransform<T>& transform, bool self_messages,
                  const T* values, T* out, const Observe& observe) {
  const GaussianKernel& kernel = arc.factor->kernel();
  const GaussianFilter& filter = kernel.filter();
  const LabelRowKernels<T>& row_kernels = get_label_row_kernels<T>();
  const Index sent = get_source_label_count(arc);
  const Index received = get_target_label_count(arc);
  const std::span<const float> self_weights =
      self_messages ? std::span<const float>() : kernel.self_weights();
  const auto pass = filter.start<T>({.channels = sent,
                                     .from = arc.from,
                                     .include_self = self_messages,
                                     .order = self_messages ? BlurOrder::backward : BlurOrder::both});
  filter.tiling(arc.from).template for_each_patch<T>(sent, [&](const Patch<T>& patch) {
    patch.load(values, sent);
    pass->splat(patch);
  });
  pass->blur(nullptr, false);
  filter.tiling(1 - arc.from).template for_each_patch<T>(std::max(sent, received), [&](Patch<T>& patch) {
    patch.fill(0);
    for (Index r = 0; !self_weights.empty() && r < patch.rows; ++r) {
      row_kernels.mix_uniformly({values + patch.site(r) * sent, sent}, {patch[r], sent}, patch.columns, sent,
                                -1, 0, &self_weights[patch.site(r)]);
    }
    pass->slice(patch);
    observe(std::as_const(patch));
    for (Index r = 0; r < patch.rows; ++r) {
      transform.apply({patch[r], sent}, {patch.spare, received}, patch.columns);
      row_kernels.add(patch.spare, 1, out + patch.site(r) * received, patch.columns * received);
    }
  });
}

}  // namespace factorloom::mean_field
