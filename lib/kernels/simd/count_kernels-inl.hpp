#include "count_kernels.hpp"

#include "factorloom/kernels/counting.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

void correlate_vectors(std::span<const double> signal, Index shift, std::span<const double> taps,
                       std::span<double> out) {
  const hn::ScalableTag<double> d;
  constexpr auto lanes = static_cast<Index>(hn::MaxLanes(d));
  constexpr Index block = 4 * lanes;
  thread_local std::vector<double> padded;
  padded.assign(signal.size() + 2 * block, 0);
  std::ranges::copy(signal, padded.begin() + block);

  for (Index i = 0; i < std::ssize(out); i += block) {
    const Index start = i + shift;
    const Index end = std::min(std::ssize(taps), std::ssize(signal) - start);
    auto sum0 = hn::Zero(d), sum1 = sum0, sum2 = sum0, sum3 = sum0;
    for (Index j = std::max<Index>(0, -start - block); j < end; ++j) {
      const double* source = padded.data() + (block + start + j);
      const auto tap = hn::Set(d, taps[j]);
      sum0 = hn::MulAdd(hn::LoadU(d, source), tap, sum0);
      sum1 = hn::MulAdd(hn::LoadU(d, source + lanes), tap, sum1);
      sum2 = hn::MulAdd(hn::LoadU(d, source + 2 * lanes), tap, sum2);
      sum3 = hn::MulAdd(hn::LoadU(d, source + 3 * lanes), tap, sum3);
    }
    HWY_ALIGN double sums[block];
    hn::Store(sum0, d, sums);
    hn::Store(sum1, d, sums + lanes);
    hn::Store(sum2, d, sums + 2 * lanes);
    hn::Store(sum3, d, sums + 3 * lanes);
    std::copy_n(sums, std::min(block, std::ssize(out) - i), &out[i]);
  }
}

CountMoments compute_moments(std::span<const double> differences, double anchor, double offset) {
  constexpr Index chunk_size = 512;  // a product of this many factors of at least 1/2 cannot underflow
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto one = hn::Set(d, 1);
  auto mean = hn::Zero(d), variance = mean, log_mode = mean;
  const Index size = std::ssize(differences);
  for (Index begin = 0; begin < size; begin += chunk_size * lanes) {
    auto mode = one;
    for (Index i = begin; i < std::min(size, begin + chunk_size * lanes); i += lanes) {
      HWY_ALIGN double tail[hn::MaxLanes(d)];
      const double* source = &differences[i];
      if (i + lanes > size) {
        for (Index n = 0; n < lanes; ++n) tail[n] = i + n < size ? source[n] : infinity;
        source = tail;
      }
      const auto log_odds = hn::Sub(hn::Set(d, offset), hn::Sub(hn::LoadU(d, source), hn::Set(d, anchor)));
      const auto odds_against = safe_exp(d, hn::Neg(hn::Abs(log_odds)));
      const auto max_probability = hn::Div(one, hn::Add(one, odds_against));
      const auto min_probability = hn::Mul(max_probability, odds_against);
      mean = hn::Add(mean, hn::IfThenElse(hn::Gt(log_odds, hn::Zero(d)), max_probability, min_probability));
      variance = hn::MulAdd(max_probability, min_probability, variance);
      mode = hn::Mul(mode, max_probability);
    }
    log_mode = hn::Add(log_mode, hn::Log(d, mode));
  }
  return {hn::GetLane(hn::SumOfLanes(d, mean)), hn::GetLane(hn::SumOfLanes(d, variance)),
          hn::GetLane(hn::SumOfLanes(d, log_mode))};
}

template <Semiring semiring, class D>
HWY_INLINE hn::Vec<D> semiring_sum(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const auto low = hn::Min(a, b);
  if constexpr (semiring == Semiring::min) {
    return low;
  } else {
    return hn::Sub(low, hn::Log(d, hn::Add(hn::Set(d, 1), safe_exp(d, hn::Sub(low, hn::Max(a, b))))));
  }
}

/// Writes the even and odd energies of the union of two independent sets of variables. Each array has a row
/// of `lanes` energies for an even count, and one for an odd count. `result` may equal `a`.
template <Semiring semiring>
HWY_INLINE void combine_parities(const double* a, const double* b, double* result, Index lanes) {
  for_each_vector<double>(lanes, [=](auto d, Index n) FACTORLOOM_VECTOR_LAMBDA {
    const auto a_even = hn::LoadU(d, a + n), a_odd = hn::LoadU(d, a + lanes + n);
    const auto b_even = hn::LoadU(d, b + n), b_odd = hn::LoadU(d, b + lanes + n);
    const auto even = semiring_sum<semiring>(d, hn::Add(a_even, b_even), hn::Add(a_odd, b_odd));
    const auto odd = semiring_sum<semiring>(d, hn::Add(a_even, b_odd), hn::Add(a_odd, b_even));
    hn::StoreU(even, d, result + n);
    hn::StoreU(odd, d, result + lanes + n);
  });
}

// The forward pass stores in `out` the energies of the factor and the preceding variables, indexed by the
// parity of the remaining ones. The backward pass adds the following variables.
template <Semiring semiring>
HWY_INLINE void run_parity_passes(Index lanes, const double* costs, std::span<const double> in, double* out) {
  const Index step = 2 * lanes;
  const Index last = std::ssize(in) - step;
  std::copy_n(costs, step, out);
  for (Index row = 0; row < last; row += step)
    combine_parities<semiring>(out + row, &in[row], out + row + step, lanes);
  std::vector<double> suffix(in.begin() + last, in.end());
  for (Index row = last - step; row >= 0; row -= step) {
    combine_parities<semiring>(out + row, suffix.data(), out + row, lanes);
    if (row > 0) combine_parities<semiring>(suffix.data(), &in[row], suffix.data(), lanes);
  }
}

void parity_vectors(Semiring semiring, Index lanes, const double* costs, std::span<const double> in,
                    double* out) {
  if (semiring == Semiring::min) return run_parity_passes<Semiring::min>(lanes, costs, in, out);
  run_parity_passes<Semiring::sum>(lanes, costs, in, out);
}

bool is_vector_target() { return (HWY_TARGET & (HWY_SCALAR | HWY_EMU128)) == 0; }

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
