#include "factorloom/flow/grid_network.hpp"

#include <algorithm>
#include <bit>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "grid_network.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Step = typename GridNetwork<T>::Step;

// Returns the flow that over-relaxes an excess difference, clamped to the capacities of the edges at node v.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> compute_relaxation_flow(D d, hn::Vec<D> difference, int damping, const Step<T>& step,
                                              Index v) {
  if constexpr (std::is_integral_v<T>) {
    difference = hn::Sub(difference, hn::ShiftRightSame(difference, damping));
  } else {
    difference = hn::Mul(difference, hn::Set(d, 1 - 1.0 / (1 << damping)));
  }
  const auto min_flow = hn::Neg(hn::LoadU(d, step.backward + v));
  return hn::Min(hn::Max(difference, min_flow), hn::LoadU(d, step.forward + v));
}

template <class D, class T = hn::TFromD<D>>
HWY_INLINE void use_capacity(D d, hn::Vec<D> flow, const Step<T>& step, Index v) {
  const auto forward = hn::LoadU(d, step.forward + v);
  const auto backward = hn::LoadU(d, step.backward + v);
  hn::StoreU(hn::Sub(forward, flow), d, step.forward + v);
  hn::StoreU(hn::Add(backward, flow), d, step.backward + v);
}

// For steps at least as long as the vector, so that no two lanes share a node.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE void relax_distant(D d, T* excess, const Step<T> step, Index begin, Index end, int damping) {
  for (Index v = begin; v < end; v += hn::Lanes(d)) {
    const auto tail_excess = hn::LoadU(d, excess + v);
    const auto head_excess = hn::LoadU(d, excess + v + step.distance);
    const auto flow = compute_relaxation_flow(d, hn::Sub(tail_excess, head_excess), damping, step, v);
    use_capacity(d, flow, step, v);
    hn::StoreU(hn::Sub(tail_excess, flow), d, excess + v);
    hn::StoreU(hn::Add(head_excess, flow), d, excess + v + step.distance);
  }
}

template <class T>
void relax_step(T* excess, const Step<T> step, Index begin, Index end, int damping) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  if (step.distance >= lanes) return relax_distant(d, excess, step, begin, end, damping);
#if HWY_TARGET != HWY_SCALAR
  if (step.distance == 1) {
    // Pairs of lanes are the ends of the even edges, and then of the odd ones.
    for (Index parity = 0; parity < 2; ++parity) {
      for (Index v = begin + parity; v < end; v += lanes) {
        const auto tail_excess = hn::LoadU(d, excess + v);
        const auto flow = hn::OddEven(
            hn::Zero(d),
            compute_relaxation_flow(d, hn::Sub(tail_excess, hn::Reverse2(d, tail_excess)), damping, step, v));
        use_capacity(d, flow, step, v);
        hn::StoreU(hn::Add(tail_excess, hn::Sub(hn::Reverse2(d, flow), flow)), d, excess + v);
      }
    }
    return;
  }
#endif
  relax_distant(hn::CappedTag<T, 1>(), excess, step, begin, end, damping);
}

template <class T>
void list_frontier(const T* excess, std::span<const Step<T>> steps, Index count,
                   std::vector<std::int32_t>& out) {
  const hn::ScalableTag<T> d;
  const auto zero = hn::Zero(d);
  for (Index v = 0; v < count; v += hn::Lanes(d)) {
    const auto is_root = hn::Lt(hn::LoadU(d, excess + v), zero);
    if (hn::AllFalse(d, is_root)) continue;
    auto inward = zero;
    for (const Step<T>& step : steps) {
      const Index before = v - step.distance;
      const auto root_after = hn::Lt(hn::LoadU(d, excess + v + step.distance), zero);
      const auto root_before = hn::Lt(hn::LoadU(d, excess + before), zero);
      inward = hn::Max(inward, hn::IfThenZeroElse(root_after, hn::LoadU(d, step.backward + v)));
      inward = hn::Max(inward, hn::IfThenZeroElse(root_before, hn::LoadU(d, step.forward + before)));
    }
    const auto reached = hn::And(is_root, hn::Gt(inward, zero));
    if (hn::AllFalse(d, reached)) continue;
    T marks[GridNetwork<T>::padding];
    hn::StoreU(hn::IfThenElseZero(reached, inward), d, marks);
    std::uint64_t bits = 0;
    for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane) bits |= std::uint64_t{marks[lane] > 0} << lane;
    for (; bits != 0; bits &= bits - 1) out.push_back(static_cast<std::int32_t>(v + std::countr_zero(bits)));
  }
}

constexpr auto& relax_integers = relax_step<std::int32_t>;
constexpr auto& relax_reals = relax_step<double>;
constexpr auto& list_integer_frontier = list_frontier<std::int32_t>;
constexpr auto& list_real_frontier = list_frontier<double>;

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {
namespace {

HWY_EXPORT(relax_integers);
HWY_EXPORT(relax_reals);
HWY_EXPORT(list_integer_frontier);
HWY_EXPORT(list_real_frontier);

constexpr Index padding = GridNetwork<double>::padding;

Index pad_count(Index count) { return (count + padding - 1) / padding * padding; }

Index compute_margin(std::span<const Index> distances) {
  return pad_count(1 + (distances.empty() ? 0 : std::ranges::max(distances)));
}

// A row has capacity for the edges that end at the first nodes. The odd multiple of the padding avoids cache
// set conflicts between the rows of a grid whose extents are powers of two.
Index compute_row_size(Index node_count, Index distance) {
  return pad_count(distance) + pad_count(node_count) + 3 * padding;
}

Index compute_storage_size(Index node_count, std::span<const Index> distances) {
  Index size = pad_count(node_count) + 2 * compute_margin(distances);
  for (const Index distance : distances) size += 2 * compute_row_size(node_count, distance);
  return size;
}

}  // namespace

template <class Amount>
GridNetwork<Amount>::GridNetwork(Index node_count, std::span<const Index> distances)
    : node_count_(node_count), margin_(compute_margin(distances)) {
  require(std::ssize(distances) <= max_steps &&
              pad_count(node_count) + margin_ <= std::numeric_limits<Node>::max(),
          "a grid of {} sites and {} steps is too large for a flow network", node_count, distances.size());
  storage_ = Buffer<Amount>(compute_storage_size(node_count, distances));
  parallel_for(storage_.size(), Index{1} << 20, [&](Index begin, Index end) {
    std::fill(storage_.data() + begin, storage_.data() + end, Amount{0});
  });
  excess_ = storage_.data() + margin_;
  Amount* row = excess_ + pad_count(node_count) + margin_;
  for (const Index distance : distances) {
    require(distance > 0, "distance = {}; expected a positive step of a flow network", distance);
    const Index size = compute_row_size(node_count, distance);
    steps_.push_back(
        {static_cast<Node>(distance), row + pad_count(distance), row + size + pad_count(distance)});
    row += 2 * size;
  }
}

template <class Amount>
double GridNetwork<Amount>::estimate_memory_bytes(Index node_count, std::span<const Index> distances) {
  return static_cast<double>(compute_storage_size(node_count, distances)) * sizeof(Amount) +
         16.0 * node_count;
}

// The nodes are split into slabs, so that an edge ends in the slab where it starts or in the next. Each sweep
// runs one slab behind the previous one, while that is in cache. Threads process bands of slabs that shrink
// with every sweep, and then the growing gaps between the bands.
template <class Amount>
void GridNetwork<Amount>::relax(Index sweeps, int damping) {
  const auto relax_step = [&](const Step& step, Index begin, Index end) {
    if constexpr (std::is_integral_v<Amount>) {
      HWY_DYNAMIC_DISPATCH(relax_integers)(excess_, step, begin, end, damping);
    } else {
      HWY_DYNAMIC_DISPATCH(relax_reals)(excess_, step, begin, end, damping);
    }
  };
  const Index slab = std::max<Index>(margin_, 512);
  const Index slab_count = (node_count_ + slab - 1) / slab;
  // Sweep t covers the slabs in [first + t * inward, last - t * inward); the ends of the grid are fixed.
  const auto sweep_range = [&](Index first, Index last, Index inward) {
    for (Index lead = first; lead < last + 2 * sweeps; ++lead) {
      for (Index t = 0; t < sweeps; ++t) {
        const Index i = lead - t;
        if (i < (first == 0 ? 0 : first + t * inward) || i >= (last == slab_count ? last : last - t * inward))
          continue;
        const Index end = std::min((i + 1) * slab, pad_count(node_count_));
        for (const Step& step : steps_) relax_step(step, i * slab, end);
      }
    }
  };
  const Index bands = std::bit_floor<std::size_t>(
      std::max<Index>(1, slab_count / std::max<Index>(3 * sweeps, 128 * 1024 / slab)));
  const auto get_band_start = [&](Index band) { return slab_count * band / bands; };
  parallel_tasks(bands, [&](Index band) {
    sweep_range(get_band_start(band), get_band_start(band + 1) - (band + 1 < bands ? 1 : 0), 1);
  });
  parallel_tasks(bands - 1, [&](Index band) {
    sweep_range(get_band_start(band + 1) - 1, get_band_start(band + 1), -1);
  });
}

template <class Amount>
void GridNetwork<Amount>::find_frontier(std::vector<Node>& frontier) const {
  if constexpr (std::is_integral_v<Amount>) {
    HWY_DYNAMIC_DISPATCH(list_integer_frontier)(excess_, steps_, node_count_, frontier);
  } else {
    HWY_DYNAMIC_DISPATCH(list_real_frontier)(excess_, steps_, node_count_, frontier);
  }
}

template class GridNetwork<std::int32_t>;
template class GridNetwork<double>;

}  // namespace factorloom
#endif
