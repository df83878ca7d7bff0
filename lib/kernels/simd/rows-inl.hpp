#include "factorloom/kernels/rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

void combine_vectors(Semiring semiring, const double* from, double offset, std::span<double> to) {
  for_each_vector<double>(std::ssize(to), [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto a = hn::LoadU(d, to.data() + i);
    const auto b = hn::Add(hn::LoadU(d, from + i), hn::Set(d, offset));
    const bool is_min_exact = semiring == Semiring::min || hn::AllTrue(d, hn::Eq(hn::Max(a, b), infinite(d)));
    hn::StoreU(is_min_exact ? hn::Min(a, b) : add_in_log_domain(d, a, b), d, to.data() + i);
  });
}

double exponentiate_vectors(std::span<double> energies, double minimum) {
  const hn::ScalableTag<double> d;
  const std::size_t lanes = hn::Lanes(d);
  auto sums = hn::Zero(d);
  std::size_t i = 0;
  for (; i + lanes <= energies.size(); i += lanes) {
    const auto likelihood = safe_exp(d, hn::Sub(hn::Set(d, minimum), hn::LoadU(d, &energies[i])));
    hn::StoreU(likelihood, d, &energies[i]);
    sums = hn::Add(sums, likelihood);
  }
  double sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (double& energy : energies.subspan(i))
    sum += energy = energy == minimum ? 1 : std::exp(minimum - energy);
  return sum;
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
