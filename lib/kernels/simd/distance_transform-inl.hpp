// Each output scans the inputs at an increasing radius, until a bound excludes the remaining ones. That is
// the fastest method under a steep cost; other lines use line_search-inl.hpp.
#include "factorloom/kernels/distance_transform.hpp"

#include "factorloom/runtime/buffer.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

// Transforms a batch of lines at a time. If the axis has an inner extent, a batch is one line per lane;
// otherwise it is a single line that runs along the lanes. Only the step between positions differs.
template <class T, Semiring Ring>
class AxisTransform {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr Index lanes = hn::MaxLanes(d);
  static constexpr Index tile = 4 * lanes;
  static constexpr bool is_min = Ring == Semiring::min;
  // The sum flushes factors below exp(-underflow) to zero, so that no product is subnormal. Results below
  // `min_accurate_sum` are therefore recomputed.
  static constexpr double underflow = 345;
  static constexpr double min_accurate_sum = 1e-125;

 public:
  AxisTransform(const AxisCost& cost, const Axis& axis) : cost_(cost), axis_(axis) {
    across_ = lanes > 1 && axis.inner > 1 && (2 * axis.inner >= lanes || axis.outputs < lanes);
    step_ = across_ ? lanes : 1;
    const auto period = static_cast<double>(axis.inputs);
    const double shift = cost.periodic ? std::remainder(cost.shift, period) : cost.shift;
    center_ = std::llround(std::clamp(shift, -static_cast<double>(axis.outputs), period));
    fraction_ = shift - static_cast<double>(center_);

    double cutoff = cost.truncation;
    if (!is_min) {
      double weight = axis.inner_weights.empty() ? std::abs(cost.weight) : infinity;
      for (const double factor : axis.inner_weights)
        weight = std::min(weight, std::abs(factor * cost.weight));
      cutoff = std::min(cutoff, underflow / weight);
    }
    const Index max_radius =
        cost.periodic ? axis.inputs / 2 : std::max(center_ + axis.outputs, axis.inputs - center_) - 1;
    const double cutoff_radius =
        (cost.norm == Norm::linear ? cutoff : std::sqrt(cutoff)) + std::abs(fraction_);
    support_ = static_cast<Index>(std::min(static_cast<double>(max_radius), cutoff_radius));
    // Beyond this radius, `search_line` is faster than `scan`.
    radius_ = is_min && !cost.periodic ? std::min<Index>(support_, (across_ ? 6 : 2) * lanes + 4) : support_;

    thread_local Buffer<T> scratch[4];
    window_ = scratch[0].at_least((axis.outputs + 2 * radius_) * step_ + tile);
    result_ = scratch[1].at_least(axis.outputs * step_ + tile);
    table_ = scratch[2].at_least(3 * (radius_ + 1) * lanes);
    pitch_ = (std::max(axis.inputs, axis.outputs) + line_padding) / lanes * lanes | lanes;
    pitch_ += 2 * lanes;
    lines_ = scratch[3].at_least(2 * step_ * pitch_);
  }

  // The index of a line is outer * axis.inner + inner.
  void run(const T* in, T* out, Index first_line, Index end_line) {
    for (Index line = first_line; line < end_line; line += count_) {
      const Index outer = line / axis_.inner;
      const Index inner = line % axis_.inner;
      count_ = std::min({step_, axis_.inner - inner, end_line - line});
      in_ = in + outer * axis_.inputs * axis_.inner + inner;
      out_ = out + outer * axis_.outputs * axis_.inner + inner;
      if (line == first_line || !axis_.inner_weights.empty()) set_weights(inner);
      if constexpr (is_min) {
        minimize();
      } else {
        convolve();
      }
    }
  }

 private:
  void minimize() {
    // After a failed scan, the next batches skip it.
    if (pending_searches_ == 0) {
      const V minimum = find_min_input();
      fill_window(infinite(d), [](V value) FACTORLOOM_VECTOR_LAMBDA { return value; });
      if (scan(hn::Add(minimum, truncated_cost()), minimum)) return write_result();
      pending_searches_ = across_ ? 8 : 32;
    }
    --pending_searches_;
    alignas(64) T caps[lanes];
    hn::Store(cost_.truncation < infinity ? hn::Add(find_min_input(), truncated_cost()) : infinite(d), d,
              caps);
    copy_lines();
    T* outputs = lines_ + step_ * pitch_;
    for (Index n = 0; n < count_; ++n) search_line(cost_.norm, get_line(n), caps[n], outputs + n * pitch_);
    if (axis_.inner == 1) {
      std::copy_n(outputs, axis_.outputs, out_);
      return;
    }
    for (Index q = 0; q < axis_.outputs; ++q) {
      for (Index n = 0; n < count_; ++n) out_[q * axis_.inner + n] = outputs[n * pitch_ + q];
    }
  }

  // The kernel is the sum of a constant and a term whose support ends at the truncation.
  void convolve() {
    const V minimum = find_min_input();
    const auto likelihood = [&](V value)
                                FACTORLOOM_VECTOR_LAMBDA { return flushed_exp(hn::Sub(minimum, value)); };
    fill_window(hn::Zero(d), likelihood);
    V total = hn::Set(d, static_cast<T>(axis_.inputs));  // an upper bound suffices without truncation
    if (cost_.truncation < infinity) {
      total = hn::Zero(d);
      for_each_input([&](V value) FACTORLOOM_VECTOR_LAMBDA { total = hn::Add(total, likelihood(value)); });
      if (!across_) total = hn::SumOfLanes(d, total);
    }
    scan(hn::Mul(total, flushed_exp(hn::Neg(truncated_cost()))), total);

    auto underflowed = hn::FirstN(d, 0);
    for (Index i = 0; i < axis_.outputs * step_; i += lanes) {
      const V sum = hn::Load(d, result_ + i);
      const auto small = hn::Lt(sum, hn::Set(d, min_accurate_sum));
      underflowed = hn::Or(underflowed, small);
      hn::Store(hn::IfThenElse(small, infinite(d), hn::Sub(minimum, hn::Log(d, sum))), d, result_ + i);
    }
    if (!hn::AllFalse(d, hn::And(underflowed, hn::Lt(minimum, infinite(d))))) {
      recompute_underflows(minimum, hn::Sub(hn::Add(minimum, truncated_cost()), hn::Log(d, total)));
    }
    write_result();
  }

  HWY_NOINLINE void recompute_underflows(V minimum, V truncated_value) {
    alignas(64) T values[2][lanes];
    hn::Store(minimum, d, values[0]);
    hn::Store(truncated_value, d, values[1]);
    copy_lines();
    T* line = lines_ + step_ * pitch_;
    for (Index n = 0; n < count_; ++n) {
      if (values[0][n] == infinity) continue;
      for (Index q = 0; q < axis_.outputs; ++q) line[q] = result_[q * step_ + n];
      recompute_tails(cost_, get_line(n), values[1][n], line);
      for (Index q = 0; q < axis_.outputs; ++q) result_[q * step_ + n] = line[q];
    }
  }

  // `remainder_bound` is the minimum or the sum of all inputs. Returns false if `radius_` is too small.
  bool scan(V start, V remainder_bound) {
    const Index size = axis_.outputs * step_;
    const Index step = step_;
    const V converged =
        hn::Set(d, is_min ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max());
    const auto accumulate = [](V partial, V coefficient, const T* value) FACTORLOOM_VECTOR_LAMBDA {
      return is_min ? hn::Min(partial, hn::Add(coefficient, hn::LoadU(d, value)))
                    : hn::MulAdd(coefficient, hn::LoadU(d, value), partial);
    };
    for (Index offset = 0; offset < size; offset += tile) {
      const T* center = window_ + radius_ * step + offset;
      V best[4];
      for (Index u = 0; u < 4; ++u) {
        const auto is_output = hn::FirstN(d, std::clamp<Index>(size - offset - u * lanes, 0, lanes));
        best[u] = accumulate(hn::IfThenElse(is_output, start, converged), get_coefficient(0, 0),
                             center + u * lanes);
      }
      for (Index r = 0; r < support_;) {
        if (r == radius_) return false;
        for (const Index stop = std::min(radius_, r + 4); r < stop;) {
          ++r;
          const V left = get_coefficient(r, 0);
          const V right = get_coefficient(r, 1);
          for (Index u = 0; u < 4; ++u) {
            best[u] = accumulate(accumulate(best[u], left, center + u * lanes - r * step), right,
                                 center + u * lanes + r * step);
          }
        }
        if (is_min) {
          const V max_value = hn::Max(hn::Max(best[0], best[1]), hn::Max(best[2], best[3]));
          if (hn::AllTrue(d, hn::Le(max_value, hn::Add(remainder_bound, get_coefficient(r, 2))))) break;
        } else {
          const V min_sum = hn::Min(hn::Min(best[0], best[1]), hn::Min(best[2], best[3]));
          const V negligible = hn::Mul(hn::Max(min_sum, hn::Set(d, min_accurate_sum)), hn::Set(d, 0x1p-54));
          if (hn::AllTrue(d, hn::Le(hn::Mul(remainder_bound, get_coefficient(r, 2)), negligible))) break;
        }
      }
      for (Index u = 0; u < 4; ++u) hn::Store(best[u], d, result_ + offset + u * lanes);
    }
    return true;
  }

  // Returns, for radius `r`, the left coefficient (kind 0), the right one (1), or a bound on all beyond (2).
  V get_coefficient(Index r, Index kind) const { return hn::Load(d, table_ + (3 * r + kind) * lanes); }

  HWY_NOINLINE void set_weights(Index inner) {
    for (Index n = 0; n < lanes; ++n) {
      const double factor =
          axis_.inner_weights.empty() ? 1 : axis_.inner_weights[inner + std::min(n, count_ - 1)];
      weights_[n] = static_cast<T>(std::abs(cost_.weight * factor));
    }
    const AxisCost unit{cost_.norm, 1, fraction_, cost_.truncation, cost_.periodic};
    const V constant = is_min ? hn::Zero(d) : flushed_exp(hn::Neg(truncated_cost()));
    for (Index r = 0; r <= radius_; ++r) {
      const auto radius = static_cast<double>(r);
      const double distances[3] = {unit(-radius, axis_.inputs), unit(radius, axis_.inputs),
                                   distance(cost_.norm, std::max(0.0, radius + 1 - std::abs(fraction_)))};
      for (Index kind = 0; kind < 3; ++kind) {
        V value = hn::Mul(hn::Load(d, weights_), hn::Set(d, static_cast<T>(distances[kind])));
        if constexpr (!is_min) {
          value = hn::Max(hn::Zero(d), hn::Sub(flushed_exp(hn::Neg(value)), constant));
          const bool is_duplicate = cost_.periodic && kind == 1 && 2 * r == axis_.inputs;
          if (is_duplicate) value = hn::Zero(d);
        }
        hn::Store(value, d, table_ + (3 * r + kind) * lanes);
      }
    }
  }

  V truncated_cost() const {
    if (cost_.truncation == infinity) return infinite(d);
    return hn::Mul(hn::Load(d, weights_), hn::Set(d, static_cast<T>(cost_.truncation)));
  }

  static V flushed_exp(V x) { return hn::IfThenElseZero(hn::Gt(x, hn::Set(d, -underflow)), safe_exp(d, x)); }

  // Loads the inputs at position `p`, or along a line those in [p, end). Unused lanes are infinite.
  HWY_INLINE V load(Index p, Index end) const {
    const Index count = across_ ? count_ : std::min(lanes, end - p);
    const Index stride = across_ ? 1 : axis_.inner;
    const T* values = in_ + p * axis_.inner;
    if (count == lanes && stride == 1) return hn::LoadU(d, values);
    alignas(64) T padded[lanes];
    gather_padded(values, count, stride, padded);
    return hn::Load(d, padded);
  }

  HWY_NOINLINE static void gather_padded(const T* values, Index count, Index stride, T* padded) {
    hn::Store(infinite(d), d, padded);
    for (Index n = 0; n < count; ++n) padded[n] = values[n * stride];
  }

  template <class Visit>
  HWY_INLINE void for_each_input(const Visit& visit) const {
    for (Index p = 0; p < axis_.inputs; p += across_ ? 1 : lanes) visit(load(p, axis_.inputs));
  }

  V find_min_input() const {
    V minimum = infinite(d);
    for_each_input([&](V value) FACTORLOOM_VECTOR_LAMBDA { minimum = hn::Min(minimum, value); });
    return across_ ? minimum : hn::MinOfLanes(d, minimum);
  }

  // Copies the converted inputs within the scan radius, with `padding` outside the line. Each run may write
  // past its end, which the next run overwrites.
  template <class Convert>
  void fill_window(V padding, const Convert& convert) {
    const Index first = center_ - radius_;
    const Index end = center_ + axis_.outputs + radius_;
    const Index advance = across_ ? 1 : lanes;
    for (Index offset = first; offset < end;) {
      const Index p = cost_.periodic ? (offset % axis_.inputs + axis_.inputs) % axis_.inputs : offset;
      const bool present = p >= 0 && p < axis_.inputs;
      const Index length = std::min(end - offset, p < 0 ? -p : present ? axis_.inputs - p : end - offset);
      T* out = window_ + (offset - first) * step_;
      for (Index i = 0; i < length; i += advance) {
        hn::StoreU(present ? convert(load(p + i, axis_.inputs)) : padding, d, out + i * step_);
      }
      offset += length;
    }
    for (Index i = 0; i < tile; i += lanes) hn::StoreU(padding, d, window_ + (end - first) * step_ + i);
  }

  void write_result() {
    if (axis_.inner == 1) {
      std::copy_n(result_, axis_.outputs, out_);
    } else if (across_ && count_ == lanes) {
      for (Index q = 0; q < axis_.outputs; ++q)
        hn::StoreU(hn::Load(d, result_ + q * lanes), d, out_ + q * axis_.inner);
    } else {
      for (Index q = 0; q < axis_.outputs; ++q)
        std::copy_n(result_ + q * step_, count_, out_ + q * axis_.inner);
    }
  }

  HWY_NOINLINE void copy_lines() {
    if (axis_.inner == 1) {
      std::copy_n(in_, axis_.inputs, lines_);
    } else {
      for (Index p = 0; p < axis_.inputs; ++p) {
        for (Index n = 0; n < count_; ++n) lines_[n * pitch_ + p] = in_[p * axis_.inner + n];
      }
    }
    for (Index n = 0; n < count_; ++n) hn::StoreU(infinite(d), d, lines_ + n * pitch_ + axis_.inputs);
  }

  Line<T> get_line(Index n) const {
    return {lines_ + n * pitch_,       axis_.inputs, axis_.outputs, center_,
            static_cast<T>(fraction_), weights_[n]};
  }

  alignas(64) T weights_[lanes];
  const AxisCost& cost_;
  const Axis& axis_;
  bool across_;
  Index step_;
  Index center_;  // the integer part of the shift
  double fraction_;
  Index support_;  // beyond it, inputs are outside the line or have the truncated cost
  Index radius_;   // the maximum radius of a scan
  // The line stride of `lines_`: an odd number of vectors, which avoids cache set conflicts.
  Index pitch_;
  Index pending_searches_ = 0;
  T* window_;
  T* result_;
  T* table_;
  T* lines_;
  const T* in_ = nullptr;  // of the batch
  T* out_ = nullptr;
  Index count_ = 0;
};

void transform_min_floats(const AxisCost& cost, const Axis& axis, const float* in, float* out, Index first,
                          Index end) {
  AxisTransform<float, Semiring::min>(cost, axis).run(in, out, first, end);
}
void transform_min_doubles(const AxisCost& cost, const Axis& axis, const double* in, double* out, Index first,
                           Index end) {
  AxisTransform<double, Semiring::min>(cost, axis).run(in, out, first, end);
}
void transform_sum_doubles(const AxisCost& cost, const Axis& axis, const double* in, double* out, Index first,
                           Index end) {
  AxisTransform<double, Semiring::sum>(cost, axis).run(in, out, first, end);
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
