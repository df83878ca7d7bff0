// Compiles the files of simd/ once for each SIMD target, and dispatches to them. They share this translation
// unit and its includes, because parsing Highway takes longer than compiling a typical kernel.
#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>
#include <vector>

#include "factorloom/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The shared helpers, in dependency order.
#include "factorloom/kernels/vector_math-inl.hpp"
#include "simd/line_search-inl.hpp"
#include "simd/row_vectors-inl.hpp"
#include "simd/softmax-inl.hpp"

#include "simd/count_kernels-inl.hpp"
#include "simd/distance_transform-inl.hpp"
#include "simd/extremes-inl.hpp"
#include "simd/filter_kernels-inl.hpp"
#include "simd/label_rows-inl.hpp"
#include "simd/plane_sums-inl.hpp"
#include "simd/plane_transform-inl.hpp"
#include "simd/rows-inl.hpp"
#include "simd/simplices-inl.hpp"
#include "simd/table_messages-inl.hpp"

namespace factorloom::HWY_NAMESPACE {

auto get_kernel_tables() {
  return std::tuple(&row_kernels<float>, &row_kernels<double>, &plane_kernels<float>, &plane_kernels<double>,
                    &filter_kernels<float>, &filter_kernels<double>);
}

}  // namespace factorloom::HWY_NAMESPACE

#if HWY_ONCE
namespace factorloom {

// Evaluates to the version of `kernel` for the current SIMD target.
#define FACTORLOOM_DISPATCH(kernel)      \
  [] {                                   \
    HWY_EXPORT(kernel);                  \
    return HWY_DYNAMIC_DISPATCH(kernel); \
  }()

#define FACTORLOOM_DEFINE_TABLE_GETTER(Table, getter)                            \
  template <class T>                                                             \
  const Table<T>& getter() {                                                     \
    return *std::get<const Table<T>*>(FACTORLOOM_DISPATCH(get_kernel_tables)()); \
  }                                                                              \
  template const Table<float>& getter();                                         \
  template const Table<double>& getter()

FACTORLOOM_DEFINE_TABLE_GETTER(LabelRowKernels, get_label_row_kernels);
FACTORLOOM_DEFINE_TABLE_GETTER(PlaneKernels, get_plane_kernels);
FACTORLOOM_DEFINE_TABLE_GETTER(FilterKernels, get_filter_kernels);

bool has_simd() { return FACTORLOOM_DISPATCH(is_vector_target)(); }

void correlate(std::span<const double> signal, Index shift, std::span<const double> taps,
               std::span<double> out) {
  FACTORLOOM_DISPATCH(correlate_vectors)(signal, shift, taps, out);
}

CountMoments compute_count_moments(std::span<const double> differences, double anchor, double offset) {
  return FACTORLOOM_DISPATCH(compute_moments)(differences, anchor, offset);
}

void parity_messages(Semiring semiring, Index lanes, std::span<const double> costs,
                     std::span<const double> in, std::span<double> out) {
  if (!in.empty()) FACTORLOOM_DISPATCH(parity_vectors)(semiring, lanes, costs.data(), in, out.data());
}

template <class T, class Kernel>
static void transform_lines(Kernel kernel, const AxisCost& cost, const Axis& axis, const T* in, T* out) {
  if (axis.inputs == 0 || axis.outputs == 0) return;
  // A task covers entire cache lines of every row, which avoids false sharing.
  const Index lines_per_task = (Index{1} << 15) / (axis.inputs + axis.outputs) / 16 * 16 + 16;
  parallel_for(axis.outer * axis.inner, lines_per_task * 2,
               [&](Index first, Index end) { kernel(cost, axis, in, out, first, end); });
}

void transform_axis(Semiring semiring, const AxisCost& cost, const Axis& axis, const double* in,
                    double* out) {
  transform_lines(semiring == Semiring::min ? FACTORLOOM_DISPATCH(transform_min_doubles)
                                            : FACTORLOOM_DISPATCH(transform_sum_doubles),
                  cost, axis, in, out);
}

void transform_axis(const AxisCost& cost, const Axis& axis, const float* in, float* out) {
  transform_lines(FACTORLOOM_DISPATCH(transform_min_floats), cost, axis, in, out);
}

ValueSummary summarize_values(std::span<const float> values) {
  return FACTORLOOM_DISPATCH(summarize_floats)(values, true);
}
ValueSummary summarize_values(std::span<const double> values) {
  return FACTORLOOM_DISPATCH(summarize_doubles)(values, true);
}

static Extremes to_extremes(const ValueSummary& summary) {
  return {summary.lowest, summary.highest, summary.has_nan};
}
Extremes extremes(std::span<const float> values) {
  return to_extremes(FACTORLOOM_DISPATCH(summarize_floats)(values, false));
}
Extremes extremes(std::span<const double> values) {
  return to_extremes(FACTORLOOM_DISPATCH(summarize_doubles)(values, false));
}

bool transform_plane(Parabola down, Parabola across, Index height, Index width, const double* in,
                     double* out) {
  return FACTORLOOM_DISPATCH(transform_both_axes)(down, across, height, width, in, out);
}

void mix_rows(std::span<const double> biases, Index sources, Index length, const double* in, double* out) {
  FACTORLOOM_DISPATCH(mix_all_rows)(biases, sources, length, in, out);
}

void combine_rows(Semiring semiring, const double* from, double offset, std::span<double> to) {
  FACTORLOOM_DISPATCH(combine_vectors)(semiring, from, offset, to);
}

double exponentiate_row(std::span<double> energies, double minimum) {
  return FACTORLOOM_DISPATCH(exponentiate_vectors)(energies, minimum);
}

void find_simplices(std::span<const std::uint64_t> directions, Index count, SimplexBatch& batch) {
  FACTORLOOM_DISPATCH(locate_batch)(directions, count, batch);
}

void PackedTables::compute_likelihoods() {
  likelihoods.resize(energies.size());
  lowest.resize(count);
  spread = FACTORLOOM_DISPATCH(exponentiate)(energies.data(), std::ssize(energies) / count, count,
                                             lowest.data(), likelihoods.data());
}

void table_messages(Semiring semiring, const PackedTables& tables, std::span<const std::int32_t> label_counts,
                    Index lanes, std::span<const double* const> in, std::span<double* const> out) {
  FACTORLOOM_DISPATCH(compute_table_messages)(semiring, tables, label_counts, lanes, in, out);
}

}  // namespace factorloom
#endif
