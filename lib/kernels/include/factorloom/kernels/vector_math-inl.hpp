// Helpers for SIMD code. Include after <hwy/highway.h>; the guard compiles it once per target.
#if defined(FACTORLOOM_VECTOR_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FACTORLOOM_VECTOR_MATH_INL
#undef FACTORLOOM_VECTOR_MATH_INL
#else
#define FACTORLOOM_VECTOR_MATH_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "factorloom/runtime/basics.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> infinite(D d) {
  return hn::Set(d, std::numeric_limits<hn::TFromD<D>>::infinity());
}

/// Returns exp(x), which must not overflow. Results below the normal range, exp(-inf) and exp(NaN) are zero,
/// so `safe_exp(minimum - energy)` is zero even where both are infinite.
template <class D>
HWY_INLINE hn::Vec<D> safe_exp(D d, hn::Vec<D> x) {
  const auto in_range = hn::Gt(x, hn::Set(d, sizeof(hn::TFromD<D>) == 8 ? -708 : -87));
  return hn::IfThenElseZero(in_range, hn::Exp(d, hn::IfThenElseZero(in_range, x)));
}

/// Returns ln(x) for finite x >= 0. Unlike `hn::Log`, it returns -inf for 0.
template <class D>
HWY_INLINE hn::Vec<D> safe_log(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Log(d, x), hn::Neg(infinite(d)));
}

/// Returns -ln(exp(-a) + exp(-b)), for energies that may be infinite.
template <class D>
HWY_INLINE hn::Vec<D> add_in_log_domain(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const auto low = hn::Min(a, b);
  return hn::Sub(low, hn::Log1p(d, safe_exp(d, hn::Sub(low, hn::Max(a, b)))));
}

/// Calls `body(d, i)` so that vectors of tag `d` at the offsets `i` cover exactly [0, count): full vectors
/// first, then single lanes. Mark `body` with FACTORLOOM_VECTOR_LAMBDA.
template <class T, class Body>
HWY_INLINE void for_each_vector(Index count, const Body& body) {
  const hn::ScalableTag<T> full;
  const auto lanes = static_cast<Index>(hn::Lanes(full));
  Index i = 0;
  for (; i + lanes <= count; i += lanes) body(full, i);
  // The compiler knows the maximum trip count, and would otherwise copy `body` that many times.
#pragma GCC unroll 1
  for (; i < count; ++i) body(hn::CappedTag<T, 1>(), i);
}

#undef FACTORLOOM_VECTOR_LAMBDA
#define FACTORLOOM_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
