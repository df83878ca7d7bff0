#include "factorloom/kernels/plane_transform.hpp"

#include "factorloom/runtime/buffer.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

// Transforms the columns of a matrix and writes them transposed, so that two calls transform a plane. Each
// lane holds one column. A tile of outputs stays in registers and scans the inputs at an increasing radius,
// until the minimum of the remaining inputs cannot improve it.
class ColumnTransform {
  using D = hn::ScalableTag<double>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr Index lanes = hn::MaxLanes(d);
  static constexpr Index tile = 8;
  static constexpr Index stride = 4;  // inputs per termination test
  // The maximum mean number of inputs per tile. Beyond it, `transform_axis` is faster.
  static constexpr Index budget = 24 + 12 * lanes;

 public:
  static constexpr Index min_side = std::max(lanes, tile);

  ColumnTransform(Parabola cost, Index rows) : rows_(rows) {
    thread_local Buffer<double> scratch;
    const Index padded = rows + stride;
    strip_ = scratch.at_least(padded * (4 * lanes + 2)) + stride * lanes;
    std::fill_n(strip_ - stride * lanes, stride * lanes, infinity);
    std::fill_n(strip_ + rows * lanes, stride * lanes, infinity);
    before_ = strip_ + padded * lanes;
    after_ = before_ + rows * lanes;
    costs_ = after_ + rows * lanes + padded;
    for (Index k = -padded; k < padded; ++k) costs_[k] = cost(k);
    center_ = std::llround(std::clamp<double>(cost.shift, -2.0 * rows, 2.0 * rows));
  }

  bool run(const double* in, Index columns, double* out) {
    Index remaining_budget = 8 * rows_;
    for (Index next = 0; next < columns; next += lanes) {
      const Index x = std::min(next, columns - lanes);
      load_strip(in + x, columns);
      for (Index q = 0; q < rows_; q += tile) {
        const Index first = std::min(q, rows_ - tile);
        remaining_budget += budget - scan(first, out + x * rows_ + first);
      }
      if (remaining_budget < 0) return false;
    }
    return true;
  }

 private:
  void load_strip(const double* in, Index pitch) const {
    // Local copies, which the stores cannot alias.
    const auto [strip, before, after, rows] = std::tuple(strip_, before_, after_, rows_);
    V first = infinite(d);
    V last = infinite(d);
    for (Index p = 0; p < rows; ++p) {
      const V value = hn::LoadU(d, in + p * pitch);
      const Index opposite = rows - 1 - p;
      hn::Store(value, d, strip + p * lanes);
      hn::Store(first = hn::Min(first, value), d, before + p * lanes);
      hn::Store(last = hn::Min(last, hn::LoadU(d, in + opposite * pitch)), d, after + opposite * lanes);
    }
  }

  // Returns the number of inputs scanned.
  HWY_INLINE Index scan(Index q, double* out) const {
    V best[tile];
    for (V& value : best) value = infinite(d);
    const auto accumulate = [&](Index begin) FACTORLOOM_VECTOR_LAMBDA {
#pragma GCC unroll 4
      for (Index i = 0; i < stride; ++i) {
        const V value = hn::Load(d, strip_ + (begin + i) * lanes);
#pragma GCC unroll 8
        for (Index u = 0; u < tile; ++u)
          best[u] = hn::Min(best[u], hn::Add(value, hn::Set(d, costs_[begin - q + i - u])));
      }
    };
    const auto may_improve = [&](const double* bounds, Index p) FACTORLOOM_VECTOR_LAMBDA {
      const V bound = hn::Load(d, bounds + p * lanes);
      auto any = hn::FirstN(d, 0);
      for (Index u = 0; u < tile; ++u)
        any = hn::Or(any, hn::Lt(hn::Add(bound, hn::Set(d, costs_[p - q - u])), best[u]));
      return !hn::AllFalse(d, any);
    };
    Index low = std::clamp<Index>(q + center_ - stride, 0, rows_);
    Index high = low;
    for (; high < std::min(q + center_ + tile + stride, rows_); high += stride) accumulate(high);
    for (; low > 0 && may_improve(before_, low - 1); low -= stride) accumulate(low - stride);
    for (; high < rows_ && may_improve(after_, high); high += stride) accumulate(high);

    alignas(64) double values[tile * lanes];
    for (Index u = 0; u < tile; ++u) hn::Store(best[u], d, values + u * lanes);
    for (Index n = 0; n < lanes; ++n) {
      for (Index u = 0; u < tile; ++u) out[n * rows_ + u] = values[u * lanes + n];
    }
    return high - low;
  }

  Index rows_;
  Index center_;
  double* strip_;   // with `stride` rows of infinity at each end
  double* before_;  // the prefix minima of the strip
  double* after_;   // the suffix minima
  double* costs_;   // by p - q
};

bool transform_both_axes(Parabola down, Parabola across, Index height, Index width, const double* in,
                         double* out) {
  if (std::min(height, width) < ColumnTransform::min_side) return false;
  thread_local Buffer<double> scratch;
  double* transposed = scratch.at_least(height * width);
  return ColumnTransform(down, height).run(in, width, transposed) &&
         ColumnTransform(across, width).run(transposed, height, out);
}

struct MixTerm {
  Index offset;
  double bias;
};

template <Index Count, class D>
HWY_INLINE void mix_vectors(D d, std::span<const MixTerm> terms, const double* in, double* out) {
  hn::Vec<D> best[Count];
  for (auto& value : best) value = infinite(d);
  for (const auto [offset, bias] : terms) {
    for (Index u = 0; u < Count; ++u)
      best[u] = hn::Min(best[u], hn::Add(hn::Set(d, bias), hn::LoadU(d, in + offset + u * hn::Lanes(d))));
  }
  for (Index u = 0; u < Count; ++u) hn::StoreU(best[u], d, out + u * hn::Lanes(d));
}

void mix_all_rows(std::span<const double> biases, Index sources, Index length, const double* in,
                  double* out) {
  const hn::ScalableTag<double> d;
  constexpr Index block = 8 * hn::MaxLanes(d);
  std::vector<MixTerm> terms;
  std::vector<Index> starts{0};
  for (Index i = 0; i < std::ssize(biases); ++i) {
    if (biases[i] < infinity) terms.push_back({i % sources * length, biases[i]});
    if ((i + 1) % sources == 0) starts.push_back(std::ssize(terms));
  }
  for (Index next = 0; next < length; next += length < block ? 1 : block) {
    for (Index t = 0; t + 1 < std::ssize(starts); ++t) {
      const std::span row_terms(terms.begin() + starts[t], terms.begin() + starts[t + 1]);
      if (length < block) {
        mix_vectors<1>(hn::CappedTag<double, 1>(), row_terms, in + next, out + t * length + next);
      } else {
        const Index i = std::min(next, length - block);
        mix_vectors<8>(d, row_terms, in + i, out + t * length + i);
      }
    }
  }
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
