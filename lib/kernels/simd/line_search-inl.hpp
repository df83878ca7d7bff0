// Distance transforms of one contiguous line, in near-linear time at any distance of the best input.

#include "factorloom/kernels/distance_transform.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

/// The number of values past the end of a line that may be read, and must then be infinite, or written.
inline constexpr Index line_padding = 32;

/// A line and its cost, with the shift split into `center` + `fraction`.
template <class T>
struct Line {
  const T* in;
  Index inputs;
  Index outputs;
  Index center;
  T fraction;
  T weight;
};

template <Norm Kind, class V>
HWY_INLINE V add_cost(V value, V difference, V weight) {
  if constexpr (Kind == Norm::linear) {
    return hn::MulAdd(weight, hn::Abs(difference), value);
  } else {
    return hn::MulAdd(hn::Mul(weight, difference), difference, value);
  }
}

/// Returns a best input for output `q`. One must lie in [low, high].
template <Norm Kind, class T>
HWY_INLINE Index find_best_input(const Line<T>& line, Index q, Index low, Index high) {
  if (low == high) return low;
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index origin = q + line.center;
  auto offset = hn::Add(hn::Iota(d, 0), hn::Set(d, static_cast<T>(low - origin)));
  auto best = infinite(d);
  auto best_offset = offset;
  for (Index p = low; p <= high; p += lanes) {
    const auto value = add_cost<Kind>(hn::LoadU(d, line.in + p), hn::Sub(offset, hn::Set(d, line.fraction)),
                                      hn::Set(d, line.weight));
    best_offset = hn::IfThenElse(hn::Lt(value, best), offset, best_offset);
    best = hn::Min(best, value);
    offset = hn::Add(offset, hn::Set(d, static_cast<T>(lanes)));
  }
  alignas(64) T offsets[hn::MaxLanes(d)];
  hn::Store(best_offset, d, offsets);
  const auto lane = hn::FindKnownFirstTrue(d, hn::Eq(best, hn::MinOfLanes(d, best)));
  return std::min(high, origin + static_cast<Index>(offsets[lane]));
}

/// out[q] = min(cap, the minimum over p of in[p] + weight * d(p - q - shift)).
///
/// Under a convex cost the argmin is monotone in q. Bisection finds it for the first output of each block of
/// two vectors, and each block then scans only the inputs between two such anchors.
template <Norm Kind, class T>
HWY_NOINLINE void search_line(const Line<T>& line, T cap, T* out) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index block = 2 * lanes;
  const Index blocks = (line.outputs + block - 1) / block;
  thread_local std::vector<Index> anchor_buffer;
  anchor_buffer.resize(blocks + 1);
  Index* anchors = anchor_buffer.data();
  anchors[0] = 0;
  anchors[blocks] = line.inputs - 1;
  for (auto span = static_cast<Index>(std::bit_floor<std::size_t>(blocks)); span > 0; span /= 2) {
    for (Index b = span; b < blocks; b += 2 * span) {
      anchors[b] =
          find_best_input<Kind>(line, b * block, anchors[b - span], anchors[std::min(blocks, b + span)]);
    }
  }

  const auto weight = hn::Set(d, line.weight);
  const auto first_shift = hn::Set(d, line.fraction);
  const auto width = hn::Set(d, static_cast<T>(lanes));
  for (Index b = 0; b < blocks; ++b) {
    auto offset = hn::Sub(hn::Set(d, static_cast<T>(anchors[b] - b * block - line.center)), hn::Iota(d, 0));
    auto first = hn::Set(d, cap);
    auto second = first;
    for (Index p = anchors[b], last = anchors[b + 1]; p <= last; ++p) {
      const auto value = hn::Set(d, line.in[p]);
      const auto difference = hn::Sub(offset, first_shift);
      first = hn::Min(first, add_cost<Kind>(value, difference, weight));
      second = hn::Min(second, add_cost<Kind>(value, hn::Sub(difference, width), weight));
      offset = hn::Add(offset, hn::Set(d, 1));
    }
    hn::StoreU(first, d, out + b * block);
    hn::StoreU(second, d, out + b * block + lanes);
  }
}

template <class T>
void search_line(Norm norm, const Line<T>& line, T cap, T* out) {
  norm == Norm::linear ? search_line<Norm::linear>(line, cap, out)
                       : search_line<Norm::quadratic>(line, cap, out);
}

/// Returns output `q` of the sum semiring from the inputs in [low, high], computed in the log domain.
/// `truncated_value` is the output if every input had the truncated cost.
inline double sum_in_logarithms(const AxisCost& cost, const Line<double>& line, double truncated_value,
                                Index q, Index low, Index high) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto weight = hn::Set(d, line.weight);
  const auto term = [&](Index p) FACTORLOOM_VECTOR_LAMBDA {
    auto x = hn::Iota(d, static_cast<double>(p - q - line.center) - line.fraction);
    if (cost.periodic) {
      const auto period = hn::Set(d, static_cast<double>(line.inputs));
      x = hn::NegMulAdd(period, hn::Round(hn::Div(x, period)), x);
    }
    const auto value = hn::LoadU(d, line.in + p);
    return cost.norm == Norm::linear ? add_cost<Norm::linear>(value, x, weight)
                                     : add_cost<Norm::quadratic>(value, x, weight);
  };
  auto minimum = hn::Set(d, truncated_value);
  for (Index p = low; p <= high; p += lanes) minimum = hn::Min(minimum, term(p));
  minimum = hn::MinOfLanes(d, minimum);
  auto sum = hn::Zero(d);
  for (Index p = low; p <= high; p += lanes) {
    auto likelihood = safe_exp(d, hn::Sub(minimum, term(p)));
    if (truncated_value < infinity) {
      const auto truncated = hn::Add(hn::LoadU(d, line.in + p), hn::Set(d, line.weight * cost.truncation));
      likelihood = hn::Max(hn::Zero(d), hn::Sub(likelihood, safe_exp(d, hn::Sub(minimum, truncated))));
    }
    sum = hn::Add(sum, likelihood);
  }
  return hn::GetLane(minimum) -
         std::log(hn::GetLane(hn::SumOfLanes(d, sum)) + std::exp(hn::GetLane(minimum) - truncated_value));
}

/// Recomputes the outputs that are infinite because a convolution underflowed. The line has a finite input.
inline void recompute_tails(const AxisCost& cost, const Line<double>& line, double truncated_value,
                            double* out) {
  // The inputs whose terms are within `margin` of the minimum lie in a window that is monotone in q.
  constexpr double margin = 50;
  thread_local std::vector<double> minimum;
  thread_local std::vector<Index> window_end;
  minimum.resize(line.outputs + line_padding);
  window_end.resize(line.outputs);
  if (!cost.periodic) search_line(cost.norm, line, infinity, minimum.data());
  const auto negligible = [&](Index p, Index q) {
    const double term =
        line.in[p] +
        line.weight * distance(cost.norm, static_cast<double>(p - q - line.center) - line.fraction);
    return !cost.periodic &&
           term > minimum[q] + margin +
                      1e-12 * (std::abs(minimum[q]) + std::abs(line.in[p] < infinity ? line.in[p] : 0));
  };
  for (Index q = line.outputs - 1, high = line.inputs - 1; q >= 0; --q) {
    while (high > 0 && negligible(high, q)) --high;
    window_end[q] = high;
  }
  for (Index q = 0, low = 0; q < line.outputs; ++q) {
    while (low < window_end[q] && negligible(low, q)) ++low;
    if (out[q] == infinity) out[q] = sum_in_logarithms(cost, line, truncated_value, q, low, window_end[q]);
  }
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
