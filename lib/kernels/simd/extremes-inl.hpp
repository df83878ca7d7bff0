#include "factorloom/kernels/extremes.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

template <bool with_magnitudes, class T>
ValueSummary summarize(std::span<const T> values) {
  const hn::ScalableTag<T> d;
  const std::size_t lanes = hn::Lanes(d);
  const auto unbounded = infinite(d);
  auto low = unbounded;
  auto high = hn::Neg(low);
  auto min_magnitude = unbounded;
  auto max_magnitude = hn::Zero(d);
  auto nan = hn::FirstN(d, 0);
  std::size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) {
    const auto value = hn::LoadU(d, values.data() + i);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
    nan = hn::Or(nan, hn::IsNaN(value));
    if constexpr (with_magnitudes) {
      const auto magnitude = hn::Abs(value);
      min_magnitude =
          hn::Min(min_magnitude, hn::IfThenElse(hn::Gt(magnitude, hn::Zero(d)), magnitude, unbounded));
      max_magnitude = hn::Max(max_magnitude, hn::IfThenElseZero(hn::Lt(magnitude, unbounded), magnitude));
    }
  }
  ValueSummary summary{hn::GetLane(hn::MinOfLanes(d, low)), hn::GetLane(hn::MaxOfLanes(d, high)),
                       !hn::AllFalse(d, nan)};
  if constexpr (with_magnitudes) {
    summary.min_magnitude = hn::GetLane(hn::MinOfLanes(d, min_magnitude));
    summary.max_magnitude = hn::GetLane(hn::MaxOfLanes(d, max_magnitude));
  }
  for (const double value : values.subspan(i)) summary.add(value);
  return summary;
}

ValueSummary summarize_floats(std::span<const float> values, bool with_magnitudes) {
  return with_magnitudes ? summarize<true>(values) : summarize<false>(values);
}
ValueSummary summarize_doubles(std::span<const double> values, bool with_magnitudes) {
  return with_magnitudes ? summarize<true>(values) : summarize<false>(values);
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
