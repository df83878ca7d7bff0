#include "row_kernel.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "row_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

using trws::RowCost;
using trws::Rows;

template <class D, class T = hn::TFromD<D>>
class RowSweep {
  using V = hn::Vec<D>;
  using Node = DistanceGraph::Node;
  using Edge = DistanceGraph::Edge;
  static constexpr D d{};
  static constexpr Index lanes = hn::MaxLanes(d);
  // Messages are computed in batches of this size, so that a shifted load rarely waits for the preceding
  // store.
  static constexpr Index batch = 8;

 public:
  RowSweep(const RowCost& cost, const Rows<T>& rows) : cost_(cost), rows_(rows) {
    for (Index i = 0; i < 2 * size_; ++i)
      distances_[i] = static_cast<T>(cost.unit(static_cast<Label>(i), static_cast<Label>(size_)));
  }

  double run() {
    double total = 0;
    for (Node i = rows_.begin; i < rows_.end; ++i) {
      const Node v = rows_.forward ? i : rows_.begin + rows_.end - 1 - i;
      const Side higher{graph_.higher.offset(v), graph_.higher.offset(v + 1)};
      const Side lower{graph_.lower.offset(v), graph_.lower.offset(v + 1)};
      total += rows_.forward ? visit<true>(v, higher, lower) : visit<false>(v, lower, higher);
    }
    return total;
  }

 private:
  // A range of arcs in `DistanceGraph::higher` or `DistanceGraph::lower`.
  struct Side {
    Edge begin;
    Edge end;
  };

  template <bool Higher>
  Edge edge_at(Index i) const {
    return Higher ? static_cast<Edge>(i) : graph_.lower.arcs()[i].edge;
  }
  T* message(Edge edge) const { return rows_.messages + edge * size_; }
  T* get_scratch_row(Index i) { return weighted_beliefs_.data() + margin_ + i * (size_ + margin_); }

  template <bool Forward>
  HWY_INLINE T visit(Node v, Side ahead, Side behind) {
    const T* prefetch_address =
        rows_.unaries + std::clamp<Index>(v + lookahead_, 0, graph_.node_count() - 1) * size_;
    for (Index k = 0; k < size_; k += 64 / sizeof(T)) __builtin_prefetch(prefetch_address + k);
    add_messages<Forward>(rows_.unaries + v * size_, ahead);
    if (rows_.decoded != nullptr) rows_.decoded[v] = decode<!Forward>(behind);
    add_messages<!Forward>(belief_.data(), behind);

    const Edge count = ahead.end - ahead.begin;
    const Edge chains = std::max({count, behind.end - behind.begin, 1});
    const T gamma = 1 / static_cast<T>(chains);
    V subtracted = hn::Mul(find_minimum(belief_.data()), hn::Set(d, gamma * static_cast<T>(chains - count)));
    for (Index first = ahead.begin; first < ahead.end; first += batch)
      subtracted =
          hn::Add(subtracted, send<Forward>(first, std::min(batch, ahead.end - first), hn::Set(d, gamma)));
    return hn::GetLane(subtracted);
  }

  // Leaves the sum in `belief_`.
  template <bool Higher>
  HWY_INLINE void add_messages(const T* start, Side side) {
    const Index last = graph_.edge_count() - 1;
    for (Index k = 0; k < size_; k += lanes) {
      V sum = hn::Load(d, start + k);
      for (Index i = side.begin; i < side.end; ++i) {
        __builtin_prefetch(message(edge_at<Higher>(std::clamp<Index>(i + 2 * lookahead_, 0, last))) + k);
        sum = hn::Add(sum, hn::Load(d, message(edge_at<Higher>(i)) + k));
      }
      hn::Store(sum, d, belief_.data() + k);
    }
  }

  HWY_INLINE V find_minimum(const T* row) const {
    V low = hn::Load(d, row);
    for (Index k = lanes; k < size_; k += lanes) low = hn::Min(low, hn::Load(d, row + k));
    return hn::MinOfLanes(d, low);
  }

  // Decodes the best label given the labels behind and the messages from ahead.
  template <bool Higher>
  HWY_INLINE Label decode(Side behind) {
    T* energies = get_scratch_row(0);
    for (Index k = 0; k < size_; k += lanes) {
      V sum = hn::Load(d, belief_.data() + k);
      for (Index i = behind.begin; i < behind.end; ++i) {
        const Label neighbor_label =
            rows_.decoded[Higher ? graph_.higher.arcs()[i] : graph_.lower.arcs()[i].head];
        sum = hn::MulAdd(weight(edge_at<Higher>(i)), hn::LoadU(d, &distances_[size_ + k - neighbor_label]),
                         sum);
      }
      hn::Store(sum, d, energies + k);
    }
    const V best = find_minimum(energies);
    for (Index k = 0;; k += lanes) {
      const Index lane = hn::FindFirstTrue(d, hn::Eq(hn::Load(d, energies + k), best));
      if (lane >= 0) return static_cast<Label>(k + lane);
    }
  }

  HWY_INLINE V weight(Edge edge) const { return hn::Set(d, static_cast<T>(graph_.weights[edge])); }

  // Replaces `count` messages from ahead by their reverse messages, and returns the sum of the subtracted
  // minima.
  template <bool Higher>
  HWY_INLINE V send(Index first, Index count, V gamma) {
    const V truncation = hn::Set(d, static_cast<T>(cost_.unit.truncation));
    const bool is_potts = cost_.steps.empty();
    V subtracted = hn::Zero(d);
    for (Index i = 0; i < count; ++i) {
      const Edge edge = edge_at<Higher>(first + i);
      T* values = message(edge);
      const auto weighted_belief = [&](Index k) FACTORLOOM_VECTOR_LAMBDA {
        return hn::MulSub(hn::Load(d, belief_.data() + k), gamma, hn::Load(d, values + k));
      };
      V low = weighted_belief(0);
      for (Index k = lanes; k < size_; k += lanes) low = hn::Min(low, weighted_belief(k));
      low = hn::MinOfLanes(d, low);
      subtracted = hn::Add(subtracted, low);
      const V cap = hn::Mul(weight(edge), truncation);
      T* out = is_potts ? values : get_scratch_row(i);
      for (Index k = 0; k < size_; k += lanes)
        hn::Store(hn::Min(hn::Sub(weighted_belief(k), low), cap), d, out + k);
    }
    Index from = 0;
    for (const RowCost::Step& step : cost_.steps) {
      for (Index i = 0; i < count; ++i) {
        const Edge edge = edge_at<Higher>(first + i);
        const V cost = hn::Mul(weight(edge), hn::Set(d, static_cast<T>(step.cost)));
        const T* in = get_scratch_row(from + i);
        T* out = &step == &cost_.steps.back() ? message(edge) : get_scratch_row((from ^ batch) + i);
        for (Index k = 0; k < size_; k += lanes) {
          const V shifted = hn::Min(hn::LoadU(d, in + k - step.shift), hn::LoadU(d, in + k + step.shift));
          hn::Store(hn::Min(hn::Load(d, in + k), hn::Add(shifted, cost)), d, out + k);
        }
      }
      from ^= batch;
    }
    return subtracted;
  }

  const RowCost& cost_;
  const Rows<T> rows_;
  const DistanceGraph& graph_ = *rows_.graph;
  const Index size_ = cost_.row_size;
  const Index lookahead_ = (rows_.forward ? 1 : -1) * (4 + 128 / size_);  // in nodes, and twice that in edges
  // The number of infinite values between scratch rows.
  const Index margin_ = cost_.steps.empty() ? 0 : (cost_.steps.back().shift + lanes - 1) / lanes * lanes;
  Buffer<T> belief_{size_};
  Buffer<T> distances_{2 * size_};  // from label `size_`
  Buffer<T> weighted_beliefs_{margin_ + 2 * batch * (size_ + margin_), std::numeric_limits<T>::infinity()};
};

template <class T, std::size_t Lanes = 64 / sizeof(T)>
double sweep_with_max_lanes(const RowCost& cost, const Rows<T>& rows) {
  if constexpr (Lanes > 4) {
    if (cost.row_size % Lanes != 0) return sweep_with_max_lanes<T, Lanes / 2>(cost, rows);
  }
  return RowSweep<hn::CappedTag<T, Lanes>>(cost, rows).run();
}

double sweep_float_rows(const RowCost& cost, const Rows<float>& rows) {
  return sweep_with_max_lanes(cost, rows);
}
double sweep_double_rows(const RowCost& cost, const Rows<double>& rows) {
  return sweep_with_max_lanes(cost, rows);
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom::trws {
namespace {

HWY_EXPORT(sweep_float_rows);
HWY_EXPORT(sweep_double_rows);

}  // namespace

// A linear cost is a sum of powers of two, and a quadratic one of the first odd numbers.
RowCost::RowCost(const DistanceCost& cost, Label label_count)
    : unit(cost), labels(label_count), row_size(labels <= 4 ? 4 : (labels + 7) / 8 * 8) {
  for (Index radius = 0; distance(unit.norm, static_cast<double>(radius + 1)) < unit.truncation;) {
    const Index shift = unit.norm == Norm::linear ? radius + 1 : 1;
    steps.push_back({shift, static_cast<double>(unit.norm == Norm::linear ? shift : 2 * radius + 1)});
    radius += shift;
  }
}

double sweep_rows(const RowCost& cost, const Rows<float>& rows) {
  return HWY_DYNAMIC_DISPATCH(sweep_float_rows)(cost, rows);
}

double sweep_rows(const RowCost& cost, const Rows<double>& rows) {
  return HWY_DYNAMIC_DISPATCH(sweep_double_rows)(cost, rows);
}

}  // namespace factorloom::trws
#endif
