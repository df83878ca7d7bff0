#include "table_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "table_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

// Above this exponent a likelihood is flushed to zero, so that no product of two is subnormal, which is slow.
constexpr double max_exponent = 300;

// Returns (energy - minimum) / weight, capped at `max_exponent`. The cap is also the result if both are
// infinite.
template <class D, class V>
HWY_INLINE V get_exponent(D d, V energy, V minimum, double inverse_temperature) {
  const V exponent = hn::Mul(hn::Sub(energy, minimum), hn::Set(d, inverse_temperature));
  const V cap = hn::Set(d, max_exponent);
  return hn::IfThenElse(hn::Lt(exponent, cap), exponent, cap);
}

template <class D, class V>
HWY_INLINE V get_likelihood(D d, V exponent) {
  return hn::IfThenElseZero(hn::Lt(exponent, hn::Set(d, max_exponent)), hn::Exp(d, hn::Neg(exponent)));
}

template <class D>
HWY_INLINE hn::Vec<D> get_column_minima(D d, const mini_bucket::Columns& columns, Index i) {
  auto minimum = hn::LoadU(d, columns.values + i);
  for (Index row = 1; row < columns.rows; ++row)
    minimum = hn::Min(minimum, hn::LoadU(d, columns.values + row * columns.row_stride + i));
  return minimum;
}

void soft_minimum_kernel(const mini_bucket::Columns columns, double* out) {
  const double inverse_temperature = 1 / columns.weight;
  for_each_vector<double>(columns.count, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto minimum = get_column_minima(d, columns, i);
    auto sum = hn::Zero(d);
    for (Index row = 0; row < columns.rows; ++row) {
      const auto energy = hn::LoadU(d, columns.values + row * columns.row_stride + i);
      sum = hn::Add(sum, get_likelihood(d, get_exponent(d, energy, minimum, inverse_temperature)));
    }
    const auto log_sum = hn::Log(d, hn::Max(sum, hn::Set(d, 1)));
    hn::StoreU(hn::NegMulAdd(hn::Set(d, columns.weight), log_sum, minimum), d, out + i);
  });
}

double distribute_mass_kernel(const mini_bucket::Columns columns, double* masses) {
  const double inverse_temperature = 1 / columns.weight;
  alignas(64) double entropies[hn::MaxLanes(hn::ScalableTag<double>())] = {};
  for_each_vector<double>(columns.count, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto minimum = get_column_minima(d, columns, i);
    auto sum = hn::Zero(d);
    auto weighted_exponents = hn::Zero(d);
    for (Index row = 0; row < columns.rows; ++row) {
      double* at = columns.values + row * columns.row_stride + i;
      const auto exponent = get_exponent(d, hn::LoadU(d, at), minimum, inverse_temperature);
      const auto likelihood = get_likelihood(d, exponent);
      hn::StoreU(likelihood, d, at);
      sum = hn::Add(sum, likelihood);
      weighted_exponents = hn::MulAdd(likelihood, exponent, weighted_exponents);
    }
    sum = hn::Max(sum, hn::Set(d, 1));
    const auto min_value = hn::Set(d, mini_bucket::min_belief);
    const auto mass = hn::LoadU(d, masses + i);
    const auto scale = hn::Div(hn::Max(mass, min_value), sum);
    const auto kept = hn::IfThenElseZero(hn::Gt(mass, min_value), scale);
    for (Index row = 0; row < columns.rows; ++row) {
      double* at = columns.values + row * columns.row_stride + i;
      hn::StoreU(hn::Mul(hn::LoadU(d, at), kept), d, at);
    }
    const auto entropy = hn::MulAdd(mass, hn::Log(d, sum), hn::Mul(kept, weighted_exponents));
    hn::StoreU(hn::Add(hn::LoadU(d, entropies), entropy), d, entropies);
    const auto reply = hn::Neg(hn::MulAdd(hn::Set(d, columns.weight), hn::Log(d, scale), minimum));
    hn::StoreU(hn::IfThenElse(hn::Eq(minimum, infinite(d)), minimum, reply), d, masses + i);
  });
  double entropy = 0;
  for (const double part : entropies) entropy += part;
  return entropy;
}

void exponentiate_kernel(std::span<double> values, double minimum, double weight) {
  const double inverse_temperature = 1 / weight;
  for_each_vector<double>(std::ssize(values), [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto exponent =
        get_exponent(d, hn::LoadU(d, values.data() + i), hn::Set(d, minimum), inverse_temperature);
    hn::StoreU(get_likelihood(d, exponent), d, values.data() + i);
  });
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(soft_minimum_kernel);
HWY_EXPORT(distribute_mass_kernel);
HWY_EXPORT(exponentiate_kernel);

void mini_bucket::soft_minimum(const Columns& columns, double* out) {
  HWY_DYNAMIC_DISPATCH(soft_minimum_kernel)(columns, out);
}

double mini_bucket::distribute_mass(const Columns& columns, double* masses) {
  return HWY_DYNAMIC_DISPATCH(distribute_mass_kernel)(columns, masses);
}

void mini_bucket::exponentiate(std::span<double> values, double minimum, double weight) {
  HWY_DYNAMIC_DISPATCH(exponentiate_kernel)(values, minimum, weight);
}

}  // namespace factorloom
#endif
