// Loops over the labels of one site in full vectors.
#include "factorloom/kernels/label_rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

/// A vector no wider than a cache line, which `padded_stride` and `row_padding` allow for.
template <class T>
using RowTag = hn::CappedTag<T, 64 / sizeof(T)>;

template <Index value>
using Constant = std::integral_constant<Index, value>;

/// Calls `body(d, vectors)` with a tag for rows of `labels` values and the number of vectors per row. A small
/// number is passed as a `Constant`, so that loops over it unroll.
template <class T, class Body>
HWY_INLINE void with_row_vectors(Index labels, const Body& body) {
  const hn::CappedTag<T, 4> narrow;
  const RowTag<T> full;
  const auto lanes = static_cast<Index>(hn::Lanes(full));
  if (labels <= static_cast<Index>(hn::Lanes(narrow))) return body(narrow, Constant<1>());
  if constexpr (HWY_TARGET != HWY_SCALAR) {
    if (labels <= lanes) return body(full, Constant<1>());
    if (labels <= 2 * lanes) return body(full, Constant<2>());
  }
  body(full, (labels + lanes - 1) / lanes);
}

/// Returns the lane-wise sum of the vectors of one site. `tail` masks the labels of the last vector.
template <class D, class Count>
HWY_INLINE hn::Vec<D> fold_row(D d, const hn::TFromD<D>* row, Count vectors, hn::Mask<D> tail) {
  constexpr Index lanes = hn::MaxLanes(d);
  auto sum = hn::IfThenElseZero(tail, hn::LoadU(d, row + (vectors - 1) * lanes));
  for (Index v = 0; v < vectors - 1; ++v) sum = hn::Add(sum, hn::LoadU(d, row + v * lanes));
  return sum;
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
