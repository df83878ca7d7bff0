#include "block_loops.hpp"

#include <algorithm>
#include <cfenv>

#include "factorloom/runtime/buffer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "block_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

template <Algebra Kind>
struct Arithmetic {
  static constexpr bool likelihoods = Kind == Algebra::sum_product;
  static constexpr double forbidden = likelihoods ? 0 : infinity;
  static constexpr double neutral = likelihoods ? 1 : 0;

  template <class V>
  static HWY_INLINE V semiring_multiply(V a, V b) {
    return likelihoods ? hn::Mul(a, b) : hn::Add(a, b);
  }
  template <class D, class V>
  static HWY_INLINE V semiring_add(D d, V a, V b) {
    if constexpr (Kind == Algebra::log_sum) return add_in_log_domain(d, a, b);
    return likelihoods ? hn::Add(a, b) : hn::Min(a, b);
  }
  static HWY_INLINE double semiring_add(double a, double b) {
    return likelihoods ? a + b : combine(Kind == Algebra::min_sum ? Semiring::min : Semiring::sum, a, b);
  }
  static HWY_INLINE double select_better(double a, double b) {
    return likelihoods ? std::max(a, b) : std::min(a, b);
  }

  static void combine_into(const double* from, Index size, double* to) {
    for_each_vector<double>(size, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
      hn::StoreU(semiring_add(d, hn::LoadU(d, to + i), hn::LoadU(d, from + i)), d, to + i);
    });
  }

  // Returns the semiring sum of the values or, with `Best`, the best value.
  template <bool Best>
  static double reduce(const double* values, Index size) {
    const hn::ScalableTag<double> d;
    constexpr auto lanes = static_cast<Index>(hn::MaxLanes(d));
    double result = forbidden;
    const auto accumulate = [&](double value) FACTORLOOM_VECTOR_LAMBDA {
      result = Best ? select_better(result, value) : semiring_add(result, value);
    };
    Index i = 0;
    if (size >= 2 * lanes) {
      auto total = hn::LoadU(d, values);
      for (i = lanes; i + lanes <= size; i += lanes) {
        const auto value = hn::LoadU(d, values + i);
        total = !Best         ? semiring_add(d, total, value)
                : likelihoods ? hn::Max(total, value)
                              : hn::Min(total, value);
      }
      alignas(64) double parts[lanes];
      hn::Store(total, d, parts);
      for (const double part : parts) accumulate(part);
    }
    for (; i < size; ++i) accumulate(values[i]);
    return result;
  }
};

// Each operand is processed at the loop depth that determines its address, so one that depends only on outer
// loops is hoisted out of the inner loops.
template <Algebra Kind>
class BlockKernel : Arithmetic<Kind> {
  using Math = Arithmetic<Kind>;

 public:
  BlockKernel(const LoopNest& nest, std::span<double*> cursors)
      : nest_(nest), cursors_(cursors), block_((nest.rows * nest.columns + 7) / 8 * 8) {
    thread_local Buffer<double> memory;
    short_rows_ = memory.at_least((2 * (std::ssize(nest.loops) - nest.first_loop) + 4) * block_);
    scratch_ = short_rows_ + block_;
  }

  double run() {
    std::fill_n(scratch_, block_, Math::neutral);
    descend(nest_.first_loop, scratch_, nullptr);
    return best_;
  }

 private:
  // `product` is the product of the inputs of smaller depth. `sum` accumulates for the outputs of smaller
  // depth, and may be null.
  void descend(int depth, const double* product, double* sum) {
    const Index operands = std::ssize(cursors_);
    const Index size = nest_.rows * nest_.columns;
    double* const local_product = scratch_ + (2 * (depth - nest_.first_loop) + 1) * block_;
    double* const local_sum = local_product + block_;
    bool has_outputs = false;
    for (Index i = 0; i < operands; ++i) {
      if (nest_.operands[i].depth != depth) continue;
      has_outputs = i >= nest_.input_count;
      if (!has_outputs)
        join_input(nest_.operands[i], cursors_[i], std::exchange(product, local_product), local_product);
    }
    if (depth < std::ssize(nest_.loops)) {
      if (has_outputs) std::fill_n(local_sum, size, Math::forbidden);
      const Index* strides = &nest_.strides[depth * operands];
      for (Index step = 0; step < nest_.loops[depth]; ++step) {
        descend(depth + 1, product, has_outputs ? local_sum : sum);
        const Index move = step + 1 < nest_.loops[depth] ? 1 : -step;
        for (Index i = 0; i < operands; ++i) cursors_[i] += move * strides[i];
      }
      if (!has_outputs) return;
      product = local_sum;
    }
    for (Index i = nest_.input_count; i < operands; ++i) {
      if (nest_.operands[i].depth == depth)
        emit(nest_.operands[i], product, cursors_[i], i == nest_.input_count);
    }
    if (sum != nullptr) Math::combine_into(product, size, sum);
  }

  void join_input(const OperandLayout& input, const double* values, const double* from, double* to) const {
    if (!input.map.empty()) return join_mapped_input(input, values, from, to);
    const Index columns = nest_.columns;
    for (Index row = 0; row < nest_.rows; ++row, values += input.row_stride, from += columns, to += columns) {
      const auto join_with = [&](const auto& load) FACTORLOOM_VECTOR_LAMBDA {
        for_each_vector<double>(columns, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
          hn::StoreU(Math::semiring_multiply(hn::LoadU(d, from + i), load(d, i)), d, to + i);
        });
      };
      if (input.columns == columns) {
        join_with([&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA { return hn::LoadU(d, values + i); });
      } else {
        join_with([value = *values](auto d, Index) FACTORLOOM_VECTOR_LAMBDA { return hn::Set(d, value); });
      }
    }
  }

  // The entries for one vector of columns lie in two intervals, each at most one vector long. Two loads and
  // shuffles fetch them several times faster than a gather.
  void join_mapped_input(const OperandLayout& input, const double* values, const double* from,
                         double* to) const {
    const hn::ScalableTag<double> d;
    const hn::RebindToSigned<decltype(d)> d64;
    const hn::Rebind<int, decltype(d)> d32;
    constexpr auto lanes = static_cast<Index>(hn::MaxLanes(d));
    const Index rows = nest_.rows;
    const Index columns = nest_.columns;
    Index row_stride = input.row_stride;
    if (input.columns < lanes && columns >= lanes) {  // a vector load would overrun the table
      for (Index row = 0; row < rows; ++row) {
        for (Index i = 0; i < input.columns; ++i) short_rows_[row * lanes + i] = values[row * row_stride + i];
      }
      values = short_rows_;
      row_stride = lanes;
    }
    const int* map = input.map.data();
    const Index last_start = std::max<Index>(0, input.columns - lanes);
    Index i = 0;
    for (; i + lanes <= columns; i += lanes) {
      const auto entries = hn::LoadU(d32, map + i);
      const Index low = std::min<Index>(last_start, hn::GetLane(hn::MinOfLanes(d32, entries)));
      const Index high = std::max<Index>(0, hn::GetLane(hn::MaxOfLanes(d32, entries)) + 1 - lanes);
      const auto indices = hn::PromoteTo(d64, entries);
      const auto is_low = hn::Lt(indices, hn::Set(d64, low + lanes));
      const auto lane_indices = hn::IndicesFromVec(
          d, hn::Sub(indices, hn::IfThenElse(is_low, hn::Set(d64, low), hn::Set(d64, high))));
      for (Index row = 0, at = i; row < rows; ++row, at += columns) {
        const auto pick = [&](Index start) FACTORLOOM_VECTOR_LAMBDA {
          return hn::TableLookupLanes(hn::LoadU(d, values + row * row_stride + start), lane_indices);
        };
        const auto value = hn::IfThenElse(hn::RebindMask(d, is_low), pick(low), pick(high));
        hn::StoreU(Math::semiring_multiply(hn::LoadU(d, from + at), value), d, to + at);
      }
    }
    for (; i < columns; ++i) {
      for (Index row = 0, at = i; row < rows; ++row, at += columns) {
        const double value = values[row * row_stride + map[i]];
        to[at] = Math::likelihoods ? from[at] * value : from[at] + value;
      }
    }
  }

  void emit(const OperandLayout& output, const double* block, double* values, bool tracks_best) {
    const Index columns = nest_.columns;
    const Index entries = output.columns;
    for (Index row = 0; row < nest_.rows; ++row, block += columns) {
      double* HWY_RESTRICT to = values + row * output.row_stride;
      const bool first_visit = output.visited_once && (row == 0 || output.row_stride != 0);
      if (entries == columns) {
        first_visit ? static_cast<void>(std::copy_n(block, columns, to))
                    : Math::combine_into(block, columns, to);
        continue;
      }
      if (first_visit) std::fill_n(to, entries, Math::forbidden);
      if (entries == 1) {
        *to = Math::semiring_add(*to, Math::template reduce<false>(block, columns));
        continue;
      }
      for (const int* map = output.map.data(); map < output.map.data() + columns; map += entries) {
        for (Index i = 0; i < entries; ++i) to[i] = Math::semiring_add(to[i], block[map[i]]);
      }
    }
    if (tracks_best && output.row_stride == 0)
      best_ = Math::select_better(best_, Math::template reduce<true>(values, entries));
  }

  const LoopNest& nest_;
  std::span<double*> cursors_;
  Index block_;
  double* short_rows_;
  double* scratch_;
  double best_ = Math::forbidden;
};

double run_loop_nest_kernel(const LoopNest& nest, std::span<double*> cursors) {
  if (nest.algebra == Algebra::min_sum) return BlockKernel<Algebra::min_sum>(nest, cursors).run();
  if (nest.algebra == Algebra::log_sum) return BlockKernel<Algebra::log_sum>(nest, cursors).run();
  return BlockKernel<Algebra::sum_product>(nest, cursors).run();
}

void combine_kernel(Algebra algebra, const double* from, std::span<double> to) {
  if (algebra == Algebra::min_sum)
    Arithmetic<Algebra::min_sum>::combine_into(from, std::ssize(to), to.data());
  if (algebra == Algebra::log_sum)
    Arithmetic<Algebra::log_sum>::combine_into(from, std::ssize(to), to.data());
  if (algebra == Algebra::sum_product)
    Arithmetic<Algebra::sum_product>::combine_into(from, std::ssize(to), to.data());
}

void divide_kernel(Algebra algebra, std::span<double> values, const double* divisors, double scale) {
  const bool likelihoods = algebra == Algebra::sum_product;
  for_each_vector<double>(std::ssize(values), [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    auto value = hn::LoadU(d, values.data() + i);
    if (divisors != nullptr) {
      const auto divisor = hn::LoadU(d, divisors + i);
      const auto forbidden = hn::Set(d, forbidden_value(algebra));
      value = hn::IfThenElse(hn::Eq(divisor, forbidden), forbidden,
                             likelihoods ? hn::Div(value, divisor) : hn::Sub(value, divisor));
    }
    hn::StoreU(likelihoods ? hn::Mul(value, hn::Set(d, scale)) : hn::Add(value, hn::Set(d, scale)), d,
               values.data() + i);
  });
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(run_loop_nest_kernel);
HWY_EXPORT(combine_kernel);
HWY_EXPORT(divide_kernel);

// The floating-point exception flags show exactly whether a product underflowed or overflowed.
Contracted run_loop_nest(const LoopNest& nest, std::span<double*> cursors) {
  constexpr int range_flags = FE_UNDERFLOW | FE_OVERFLOW;
  if (std::fetestexcept(range_flags) != 0) std::feclearexcept(range_flags);
  const double best = HWY_DYNAMIC_DISPATCH(run_loop_nest_kernel)(nest, cursors);
  return {best, nest.algebra == Algebra::sum_product && std::fetestexcept(range_flags) != 0};
}

void combine_tables(Algebra algebra, const double* from, std::span<double> to) {
  HWY_DYNAMIC_DISPATCH(combine_kernel)(algebra, from, to);
}

void divide_entries(Algebra algebra, std::span<double> values, const double* divisors, double scale) {
  HWY_DYNAMIC_DISPATCH(divide_kernel)(algebra, values, divisors, scale);
}

}  // namespace factorloom
#endif
