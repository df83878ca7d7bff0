#include <algorithm>

#include "factorloom/kernels/label_rows.hpp"

namespace factorloom {

template <class T>
CompatibilityTransform<T>::CompatibilityTransform(Index labels, double same, double other)
    : inputs_(labels), outputs_(labels), is_uniform_(true), same_(same), other_(other) {
  if (labels > 4) return;
  // Up to 4 labels, the matrix product is as fast as the sum and has no cancellation.
  std::vector<double> matrix(labels * labels, other);
  for (Index a = 0; a < labels; ++a) matrix[a * labels + a] = same;
  matrix_ = CompatibilityTransform(labels, labels, matrix).matrix_;
}

template <class T>
CompatibilityTransform<T> CompatibilityTransform<T>::up_to_constants() const {
  return is_uniform_ ? CompatibilityTransform(inputs_, same_ - other_, 0.0) : *this;
}

template <class T>
CompatibilityTransform<T>::CompatibilityTransform(Index inputs, Index outputs, std::span<const double> matrix)
    : inputs_(inputs), outputs_(outputs), matrix_(inputs * round_up(outputs, row_padding)) {
  for (Index a = 0; a < inputs; ++a) {
    std::copy_n(&matrix[a * outputs], outputs, &matrix_[a * round_up(outputs, row_padding)]);
  }
}

template <class T>
void CompatibilityTransform<T>::apply(SiteRows<const T> in, SiteRows<T> out, Index sites) const {
  const LabelRowKernels<T>& kernels = get_label_row_kernels<T>();
  if (matrix_.empty()) return kernels.mix_uniformly(in, out, sites, inputs_, same_, other_, nullptr);
  const Index pitch = round_up(outputs_, row_padding);
  const bool pairs = inputs_ == 2 && outputs_ == 2 && in.stride == 2 && out.stride == 2;
  if (pairs && kernels.mix_pairs != nullptr) {
    return kernels.mix_pairs(in.data, out.data, sites, matrix_.data(), pitch);
  }
  kernels.multiply({.rows = sites,
                    .depth = inputs_,
                    .width = outputs_,
                    .left = in.data,
                    .left_pitch = in.stride,
                    .right = matrix_.data(),
                    .right_pitch = pitch,
                    .out = out.data,
                    .out_pitch = out.stride});
}

template <class T>
void CompatibilityTransform<T>::apply(SiteRows<const T> in, SiteRows<T> out, Index sites, const float* scales,
                                      T* scratch) const {
  const LabelRowKernels<T>& kernels = get_label_row_kernels<T>();
  if (matrix_.empty()) return kernels.mix_uniformly(in, out, sites, inputs_, same_, other_, scales);
  apply(in, {scratch, out.stride}, sites);
  kernels.mix_uniformly({scratch, out.stride}, out, sites, outputs_, 1, 0, scales);
}

template class CompatibilityTransform<float>;
template class CompatibilityTransform<double>;

}  // namespace factorloom
