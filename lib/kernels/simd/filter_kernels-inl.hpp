#include "filter_kernels.hpp"

#include "factorloom/runtime/buffer.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

template <class T>
void compute_gaussians(std::span<const double> point, const double* others, Index pitch, T* out,
                       Index count) {
  const RowTag<double> d;
  for (Index i = 0; i < count; i += hn::MaxLanes(d)) {
    auto square = hn::Zero(d);
    for (Index k = 0; k < std::ssize(point); ++k) {
      const auto difference = hn::Sub(hn::LoadU(d, others + k * pitch + i), hn::Set(d, point[k]));
      square = hn::MulAdd(difference, difference, square);
    }
    if constexpr (std::is_same_v<T, double>) {
      hn::StoreU(hn::Mul(square, hn::Set(d, 0.5)), d, out + i);
    } else {
      const hn::Rebind<float, RowTag<double>> half;
      hn::StoreU(hn::DemoteTo(half, hn::Mul(square, hn::Set(d, 0.5))), half, out + i);
    }
  }
  compute_odds<T>(out, 0, out, count, out);
}

// Calls `body(d, stride, for_each_part)`, where `for_each_part(visit)` calls `visit(tag, first channel)` for
// vectors that cover a row. The last may be half as wide as `d`, which makes its stores cheaper.
template <class T, class Body>
HWY_INLINE void with_row_parts(Index channels, const Body& body) {
  const RowTag<T> full;
  constexpr Index lanes = hn::MaxLanes(full);
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<T, 4> narrow;
  if (channels <= static_cast<Index>(hn::MaxLanes(narrow))) {
    return body(narrow, Constant<4>(), [=](const auto& visit) FACTORLOOM_VECTOR_LAMBDA { visit(narrow, 0); });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (channels > lanes && channels <= lanes + lanes / 2) {
      return body(full, Constant<(lanes + lanes / 2 + 15) / 16 * 16>(),
                  [=](const auto& visit) FACTORLOOM_VECTOR_LAMBDA {
                    visit(full, 0);
                    visit(hn::Half<RowTag<T>>(), lanes);
                  });
    }
  }
#endif
  body(full, padded_stride<T>(channels), [=](const auto& visit) FACTORLOOM_VECTOR_LAMBDA {
    for (Index first = 0; first < channels; first += lanes) visit(full, first);
  });
}

template <class D, class V>
HWY_INLINE hn::Vec<D> narrow_to(D d, V vector) {
  if constexpr (std::is_same_v<hn::Vec<D>, V>) {
    return vector;
  } else {
    return hn::LowerHalf(d, vector);
  }
}

// Calls `visit(Constant<n>, first corner)` on groups of corners small enough for registers.
template <class Visit>
HWY_INLINE void for_each_corner_group(Index count, const Visit& visit) {
  Index first = 0;
  if constexpr (HWY_TARGET != HWY_SCALAR) {
    for (; first + 6 <= count; first += 6) visit(Constant<6>(), first);
    if (first + 4 <= count) visit(Constant<4>(), std::exchange(first, first + 4));
  }
  for (; first < count; ++first) visit(Constant<1>(), first);
}

template <class T>
void splat(const SimplexRun& simplices, const T* in, T* vertices) {
  const SimplexRun run = simplices;
  with_row_parts<T>(run.channels, [&](auto d, auto stride, auto for_each_part) FACTORLOOM_VECTOR_LAMBDA {
    for_each_corner_group(run.corner_count, [&](auto group, Index first_corner) FACTORLOOM_VECTOR_LAMBDA {
      const Corner* corners = run.corners + first_corner;
      for (Index point = 0; point < run.points; ++point, corners += run.corner_count) {
        __builtin_prefetch(run.prefetch_corners + point * run.corner_count, 0, 2);
        T* rows[group];
        decltype(hn::Zero(d)) weights[group];
        for (Index k = 0; k < group; ++k) {
          rows[k] = vertices + corners[k].vertex * stride;
          weights[k] = hn::Set(d, corners[k].weight);
        }
        for_each_part([&](auto part, Index first) FACTORLOOM_VECTOR_LAMBDA {
          const auto values = hn::LoadU(part, in + point * run.channels + first);
          decltype(hn::Zero(part)) sums[decltype(group)::value];
          for (Index k = 0; k < group; ++k)
            sums[k] = hn::MulAdd(narrow_to(part, weights[k]), values, hn::Load(part, rows[k] + first));
          for (Index k = 0; k < group; ++k) hn::Store(sums[k], part, rows[k] + first);
        });
      }
    });
  });
}

template <class T>
Index slice(const SimplexRun& simplices, const T* vertices, const std::int32_t* vertex_of_copy, T* values,
            T* scratch, const T* prefetch_address) {
  const SimplexRun run = simplices;
  Index swap_count = 0;
  with_row_parts<T>(run.channels, [&](auto d, auto stride, auto for_each_part) FACTORLOOM_VECTOR_LAMBDA {
    for_each_corner_group(run.corner_count, [&](auto group, Index first_corner) FACTORLOOM_VECTOR_LAMBDA {
      const Corner* corners = run.corners + first_corner;
      for (Index offset = 0; offset < run.points * run.channels;
           offset += run.channels, corners += run.corner_count) {
        const T* rows[group];
        decltype(hn::Zero(d)) weights[group];
        for (Index k = 0; k < group; ++k) {
          rows[k] = vertices + vertex_of_copy[corners[k].vertex] * stride;
          weights[k] = hn::Set(d, corners[k].weight);
        }
        for_each_part([&](auto part, Index first) FACTORLOOM_VECTOR_LAMBDA {
          __builtin_prefetch(prefetch_address + offset + first, 0, 2);
          auto sum = hn::LoadU(part, values + offset + first);
          for (Index k = 0; k < group; ++k)
            sum = hn::MulAdd(narrow_to(part, weights[k]), hn::Load(part, rows[k] + first), sum);
          hn::StoreU(sum, part, scratch + offset + first);
        });
      }
      std::swap(values, scratch);
      ++swap_count;
    });
  });
  return swap_count;
}

template <class T>
void merge_copies(const T* in, const std::int32_t* copies, const std::int32_t* ends, Index count,
                  Index channels, T scale, T* out) {
  with_row_parts<T>(channels, [=](auto, auto stride, auto for_each_part) FACTORLOOM_VECTOR_LAMBDA {
    for (Index vertex = 0; vertex < count; ++vertex) {
      for_each_part([&](auto part, Index first) FACTORLOOM_VECTOR_LAMBDA {
        auto sum = hn::Zero(part);
        for (Index c = ends[vertex - 1]; c < ends[vertex]; ++c)
          sum = hn::Add(sum, hn::Load(part, in + copies[c] * stride + first));
        hn::Store(hn::Mul(sum, hn::Set(part, scale)), part, out + vertex * stride + first);
      });
    }
  });
}

template <class T>
constexpr T neighbor_weights[2] = {0, 0.5};

// `carry` holds the contribution of the previous vertex on the line, which is overwritten in place.
template <class T>
void blur_lines(std::span<const std::uint32_t> entries, T* vertices, Index channels) {
  Buffer<T> memory(padded_stride<T>(channels), 0);
  T* const carry = memory.data();
  with_row_parts<T>(channels, [=](auto d, auto stride, auto for_each_part) FACTORLOOM_VECTOR_LAMBDA {
    for (std::size_t e = 1; e < entries.size(); ++e) {
      T* const row = vertices + (entries[e - 1] >> 1) * stride;
      const T* const next = vertices + (entries[e - 1 + (entries[e] & 1)] >> 1) * stride;
      const auto neighbor_weight = hn::Set(d, neighbor_weights<T>[entries[e] & 1]);
      for_each_part([&](auto part, Index first) FACTORLOOM_VECTOR_LAMBDA {
        const auto weight = narrow_to(part, neighbor_weight);
        const auto current = hn::Load(part, row + first);
        const auto sum =
            hn::MulAdd(weight, hn::Load(part, next + first), hn::Add(current, hn::Load(part, carry + first)));
        hn::Store(sum, part, row + first);
        hn::Store(hn::Mul(weight, current), part, carry + first);
      });
    }
  });
}

template <class T>
void gather_neighbors(std::span<const Neighbor> neighbors, const std::int32_t* group, const T* in,
                      Index channels, T* out) {
  with_row_parts<T>(channels, [=](auto, auto stride, auto for_each_part) FACTORLOOM_VECTOR_LAMBDA {
    for_each_part([&](auto part, Index first) FACTORLOOM_VECTOR_LAMBDA {
      // Two sets of sums hide the latency of the additions.
      decltype(hn::Zero(part)) even[Neighbor::group_size], odd[Neighbor::group_size];
      for (Index k = 0; k < Neighbor::group_size; ++k) even[k] = odd[k] = hn::Zero(part);
      const auto add = [&](const Neighbor& next, auto& sums) FACTORLOOM_VECTOR_LAMBDA {
        const auto values = hn::Load(part, in + next.vertex * stride + first);
        for (Index k = 0; k < Neighbor::group_size; ++k)
          sums[k] = hn::MulAdd(hn::Set(part, next.weights[k]), values, sums[k]);
      };
      for (std::size_t n = 1; n < neighbors.size(); n += 2) {
        add(neighbors[n - 1], even);
        add(neighbors[n], odd);
      }
      if (neighbors.size() % 2 == 1) add(neighbors.back(), even);
      for (Index k = 0; k < Neighbor::group_size; ++k)
        hn::Store(hn::Add(even[k], odd[k]), part, out + group[k] * stride + first);
    });
  });
}

template <class T>
constexpr FilterKernels<T> filter_kernels = {compute_gaussians<T>, splat<T>,      slice<T>,
                                             merge_copies<T>,      blur_lines<T>, gather_neighbors<T>};

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
