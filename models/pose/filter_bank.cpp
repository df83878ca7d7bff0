// A matrix product of cells by filters. Filters lie across the lanes, each pair of features is broadcast, and
// a tile of sums stays in registers for the entire window.
#include "factorloom/pose/filter_bank.hpp"

#include <algorithm>
#include <cstring>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"

#ifndef FACTORLOOM_FILTER_TASK
#define FACTORLOOM_FILTER_TASK
namespace factorloom {
constexpr float feature_steps = 1023;

// The application of one panel of filters to a range of cells.
struct FilterTask {
  const std::int16_t* features;
  std::span<const Index> centers;  // offsets into `features`
  std::span<const Index> taps;     // offsets from a center to each pair of features in the window
  const std::int16_t* weights;
  Index panel;
  std::span<const float> units;
  float feature_unit;
  float* out;
  Index plane;  // the stride between the responses of two filters
};
}  // namespace factorloom
#endif

#define HWY_WANT_AVX3_DL  // which multiplies pairs and adds them up in one instruction
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "filter_bank.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

using Sums = hn::ScalableTag<std::int32_t>;
constexpr Index sum_lanes = hn::MaxLanes(Sums());
constexpr Index tile_vectors = sum_lanes >= 16 ? 4 : 2;  // limited by the register count
constexpr Index tile_cells = 5;

// A native vector type, since GCC keeps two copies of each accumulator that has Highway's integer type.
using Total = std::int32_t __attribute__((vector_size(sum_lanes * sizeof(std::int32_t))));

// Adds, in each lane, the dot product of one pair of features with that lane's pair of weights.
HWY_INLINE Total add_pair_products(Total sum, const std::int16_t* features, const std::int16_t* weights) {
#if HWY_TARGET == HWY_SCALAR
  return sum + Total{features[0] * weights[0] + features[1] * weights[1]};
#else
  const Sums d;
  const hn::Repartition<std::int16_t, Sums> narrow;
  std::int32_t pair = 0;
  std::memcpy(&pair, features, sizeof pair);
  const auto pairs = hn::BitCast(narrow, hn::Set(d, pair));
#if HWY_TARGET == HWY_AVX3_DL
  // Highway 1.0 checks that the processor has this instruction, but does not enable its intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(pairs.raw), "v"(hn::Load(narrow, weights).raw));
  return sum;
#else
  auto other = hn::Zero(d);
  const auto partial = hn::ReorderWidenMulAccumulate(d, pairs, hn::Load(narrow, weights), hn::Zero(d), other);
  const auto products = hn::RearrangeToOddPlusEven(partial, other);
  return sum + __builtin_bit_cast(Total, products.raw);
#endif
#endif
}

// Computes the sums of `tile_vectors` vectors of filters at `tile_cells` cells, as out[cell][filter].
HWY_NOINLINE void filter_tile(const FilterTask& task, const Index* centers, const std::int16_t* weights,
                              std::int32_t* out) {
  Total sums[tile_cells][tile_vectors] = {};
  const Index advance = 2 * task.panel;
  const std::int16_t* features[tile_cells];
  for (Index n = 0; n < tile_cells; ++n) features[n] = task.features + centers[n];
  for (const Index tap : task.taps) {
#pragma GCC unroll 8
    for (Index n = 0; n < tile_cells; ++n) {
#pragma GCC unroll 4
      for (Index v = 0; v < tile_vectors; ++v)
        sums[n][v] = add_pair_products(sums[n][v], features[n] + tap, weights + 2 * v * sum_lanes);
    }
    weights += advance;
  }
#pragma GCC unroll 32
  for (Index i = 0; i < tile_cells * tile_vectors; ++i) {
    const Total sum = sums[i / tile_vectors][i % tile_vectors];
    std::memcpy(out + i * sum_lanes, &sum, sizeof sum);
  }
}

void run_filter_task(const FilterTask& task) {
  constexpr Index filters = tile_vectors * sum_lanes;
  constexpr Index batch = 16 * tile_cells;  // full cache lines of each filter's responses
  alignas(64) std::int32_t sums[batch * filters];
  const Index cells = std::ssize(task.centers);
  for (Index first = 0; first < std::ssize(task.units); first += filters) {
    for (Index start = 0; start < cells; start += batch) {
      const Index count = std::min(batch, cells - start);
      for (Index i = 0; i < count; i += tile_cells) {
        Index centers[tile_cells];
        for (Index n = 0; n < tile_cells; ++n) centers[n] = task.centers[std::min(start + i + n, cells - 1)];
        filter_tile(task, centers, task.weights + 2 * first, sums + i * filters);
      }
      for (Index f = first; f < std::min(first + filters, std::ssize(task.units)); ++f) {
        const float unit = task.units[f] * task.feature_unit;
        float* out = task.out + f * task.plane + start;
        for (Index i = 0; i < count; ++i) out[i] = unit * static_cast<float>(sums[i * filters + f - first]);
      }
    }
  }
}

void round_to_integers(const float* values, Index count, float scale, std::int16_t* out) {
  for (Index i = 0; i < count; ++i)
    out[i] = static_cast<std::int16_t>(values[i] * scale + std::copysign(0.5F, values[i]));
}

// Returns the maximum and the sum of the absolute values.
std::pair<float, float> get_magnitudes(std::span<const float> values) {
  const hn::ScalableTag<float> d;
  auto largest = hn::Zero(d);
  auto total = hn::Zero(d);
  for (Index i = 0; i < std::ssize(values); i += sum_lanes) {
    alignas(64) float last[sum_lanes] = {};
    const bool is_full = i + sum_lanes <= std::ssize(values);
    if (!is_full) std::copy(values.begin() + i, values.end(), last);
    const auto size = hn::Abs(hn::LoadU(d, is_full ? &values[i] : last));
    largest = hn::Max(largest, size);
    total = hn::Add(total, size);
  }
  return {hn::GetLane(hn::MaxOfLanes(d, largest)), hn::GetLane(hn::SumOfLanes(d, total))};
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {
HWY_EXPORT(run_filter_task);
HWY_EXPORT(round_to_integers);
HWY_EXPORT(get_magnitudes);

pose::FilterBank::FilterBank(Window window, std::span<const float> filters)
    : window_(std::move(window)), units_(filters.size() / window_.size()) {
  const Index size = window_.size();
  require(count() * size == std::ssize(filters), "{} weights are not a multiple of the filter size {}",
          filters.size(), size);
  weights_ = Buffer<std::int16_t>((count() + panel - 1) / panel * panel * size, 0);
  for (Index f = 0; f < count(); ++f) set(f, filters.subspan(f * size, size));
}

void pose::FilterBank::set(Index filter, std::span<const float> weights) {
  const Index size = window_.size();
  require(filter >= 0 && filter < count() && std::ssize(weights) == size,
          "filter = {} with {} weights; expected an index below {} and {} weights", filter, weights.size(),
          count(), size);
  const auto [largest, total] = HWY_DYNAMIC_DISPATCH(get_magnitudes)(weights);
  require(std::isfinite(total), "a filter's weights must be finite");
  // The step keeps each weight within 16 bits and each sum within 32 bits, with a margin for rounding.
  units_[filter] = std::max({largest / 32000, total * (feature_steps / 1e9F), 1e-30F});
  std::vector<std::int16_t> rounded(size);
  HWY_DYNAMIC_DISPATCH(round_to_integers)(weights.data(), size, 1 / units_[filter], rounded.data());
  std::int16_t* out = &weights_[filter / panel * panel * size + filter % panel * 2];
  for (Index i = 0; i < size; i += 2) std::copy_n(&rounded[i], 2, out + i * panel);
}

Buffer<float> pose::FilterBank::apply(const FeatureMap& map) const {
  require(window_.octaves() * channel::per_octave <= map.channels,
          "the feature map has {} channels; the filters require {} octaves", map.channels, window_.octaves());
  Index margin = 0;
  for (const auto [rows, columns, octave] : window_.grids)
    margin = std::max<Index>(margin, std::max(rows, columns) / 2 << octave);
  const Index pitch = (map.width + margin) * map.channels;
  const Index origin = margin * (pitch + map.channels);
  std::vector<Index> centers;
  for (Index y = 0; y < map.height; ++y) {
    for (Index x = 0; x < map.width; ++x) centers.push_back(origin + y * pitch + x * map.channels);
  }
  const Index cells = std::ssize(centers);
  Buffer<float> responses(count() * cells);
  std::vector<Index> taps;
  for (const auto [rows, columns, octave] : window_.grids) {
    for (Index y = -rows / 2; y <= rows / 2; ++y) {
      for (Index x = -columns / 2; x <= columns / 2; ++x) {
        const Index cell = ((y * pitch + x * map.channels) << octave) + Index{octave} * channel::per_octave;
        for (Index c = 0; c < channel::per_octave; c += 2) taps.push_back(cell + c);
      }
    }
  }
  const float unit = std::max(HWY_DYNAMIC_DISPATCH(get_magnitudes)(map.values).first, 1e-9F) / feature_steps;
  Buffer<std::int16_t> features(2 * origin + map.height * pitch, 0);
  for (Index y = 0; y < map.height; ++y)
    HWY_DYNAMIC_DISPATCH(round_to_integers)(map.at({y, 0}), map.width * map.channels, 1 / unit,
                                            &features[origin + y * pitch]);

  constexpr Index cells_per_task = 1200;
  parallel_for(cells, cells_per_task, [&](Index begin, Index end) {
    for (Index first = 0; first < count(); first += panel) {
      HWY_DYNAMIC_DISPATCH(run_filter_task)(
          {features.data(), std::span(centers).subspan(begin, end - begin), taps,
           &weights_[first * window_.size()], panel,
           std::span(units_).subspan(first, std::min(panel, count() - first)), unit,
           &responses[first * cells + begin], cells});
    }
  });
  return responses;
}

}  // namespace factorloom
#endif
