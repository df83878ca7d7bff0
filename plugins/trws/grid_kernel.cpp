#include "grid_kernel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "grid_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

using std::uint16_t;
using trws::cell_lanes;
using trws::Cells;
using trws::GridCost;
using trws::Packing;

// Returns the power of two that one step of a stored value represents, given the maximum value. Powers of two
// keep integer costs exact.
template <class S, class D>
HWY_INLINE hn::Vec<D> get_quantization_step(D d, hn::Vec<D> largest) {
  if constexpr (std::is_same_v<S, float>) return hn::Set(d, 1);
  const auto exponent = hn::And(hn::MulAdd(largest, hn::Set(d, 1.0001F), hn::Set(d, 1e-27F)), infinite(d));
  return hn::Mul(exponent, hn::Set(d, 0x1p-15F));
}

template <class D, class S>
HWY_INLINE hn::Vec<D> load_stored(D d, const S* from) {
  const auto stored = hn::LoadU(hn::Rebind<S, D>(), from);
  if constexpr (std::is_same_v<S, hn::TFromD<D>>) {
    return stored;
  } else if constexpr (std::is_same_v<S, float>) {
    return hn::PromoteTo(d, stored);
  } else if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::Rebind<std::int32_t, D>(), stored));
  } else {
    return hn::PromoteTo(d, hn::PromoteTo(hn::Rebind<std::int32_t, D>(), stored));
  }
}

template <class D, class S>
HWY_INLINE void store_narrow(D d, hn::Vec<D> value, hn::Vec<D> per_unit, S* to) {
  const hn::Rebind<float, D> floats;
  // Adding 2^23 leaves the nearest integer in the low bits of a float.
  if constexpr (std::is_same_v<S, uint16_t>) value = hn::MulAdd(value, per_unit, hn::Set(d, 0x1p23F));
  hn::Vec<decltype(floats)> narrow;
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    narrow = value;
  } else {
    narrow = hn::DemoteTo(floats, value);
  }
  if constexpr (std::is_same_v<S, float>) {
    hn::StoreU(narrow, floats, to);
  } else {
    const hn::Rebind<uint16_t, D> shorts;
    hn::StoreU(hn::TruncateTo(shorts, hn::BitCast(hn::Rebind<std::uint32_t, D>(), narrow)), shorts, to);
  }
}

// The linear distance transform is a running minimum up the labels and another down them. The first is
// fused into `gather` and the second into `send`, so a cell is read once. The quadratic one runs in between.
template <int Axes, class T, class U, class S>
class CellSweep {
  using D = hn::CappedTag<T, cell_lanes>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr Index lanes = hn::MaxLanes(d);
  static constexpr Index width = Axes * cell_lanes;

 public:
  CellSweep(const GridCost& cost, const Cells<T, U, S>& cells) : cost_(cost), cells_(cells) {}

  double run() {
    V total = hn::Zero(d);
    for (Index i = 0; i < cells_.count; ++i) {
      cell_ = cells_.forward ? i : cells_.count - 1 - i;
      header_ = cells_.headers + cell_ * cost_.header_size();
      const T* prefetch_address = header_ + cells_.lookahead * cost_.header_size();
      for (Index at = 0; at <= 2 * width; at += cell_lanes) __builtin_prefetch(prefetch_address + at);
      weights_out_ = header_ + (cells_.forward ? 0 : width);
      weights_in_ = header_ + (cells_.forward ? width : 0);
      for (Index lane = 0; lane < cell_lanes; lane += lanes) {
        gather(lane);
        if (cells_.decoded != nullptr) decode(lane);
      }
      if (cost_.norm == Norm::quadratic) transform();
      for (Index lane = 0; lane < cell_lanes; lane += lanes) total = hn::Add(total, send(lane));
    }
    return hn::GetLane(hn::SumOfLanes(d, total));
  }

 private:
  V weight(const T* weights, int axis, Index lane) const {
    return hn::Load(d, weights + axis * cell_lanes + lane);
  }
  V cap(V weight) const { return hn::Mul(weight, hn::Set(d, static_cast<T>(cost_.truncation))); }
  V slope(V weight) const { return cost_.norm == Norm::linear ? weight : infinite(d); }
  T* get_pending(int axis, Index lane) const {
    return cells_.pending[axis].first + cell_ * cells_.pending[axis].cell_pitch + lane;
  }
  T* ahead_rows() const { return cells_.scratch + cost_.messages_size(); }

  // Computes the fraction of the belief for each axis minus the message from ahead, and overwrites that
  // message with the one from behind.
  HWY_INLINE void gather(Index lane) {
    V unit[Axes], per_unit[Axes], step[Axes], running[Axes], minimum[Axes];
    const T* received[Axes];
    Index pitch[Axes];
    for (int a = 0; a < Axes; ++a) {
      const V out = weight(weights_out_, a, lane);
      unit[a] = get_quantization_step<S>(d, cap(out));
      per_unit[a] = hn::Div(hn::Set(d, 1), get_quantization_step<S>(d, cap(weight(weights_in_, a, lane))));
      step[a] = slope(out);
      running[a] = minimum[a] = infinite(d);
      received[a] = get_pending(a, lane);
      pitch[a] = cells_.pending[a].label_pitch;
    }
    const V unary_unit = hn::Load(d, header_ + 2 * width + lane);
    const V gamma = hn::Set(d, T{1} / Axes);
    const U* unaries = cells_.unaries + cell_ * cost_.unaries_size() + lane;
    S* messages = cells_.messages + cell_ * cost_.messages_size() + lane;
    const S* prefetch_address = messages + cells_.lookahead * cost_.messages_size();
    T* weighted_beliefs = cells_.scratch + lane;
    T* for_decoding = cells_.decoded != nullptr ? ahead_rows() + lane : nullptr;

    for (Index k = 0, labels = cost_.labels; k < labels; ++k) {
      for (Index at = 0; at < width; at += 64 / sizeof(S))
        __builtin_prefetch(prefetch_address + k * width + at);
      V ahead[Axes], behind[Axes];
      V belief = hn::Mul(load_stored(d, unaries + k * cell_lanes), unary_unit);
      for (int a = 0; a < Axes; ++a) {
        ahead[a] = load_stored(d, messages + k * width + a * cell_lanes);
        behind[a] = hn::LoadU(d, received[a] + k * pitch[a]);
        belief = hn::MulAdd(ahead[a], unit[a], belief);
      }
      if (for_decoding != nullptr) hn::Store(belief, d, for_decoding + k * cell_lanes);
      for (int a = 0; a < Axes; ++a) belief = hn::Add(belief, behind[a]);
      belief = hn::Mul(belief, gamma);
      for (int a = 0; a < Axes; ++a) {
        store_narrow(d, behind[a], per_unit[a], messages + k * width + a * cell_lanes);
        const V weighted_belief = hn::NegMulAdd(ahead[a], unit[a], belief);
        minimum[a] = hn::Min(minimum[a], weighted_belief);
        running[a] = hn::Min(hn::Add(running[a], step[a]), weighted_belief);
        hn::Store(running[a], d, weighted_beliefs + k * width + a * cell_lanes);
      }
    }
    for (int a = 0; a < Axes; ++a) hn::Store(minimum[a], d, minimum_ + a * cell_lanes + lane);
  }

  // Decodes the best label given the labels behind and the messages from ahead.
  HWY_INLINE void decode(Index lane) {
    V in[Axes], difference[Axes];
    const auto label_row = [&](int a) {
      return get_pending(a, lane) + cost_.labels * cells_.pending[a].label_pitch;
    };
    for (int a = 0; a < Axes; ++a) {
      in[a] = weight(weights_in_, a, lane);
      difference[a] = hn::LoadU(d, label_row(a));
    }
    const V truncation = hn::Set(d, static_cast<T>(cost_.truncation));
    const bool linear = cost_.norm == Norm::linear;
    const T* rows = ahead_rows() + lane;
    V minimum = infinite(d);
    V best = hn::Zero(d);
    V label = hn::Zero(d);
    for (Index k = 0, labels = cost_.labels; k < labels; ++k) {
      V energy = hn::Load(d, rows + k * cell_lanes);
      for (int a = 0; a < Axes; ++a) {
        const V gap = hn::Sub(difference[a], label);
        energy = hn::MulAdd(in[a], hn::Min(linear ? hn::Abs(gap) : hn::Mul(gap, gap), truncation), energy);
      }
      best = hn::IfThenElse(hn::Lt(energy, minimum), label, best);
      minimum = hn::Min(minimum, energy);
      label = hn::Add(label, hn::Set(d, 1));
    }
    for (int a = 0; a < Axes; ++a) hn::StoreU(best, d, label_row(a));
    hn::Store(best, d, cells_.decoded + cell_ * cell_lanes + lane);
  }

  void transform() {
    double weights[width];
    std::copy_n(weights_out_, width, weights);
    const AxisCost cost{.norm = cost_.norm, .truncation = cost_.truncation};
    const Axis axis{
        .inputs = cost_.labels, .outputs = cost_.labels, .inner = width, .inner_weights = weights};
    if constexpr (std::is_same_v<T, float>) {
      transform_axis(cost, axis, cells_.scratch, cells_.scratch);
    } else {
      transform_axis(Semiring::min, cost, axis, cells_.scratch, cells_.scratch);
    }
  }

  // Returns the sum of the minima that were subtracted from the messages.
  HWY_INLINE V send(Index lane) {
    V step[Axes], maximum[Axes], running[Axes], minimum[Axes];
    T* sent[Axes];
    Index pitch[Axes];
    V total = hn::Zero(d);
    for (int a = 0; a < Axes; ++a) {
      step[a] = slope(weight(weights_out_, a, lane));
      maximum[a] = cap(weight(weights_out_, a, lane));
      running[a] = infinite(d);
      minimum[a] = hn::Load(d, minimum_ + a * cell_lanes + lane);
      total = hn::Add(total, minimum[a]);
      sent[a] = get_pending(a, lane);
      pitch[a] = cells_.pending[a].label_pitch;
    }
    const T* weighted_beliefs = cells_.scratch + lane;
    const U* prefetch_address = cells_.unaries + (cell_ + cells_.lookahead) * cost_.unaries_size();
    for (Index k = cost_.labels - 1; k >= 0; --k) {
      __builtin_prefetch(prefetch_address + k * cell_lanes);
      for (int a = 0; a < Axes; ++a) {
        running[a] =
            hn::Min(hn::Add(running[a], step[a]), hn::Load(d, weighted_beliefs + k * width + a * cell_lanes));
        hn::StoreU(hn::Min(hn::Sub(running[a], minimum[a]), maximum[a]), d, sent[a] + k * pitch[a]);
      }
    }
    return total;
  }

  alignas(64) T minimum_[width];
  const GridCost cost_;
  const Cells<T, U, S> cells_;
  Index cell_ = 0;
  const T* header_ = nullptr;
  const T* weights_out_ = nullptr;
  const T* weights_in_ = nullptr;
};

template <class T, class U, class S>
double sweep(const GridCost& cost, const Cells<T, U, S>& cells) {
  return cost.axes == 2 ? CellSweep<2, T, U, S>(cost, cells).run() : CellSweep<3, T, U, S>(cost, cells).run();
}

// A label whose unary exceeds the minimum by more than the maximum cost of the site's edges is in no optimum,
// so unaries are clipped at twice that. This removes infinities and improves the quantization.
template <class S>
void pack(const GridCost& cost, const Packing<S>& cell, trws::PackedTotals& totals) {
  const auto [header, unaries, packed_header, packed, best_labels] = cell;
  const hn::CappedTag<double, cell_lanes> d;
  const auto one = hn::Set(d, 1);
  for (Index lane = 0; lane < cell_lanes; lane += hn::Lanes(d)) {
    auto max_site_cost = hn::Zero(d);
    for (Index at = lane; at < 2 * cost.axes * cell_lanes; at += cell_lanes) {
      const auto weight = hn::Load(d, header + at);
      const auto cap = hn::Mul(weight, hn::Set(d, cost.truncation));
      max_site_cost = hn::Add(max_site_cost, cap);
      store_narrow(d, weight, one, packed_header + at);
    }
    auto minimum = infinite(d);
    auto maximum = hn::Neg(minimum);
    auto best = hn::Zero(d);
    for (Index k = 0; k < cost.labels; ++k) {
      const auto unary = hn::Load(d, unaries + k * cell_lanes + lane);
      best = hn::IfThenElse(hn::Lt(unary, minimum), hn::Set(d, static_cast<double>(k)), best);
      minimum = hn::Min(minimum, unary);
      maximum = hn::Max(maximum, unary);
    }
    hn::StoreU(best, d, best_labels + lane);
    totals.minimum += hn::GetLane(hn::SumOfLanes(d, minimum));
    totals.magnitude += hn::GetLane(hn::SumOfLanes(d, hn::Add(hn::Abs(minimum), max_site_cost)));

    const auto clip =
        hn::Min(hn::Sub(maximum, minimum), hn::MulAdd(max_site_cost, hn::Set(d, 2), hn::Set(d, 1e-25)));
    const auto unit = get_quantization_step<S>(d, clip);
    const auto per_unit = hn::Div(one, unit);
    store_narrow(d, unit, one, packed_header + 2 * cost.axes * cell_lanes + lane);
    for (Index at = lane; at < cost.unaries_size(); at += cell_lanes) {
      store_narrow(d, hn::Min(hn::Sub(hn::Load(d, unaries + at), minimum), clip), per_unit, packed + at);
    }
  }
}

double sweep_fixed(const GridCost& cost, const Cells<float, uint16_t, uint16_t>& cells) {
  return sweep(cost, cells);
}
double sweep_float(const GridCost& cost, const Cells<float, float, float>& cells) {
  return sweep(cost, cells);
}
double prove_fixed(const GridCost& cost, const Cells<double, double, uint16_t>& cells) {
  return sweep(cost, cells);
}
double prove_float(const GridCost& cost, const Cells<double, double, float>& cells) {
  return sweep(cost, cells);
}
void pack_fixed(const GridCost& cost, const Packing<uint16_t>& cell, trws::PackedTotals& totals) {
  pack(cost, cell, totals);
}
void pack_float(const GridCost& cost, const Packing<float>& cell, trws::PackedTotals& totals) {
  pack(cost, cell, totals);
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom::trws {
namespace {

HWY_EXPORT(sweep_fixed);
HWY_EXPORT(sweep_float);
HWY_EXPORT(prove_fixed);
HWY_EXPORT(prove_float);
HWY_EXPORT(pack_fixed);
HWY_EXPORT(pack_float);

}  // namespace

double sweep_cells(const GridCost& cost, const Cells<float, std::uint16_t, std::uint16_t>& cells) {
  return HWY_DYNAMIC_DISPATCH(sweep_fixed)(cost, cells);
}

double sweep_cells(const GridCost& cost, const Cells<float, float, float>& cells) {
  return HWY_DYNAMIC_DISPATCH(sweep_float)(cost, cells);
}

double sweep_cells(const GridCost& cost, const Cells<double, double, std::uint16_t>& cells) {
  return HWY_DYNAMIC_DISPATCH(prove_fixed)(cost, cells);
}

double sweep_cells(const GridCost& cost, const Cells<double, double, float>& cells) {
  return HWY_DYNAMIC_DISPATCH(prove_float)(cost, cells);
}

void pack_cell(const GridCost& cost, const Packing<std::uint16_t>& cell, PackedTotals& totals) {
  HWY_DYNAMIC_DISPATCH(pack_fixed)(cost, cell, totals);
}

void pack_cell(const GridCost& cost, const Packing<float>& cell, PackedTotals& totals) {
  HWY_DYNAMIC_DISPATCH(pack_float)(cost, cell, totals);
}

}  // namespace factorloom::trws
#endif
