#include "sweep.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sweep.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace factorloom::search::bnb::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Projection = RegionGraph::Projection;
// Rows have at least this many entries. Wider vectors would leave most of a typical row to the scalar tail.
using VectorTag = hn::CappedTag<double, 4>;
constexpr auto lanes = static_cast<int>(hn::MaxLanes(VectorTag()));

// The last vector of a row overlaps the one before it, which does not change a minimum.
HWY_NOINLINE void compute_minima_simd(const Projection& projection, const double* table, Index count,
                                      double* minimum) {
  const VectorTag d;
  const Index inner = projection.inner;
  const Index block = count * inner;
  const double* const end = table + projection.outer * block;
  if (projection.kind == Projection::Kind::columns) {
    for (Index l = 0; l < count; l += lanes) {
      const Index at = std::min(l, count - lanes);
      auto low = hn::Set(d, infinity);
      for (const double* row = table; row < end; row += count) low = hn::Min(low, hn::LoadU(d, row + at));
      hn::StoreU(low, d, minimum + at);
    }
    return;
  }
  for (Index l = 0; l < count; ++l) {
    auto low = hn::Set(d, infinity);
    for (const double* start = table; start < end; start += block) {
      const double* row = start + l * inner;
      for (Index i = 0; i < inner; i += lanes)
        low = hn::Min(low, hn::LoadU(d, row + std::min(i, inner - lanes)));
    }
    minimum[l] = hn::GetLane(hn::MinOfLanes(d, low));
  }
}

// The overlapping last vector is read before any other is written, so its entries are added to only once.
HWY_NOINLINE void add_to_entries_simd(const Projection& projection, double* table, Index count,
                                      const double* amounts) {
  const VectorTag d;
  const Index inner = projection.inner;
  for (Index o = 0; o < projection.outer && projection.kind == Projection::Kind::columns;
       ++o, table += count) {
    const Index last = count - lanes;
    const auto tail = hn::Add(hn::LoadU(d, table + last), hn::LoadU(d, amounts + last));
    for (Index l = 0; l < last; l += lanes)
      hn::StoreU(hn::Add(hn::LoadU(d, table + l), hn::LoadU(d, amounts + l)), d, table + l);
    hn::StoreU(tail, d, table + last);
  }
  for (Index o = 0; o < projection.outer && projection.kind == Projection::Kind::rows; ++o) {
    for (Index l = 0; l < count; ++l, table += inner) {
      const Index last = inner - lanes;
      const auto amount = hn::Set(d, amounts[l]);
      const auto tail = hn::Add(hn::LoadU(d, table + last), amount);
      for (Index i = 0; i < last; i += lanes)
        hn::StoreU(hn::Add(hn::LoadU(d, table + i), amount), d, table + i);
      hn::StoreU(tail, d, table + last);
    }
  }
}

// `Count` is the label count if that is known when compiling, and otherwise 0.
template <int Count>
HWY_INLINE void compute_minima(const Projection& projection, const double* table, int count,
                               double* HWY_RESTRICT minimum) {
  if (projection.kind != Projection::Kind::listed)
    return compute_minima_simd(projection, table, count, minimum);
  const int* label_offsets = projection.label_offsets.data();
  if constexpr (Count > 0) {
    double low[Count];
    for (double& value : low) value = infinity;
    for (const int offset : projection.rest) {
      for (int l = 0; l < Count; ++l) low[l] = std::min(table[label_offsets[l] + offset], low[l]);
    }
    for (int l = 0; l < Count; ++l) minimum[l] = low[l];
  } else {
    for (int l = 0; l < count; ++l) {
      double low = infinity;
      for (const int offset : projection.rest) low = std::min(table[label_offsets[l] + offset], low);
      minimum[l] = low;
    }
  }
}

template <int Count>
HWY_INLINE void add_to_entries_inline(const Projection& projection, double* HWY_RESTRICT table, int count,
                                      const double* HWY_RESTRICT amounts) {
  if (projection.kind != Projection::Kind::listed)
    return add_to_entries_simd(projection, table, count, amounts);
  const int* label_offsets = projection.label_offsets.data();
  for (const int offset : projection.rest) {
    for (int l = 0; l < (Count > 0 ? Count : count); ++l) table[label_offsets[l] + offset] += amounts[l];
  }
}

class Sweep {
 public:
  Sweep(Schedule& schedule, bool forwards, double gap, double* costs)
      : schedule_(schedule), forwards_(forwards), gap_(gap), costs_(costs) {}

  // Collects messages from the factors with visited nodes, and distributes the belief to the factors with
  // unvisited nodes. Returns false if the bound reaches the cutoff.
  template <int Count>
  HWY_INLINE bool visit(const Schedule::Step& step) {
    const int count = Count > 0 ? Count : step.count;
    const std::span edges(schedule_.edges.data() + step.first_edge, schedule_.edges.data() + step.end_edge);
    double* HWY_RESTRICT node_costs = costs_ + step.first;
    double fixed_size[3][Count > 0 ? Count : 1];
    double* HWY_RESTRICT belief = Count > 0 ? fixed_size[0] : schedule_.scratch.data();
    double* HWY_RESTRICT message = Count > 0 ? fixed_size[1] : belief + count;
    double* HWY_RESTRICT amounts = Count > 0 ? fixed_size[2] : message + count;
    double* const all_received = schedule_.scratch.data() + Index{3} * count;
    for (int l = 0; l < count; ++l) belief[l] = node_costs[l];
    const std::span incoming = forwards_ ? edges.first(step.backward_count) : edges.last(step.forward_count);
    for (double* received = all_received; const Schedule::Edge& edge : incoming) {
      compute_minima<Count>(*edge.projection, costs_ + edge.table, count, received);
      for (int l = 0; l < count; ++l) belief[l] += *received++;
    }
    double minimum = infinity;
    for (int l = 0; l < count; ++l) minimum = std::min(minimum, belief[l]);
    gain += minimum;
    if (gain >= gap_) return false;

    const int outgoing_count = forwards_ ? step.forward_count : step.backward_count;
    const double weight =
        1.0 / std::max({1, outgoing_count, step.end_edge - step.first_edge - outgoing_count});
    for (int l = 0; l < count; ++l) {
      belief[l] -= minimum;
      const bool is_pruned = belief[l] >= gap_ - gain;
      removed += is_pruned && node_costs[l] < infinity && step.variable >= 0;
      message[l] = is_pruned ? infinity : weight * belief[l];
      node_costs[l] = is_pruned ? infinity : belief[l] * (1 - weight * outgoing_count);
    }
    for (int l = 0; l < count && step.variable >= 0; ++l) schedule_.beliefs[step.first + l] = belief[l];
    for (const Schedule::Edge& edge :
         forwards_ ? edges.subspan(step.backward_count) : edges.first(edges.size() - step.forward_count))
      add_to_entries_inline<Count>(*edge.projection, costs_ + edge.table, count, message);
    const Schedule::Edge* first_outgoing =
        forwards_ ? edges.data() + edges.size() - outgoing_count : edges.data();
    for (const double* received = all_received; const Schedule::Edge& edge : incoming) {
      const double is_outgoing = &edge >= first_outgoing && &edge < first_outgoing + outgoing_count ? 1 : 0;
      for (int l = 0; l < count; ++l)
        amounts[l] = message[l] == infinity ? infinity : is_outgoing * message[l] - received[l];
      add_to_entries_inline<Count>(*edge.projection, costs_ + edge.table, count, amounts);
      received += count;
    }
    return true;
  }

  double gain = 0;
  Index removed = 0;

 private:
  Schedule& schedule_;
  bool forwards_;
  double gap_;
  double* costs_;
};

Index sweep_steps(Schedule& schedule, std::span<const Schedule::Step> steps, bool forwards, double cutoff,
                  Dual& dual) {
  Sweep sweep(schedule, forwards, cutoff - dual.bound, dual.costs.data());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Schedule::Step& step = steps[forwards ? i : steps.size() - 1 - i];
    if (step.count == 2   ? sweep.visit<2>(step)
        : step.count == 4 ? sweep.visit<4>(step)
                          : sweep.visit<0>(step))
      continue;
    sweep.gain = infinity;
    break;
  }
  dual.bound += sweep.gain;
  return sweep.removed;
}

void compute_minima_generic(const Projection& projection, const double* table, int count, double* minimum) {
  compute_minima<0>(projection, table, count, minimum);
}

void add_to_entries_generic(const Projection& projection, double* table, int count, const double* amounts) {
  add_to_entries_inline<0>(projection, table, count, amounts);
}

}  // namespace factorloom::search::bnb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom::search::bnb {

HWY_EXPORT(sweep_steps);
HWY_EXPORT(compute_minima_generic);
HWY_EXPORT(add_to_entries_generic);

Index sweep(Schedule& schedule, std::span<const Schedule::Step> steps, bool forwards, double cutoff,
            Dual& dual) {
  return HWY_DYNAMIC_DISPATCH(sweep_steps)(schedule, steps, forwards, cutoff, dual);
}

void compute_min_entries(const RegionGraph::Projection& projection, const double* table, int count,
                         double* minimum) {
  HWY_DYNAMIC_DISPATCH(compute_minima_generic)(projection, table, count, minimum);
}

void add_to_entries(const RegionGraph::Projection& projection, double* table, int count,
                    const double* amounts) {
  HWY_DYNAMIC_DISPATCH(add_to_entries_generic)(projection, table, count, amounts);
}

}  // namespace factorloom::search::bnb
#endif
