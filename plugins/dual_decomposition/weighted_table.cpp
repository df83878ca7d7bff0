#include "weighted_table.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weighted_table.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

// The last vector of a row steps back to end with it; taking an entry twice does not change a minimum.
template <class D>
HWY_INLINE void compute_pair_message_with(D d, const dual::WeightedTable& table, bool to_second, Index rows,
                                          Index columns, const double* in, double* out) {
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto weight = hn::Set(d, table.weight);
  const auto entry = [&](Index i, Index j, auto cost) FACTORLOOM_VECTOR_LAMBDA {
    return hn::MulAdd(hn::LoadU(d, table.energies + i * columns + j), weight, cost);
  };
  if (to_second) {
    for (Index j = 0; j < columns; j += 2 * lanes) {
      const Index a = std::min(j, columns - lanes);
      const Index b = std::min(j + lanes, columns - lanes);
      auto minimum_a = infinite(d), minimum_b = minimum_a;
      for (Index i = 0; i < rows; ++i) {
        minimum_a = hn::Min(minimum_a, entry(i, a, hn::Set(d, in[i])));
        minimum_b = hn::Min(minimum_b, entry(i, b, hn::Set(d, in[i])));
      }
      hn::StoreU(minimum_a, d, out + a);
      hn::StoreU(minimum_b, d, out + b);
    }
    return;
  }
  for (Index i = 0; i < rows; ++i) {
    auto minimum = entry(i, columns - lanes, hn::LoadU(d, in + columns - lanes));
    for (Index j = 0; j + lanes < columns; j += lanes)
      minimum = hn::Min(minimum, entry(i, j, hn::LoadU(d, in + j)));
    out[i] = hn::GetLane(hn::MinOfLanes(d, minimum));
  }
}

void compute_pair_message(const dual::WeightedTable& table, bool to_second, Index rows, Index columns,
                          const double* in, double* out) {
  if (columns >= 8)
    return compute_pair_message_with(hn::CappedTag<double, 8>(), table, to_second, rows, columns, in, out);
  if (columns >= 2)
    return compute_pair_message_with(hn::CappedTag<double, 2>(), table, to_second, rows, columns, in, out);
  compute_pair_message_with(hn::CappedTag<double, 1>(), table, to_second, rows, columns, in, out);
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(compute_pair_message);

void dual::WeightedTable::compute_second_message(Label rows, Label columns, const double* in,
                                                 double* out) const {
  HWY_DYNAMIC_DISPATCH(compute_pair_message)(*this, true, rows, columns, in, out);
}

void dual::WeightedTable::compute_first_message(Label rows, Label columns, const double* in,
                                                double* out) const {
  HWY_DYNAMIC_DISPATCH(compute_pair_message)(*this, false, rows, columns, in, out);
}

}  // namespace factorloom
#endif
