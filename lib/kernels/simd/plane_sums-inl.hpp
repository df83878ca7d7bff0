#include "factorloom/kernels/plane_sums.hpp"

#include "factorloom/runtime/buffer.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

constexpr Index tile_rows = PlaneArea::tile_rows;

template <class T>
void sum_planes(std::span<const PlaneTerm<T>> terms, const PlaneArea& area_argument, const T* base, T* out) {
  const RowTag<T> d;
  const PlaneArea area = area_argument;
  for (Index y = 0; y < area.rows; y += tile_rows) {
    for (Index x = 0; x < area.columns; x += hn::MaxLanes(d)) {
      const Index offset = y * area.out_pitch + x;
      hn::Vec<RowTag<T>> sums[tile_rows];
      for (Index r = 0; r < tile_rows; ++r)
        sums[r] = base != nullptr ? hn::LoadU(d, base + offset + r * area.out_pitch) : hn::Zero(d);
      for (const PlaneTerm<T>& term : terms) {
        const T* in = term.in + y * area.in_pitch + x;
        const auto weight = hn::Set(d, term.weight);
        for (Index r = 0; r < tile_rows; ++r)
          sums[r] = hn::MulAdd(weight, hn::LoadU(d, in + r * area.in_pitch), sums[r]);
      }
      for (Index r = 0; r < tile_rows; ++r) hn::StoreU(sums[r], d, out + offset + r * area.out_pitch);
    }
  }
}

template <class T>
void sum_and_correlate(std::span<const PlaneTerm<T>> terms, const PlaneArea& area_argument, const T* values,
                       T* out, double* products) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  const PlaneArea area = area_argument;
  Buffer<T> partial(std::ssize(terms) * lanes, 0);
  for (Index y = 0; y < area.rows; y += tile_rows) {
    for (Index x = 0; x < area.columns; x += lanes) {
      const Index offset = y * area.out_pitch + x;
      hn::Vec<RowTag<T>> sums[tile_rows];
      hn::Vec<RowTag<T>> centers[tile_rows];
      for (Index r = 0; r < tile_rows; ++r) {
        sums[r] = hn::Zero(d);
        centers[r] = hn::LoadU(d, values + offset + r * area.out_pitch);
      }
      T* slot = partial.data();
      for (const PlaneTerm<T>& term : terms) {
        const T* in = term.in + y * area.in_pitch + x;
        const auto weight = hn::Set(d, term.weight);
        auto product = hn::Load(d, slot);
        for (Index r = 0; r < tile_rows; ++r) {
          const auto shifted = hn::LoadU(d, in + r * area.in_pitch);
          sums[r] = hn::MulAdd(weight, shifted, sums[r]);
          product = hn::MulAdd(centers[r], shifted, product);
        }
        hn::Store(product, d, std::exchange(slot, slot + lanes));
      }
      for (Index r = 0; r < tile_rows; ++r) hn::StoreU(sums[r], d, out + offset + r * area.out_pitch);
    }
  }
  for (Index k = 0; k < std::ssize(terms); ++k)
    products[k] += hn::GetLane(hn::SumOfLanes(d, hn::Load(d, &partial[k * lanes])));
}

template <class T>
double add_product(const T* a, const T* b, T weight, const T* values, T* out, Index count) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  hn::Vec<RowTag<T>> sums[2] = {hn::Zero(d), hn::Zero(d)};
  for (Index i = 0; i < count; i += 2 * lanes) {
    for (Index v = 0, offset = i; v < 2; ++v, offset += lanes) {
      const auto product = hn::Mul(hn::LoadU(d, a + offset), hn::LoadU(d, b + offset));
      sums[v] = hn::MulAdd(product, hn::LoadU(d, values + offset), sums[v]);
      hn::StoreU(hn::MulAdd(product, hn::Set(d, weight), hn::LoadU(d, out + offset)), d, out + offset);
    }
  }
  return hn::GetLane(hn::SumOfLanes(d, hn::Add(sums[0], sums[1])));
}

// Flushes values whose pairwise products would be subnormal, and therefore slow.
template <class D>
HWY_INLINE hn::Vec<D> flush_to_zero(D d, hn::Vec<D> x) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), hn::Set(d, sizeof(hn::TFromD<D>) == 4 ? 1e-15 : 1e-140)), x);
}

template <class T>
void logistic(const T* energies, T* out, Index count) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  constexpr Index group = std::is_same_v<T, float> && lanes > 1 ? 4 : 1;
  const auto one = hn::Set(d, 1);
  for (Index i = 0; i < count; i += group * lanes) {
    hn::Vec<RowTag<T>> odds[group];
    for (Index v = 0; v < group; ++v) odds[v] = hn::Neg(hn::Abs(hn::LoadU(d, energies + i + v * lanes)));
    exponentiate_nonpositive(d, odds);
    for (Index v = 0; v < group; ++v) {
      const auto is_unlikely = hn::Gt(hn::LoadU(d, energies + i + v * lanes), hn::Zero(d));
      const auto numerator = hn::IfThenElse(is_unlikely, flush_to_zero(d, odds[v]), one);
      hn::StoreU(hn::Div(numerator, hn::Add(one, odds[v])), d, out + i + v * lanes);
    }
  }
}

template <class T>
void backpropagate_logistic(const T* results, T* derivatives, Index count) {
  const RowTag<T> d;
  for (Index i = 0; i < count; i += hn::MaxLanes(d)) {
    const auto q = hn::LoadU(d, results + i);
    hn::StoreU(flush_to_zero(d, hn::Mul(hn::MulSub(q, q, q), hn::LoadU(d, derivatives + i))), d,
               derivatives + i);
  }
}

template <class T>
constexpr PlaneKernels<T> plane_kernels = {sum_planes<T>, sum_and_correlate<T>, add_product<T>, logistic<T>,
                                           backpropagate_logistic<T>};

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
