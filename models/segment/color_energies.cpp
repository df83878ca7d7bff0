#include "color_model.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "color_energies.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

void compute_mixture_energies(const ColorModel& model, const float* rgb, std::span<float> energies) {
  for_each_vector<float>(std::ssize(energies), [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    hn::Vec<decltype(d)> red, green, blue;
    hn::LoadInterleaved3(d, rgb + 3 * i, red, green, blue);
    auto min_energy = infinite(d);
    auto sum = hn::Zero(d);  // of exp(min_energy - energy)
    for (const auto& [mean, w, offset] : model) {
      const auto r = hn::Sub(red, hn::Set(d, mean[0]));
      const auto g = hn::Sub(green, hn::Set(d, mean[1]));
      const auto b = hn::Sub(blue, hn::Set(d, mean[2]));
      const auto x = hn::Mul(r, hn::Set(d, w[0]));
      const auto y = hn::MulAdd(r, hn::Set(d, w[1]), hn::Mul(g, hn::Set(d, w[2])));
      const auto z =
          hn::MulAdd(r, hn::Set(d, w[3]), hn::MulAdd(g, hn::Set(d, w[4]), hn::Mul(b, hn::Set(d, w[5]))));
      const auto energy = hn::MulAdd(x, x, hn::MulAdd(y, y, hn::MulAdd(z, z, hn::Set(d, offset))));
      const auto ratio = safe_exp(d, hn::Neg(hn::AbsDiff(energy, min_energy)));
      sum = hn::IfThenElse(hn::Lt(energy, min_energy), hn::MulAdd(sum, ratio, hn::Set(d, 1)),
                           hn::Add(sum, ratio));
      min_energy = hn::Min(min_energy, energy);
    }
    hn::StoreU(hn::Sub(min_energy, hn::Log(d, sum)), d, &energies[i]);
  });
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(compute_mixture_energies);

void compute_color_energies(const ColorModel& model, const float* rgb, std::span<float> energies) {
  HWY_DYNAMIC_DISPATCH(compute_mixture_energies)(model, rgb, energies);
}

}  // namespace factorloom
#endif
