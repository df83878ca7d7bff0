#include "factorloom/kernels/distance_transform.hpp"

#include <vector>

#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

std::vector<double> compute_by_definition(Semiring semiring, const AxisCost& cost, const Axis& axis,
                                          const std::vector<double>& in) {
  std::vector<double> out(axis.outer * axis.outputs * axis.inner, infinity);
  for (Index index = 0; index < std::ssize(out); ++index) {
    const Index inner = index % axis.inner;
    const Index q = index / axis.inner % axis.outputs;
    const Index outer = index / axis.inner / axis.outputs;
    const double factor = axis.inner_weights.empty() ? 1 : axis.inner_weights[inner];
    for (Index p = 0; p < axis.inputs; ++p) {
      const double value = in[(outer * axis.inputs + p) * axis.inner + inner];
      out[index] =
          combine(semiring, out[index], value + factor * cost(static_cast<double>(p - q), axis.inputs));
    }
  }
  return out;
}

template <class T>
double compute_max_error(const std::vector<T>& actual, const std::vector<double>& expected, double scale) {
  double max_error = 0;
  for (Index i = 0; i < std::ssize(actual); ++i) {
    if (actual[i] == expected[i]) continue;
    const double error = std::abs(actual[i] - expected[i]) / (scale + std::abs(expected[i]));
    max_error = std::max(max_error, std::isnan(error) ? infinity : error);
  }
  return max_error;
}

}  // namespace

TEST_CASE("transform_axis: equals its definition for any weight, shift, layout and sparsity") {
  for (int seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int max_length = seed % 8 == 0 ? 200 : 30;
    AxisCost cost{random.chance(0.6) ? Norm::quadratic : Norm::linear, std::pow(10, random.uniform(-5, 3))};
    if (random.chance(0.05)) cost.weight = 0;
    if (random.chance(0.5)) cost.shift = random.uniform(-1, 1) * (random.chance(0.7) ? 3 : 300);
    if (random.chance(0.4)) cost.truncation = std::pow(10, random.uniform(-0.5, 3));
    cost.periodic = random.chance(0.25);
    Axis axis{random.between(1, 3), random.between(1, max_length), random.between(1, max_length),
              random.chance(0.4) ? 1 : random.between(2, 19)};
    if (cost.periodic) axis.outputs = axis.inputs;
    std::vector<double> weights(axis.inner);
    for (double& weight : weights) weight = random.uniform(0.1, 5);
    if (random.chance(0.4)) axis.inner_weights = weights;

    const double scale = std::pow(10, random.between(0, 3));
    const double forbidden = random.chance(0.5) ? 0 : random.chance(0.5) ? 0.3 : 0.97;
    std::vector<float> floats(axis.outer * axis.inputs * axis.inner);
    for (float& value : floats)
      value = static_cast<float>(random.chance(forbidden) ? infinity : scale * random.normal());
    const std::vector<double> doubles(floats.begin(), floats.end());

    std::vector<double> out(axis.outer * axis.outputs * axis.inner);
    for (const Semiring semiring : {Semiring::min, Semiring::sum}) {
      CAPTURE(static_cast<int>(semiring));
      transform_axis(semiring, cost, axis, doubles.data(), out.data());
      CHECK(compute_max_error(out, compute_by_definition(semiring, cost, axis, doubles), scale) < 1e-12);
    }
    std::vector<float> single(out.size());
    transform_axis(cost, axis, floats.data(), single.data());
    CHECK(compute_max_error(single, compute_by_definition(Semiring::min, cost, axis, doubles), scale) < 1e-5);
  }
}

TEST_CASE("transform_axis: a single finite input gives accurate tails in both semirings") {
  const Index length = 200'000;
  std::vector<double> in(length, infinity);
  in[7] = 2;
  std::vector<double> out(length);
  for (const Semiring semiring : {Semiring::min, Semiring::sum}) {
    transform_axis(semiring, {.weight = 0.5}, {.inputs = length, .outputs = length}, in.data(), out.data());
    CHECK(out[47] == doctest::Approx(802).epsilon(1e-13));
    CHECK(out[100'007] == doctest::Approx(2 + 0.5e10).epsilon(1e-13));
  }
}
