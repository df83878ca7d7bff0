#include "binary_kernels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "binary_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

constexpr Index edges_per_block = 256;

// Calls `visit(first, count, values)` for blocks of edges, with the beliefs of their endpoints gathered in
// `values`.
template <class Visit>
HWY_INLINE void for_each_block(const EdgeRange& rows, const double* beliefs, const Visit& visit) {
  HWY_ALIGN double values[2][edges_per_block];
  for (Index first = 0; first < rows.size; first += edges_per_block) {
    const Index count = std::min(edges_per_block, rows.size - first);
    for (Index i = 0; i < count; ++i) {
      values[0][i] = beliefs[rows.ends[0][first + i]];
      values[1][i] = beliefs[rows.ends[1][first + i]];
    }
    visit(first, count, values);
  }
}

// With affinity t, an endpoint whose likelihood ratio without the edge is x sends (t + x) / (1 + t x).
double update_edges_kernel(const EdgeRange& given, const double* beliefs, double damping, double* updated) {
  const EdgeRange rows = given;
  HWY_ALIGN double maximum[HWY_MAX_BYTES / sizeof(double)];
  HWY_ALIGN double minimum[HWY_MAX_BYTES / sizeof(double)];
  std::ranges::fill(maximum, 1);
  std::ranges::fill(minimum, 1);
  for_each_block(rows, beliefs, [&](Index first, Index count, auto& values) FACTORLOOM_VECTOR_LAMBDA {
    for_each_vector<double>(count, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
      const auto t = hn::LoadU(d, rows.affinities + first + i);
      const hn::Vec<decltype(d)> old[2] = {hn::LoadU(d, rows.messages[0] + first + i),
                                           hn::LoadU(d, rows.messages[1] + first + i)};
      const auto change = [&](int to, int from) FACTORLOOM_VECTOR_LAMBDA {
        const auto belief = hn::LoadU(d, values[from] + i);
        return hn::Div(hn::MulAdd(t, old[from], belief), hn::Mul(hn::MulAdd(t, belief, old[from]), old[to]));
      };
      hn::Vec<decltype(d)> ratios[2] = {change(0, 1), change(1, 0)};
      hn::Store(hn::Max(hn::Load(d, maximum), hn::Max(ratios[0], ratios[1])), d, maximum);
      hn::Store(hn::Min(hn::Load(d, minimum), hn::Min(ratios[0], ratios[1])), d, minimum);
      for (const int end : {0, 1}) {
        if (damping > 0) ratios[end] = hn::Exp(d, hn::Mul(hn::Set(d, 1 - damping), hn::Log(d, ratios[end])));
        hn::StoreU(hn::Mul(old[end], ratios[end]), d, rows.messages[end] + first + i);
        hn::StoreU(ratios[end], d, values[end] + i);
      }
    });
    for (Index i = 0; i < count; ++i) {
      updated[rows.ends[0][first + i]] *= values[0][i];
      updated[rows.ends[1][first + i]] *= values[1][i];
    }
  });
  return std::max(std::ranges::max(maximum), 1 / std::ranges::min(minimum));
}

double sum_edge_log_z_kernel(const EdgeRange& rows, const double* beliefs) {
  double total = 0;
  for_each_block(rows, beliefs, [&](Index first, Index count, auto& values) FACTORLOOM_VECTOR_LAMBDA {
    for_each_vector<double>(count, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
      const auto x = hn::Div(hn::LoadU(d, values[0] + i), hn::LoadU(d, rows.messages[0] + first + i));
      const auto y = hn::Div(hn::LoadU(d, values[1] + i), hn::LoadU(d, rows.messages[1] + first + i));
      const auto z = hn::MulAdd(hn::LoadU(d, rows.affinities + first + i), hn::Add(x, y),
                                hn::MulAdd(x, y, hn::Set(d, 1)));
      total += hn::GetLane(hn::SumOfLanes(d, hn::Log(d, z)));
    });
  });
  return total;
}

void exponentiate_kernel(double* energies, Index count) {
  for_each_vector<double>(count, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    hn::StoreU(hn::Exp(d, hn::Neg(hn::LoadU(d, energies + i))), d, energies + i);
  });
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(update_edges_kernel);
HWY_EXPORT(sum_edge_log_z_kernel);
HWY_EXPORT(exponentiate_kernel);

double update_binary_messages(const EdgeRange& rows, const double* beliefs, double damping, double* updated) {
  return HWY_DYNAMIC_DISPATCH(update_edges_kernel)(rows, beliefs, damping, updated);
}

double sum_edge_log_z(const EdgeRange& rows, const double* beliefs) {
  return HWY_DYNAMIC_DISPATCH(sum_edge_log_z_kernel)(rows, beliefs);
}

void to_likelihoods(double* energies, Index count) {
  HWY_DYNAMIC_DISPATCH(exponentiate_kernel)(energies, count);
}

}  // namespace factorloom
#endif
