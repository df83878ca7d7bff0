#include "grid_expansion.hpp"

#include <utility>

#include "factorloom/kernels/extremes.hpp"
#include "factorloom/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "grid_expansion.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A difference of 2^29 decides its site for any labels of the neighbors. Clamping to it keeps all sums below
// 2^30.
void build_excess(const float* unaries, const float* current, std::int32_t* excess, Index begin, Index end) {
  const hn::ScalableTag<float> d;
  const auto dominant_cost = hn::Set(d, 0x1p29F);
  for (Index v = begin; v < end; v += hn::Lanes(d)) {
    const auto change = hn::Sub(hn::LoadU(d, unaries + v), hn::LoadU(d, current + v));
    hn::StoreU(hn::NearestInt(hn::Min(hn::Max(change, hn::Neg(dominant_cost)), dominant_cost)),
               hn::RebindToSigned<decltype(d)>(), excess + v);
  }
}

// Follows `GraphExpansion::build_network`, for the edges of one step that start in [begin, end), rounded up
// to entire vectors.
void build_edges(GridNetwork<std::int32_t>& network, Index step, const moves::GridExpansion::Edges& edges,
                 const std::int32_t* residuals, const float* labels, Label label, Index begin, Index end) {
  const hn::ScalableTag<float> reals;
  const hn::RebindToSigned<decltype(reals)> d;
  const Index distance = network.distance(step);
  std::int32_t* excess = network.excess();
  std::int32_t* forward = network.forward(step);
  std::int32_t* backward = network.backward(step);
  const float* weights = edges.weights.data();
  const auto target = hn::Set(reals, static_cast<float>(label));
  const auto truncation = hn::Set(reals, edges.truncation);
  for (Index v = begin; v < end; v += hn::Lanes(d)) {
    const auto weight = hn::LoadU(reals, weights + v);
    const auto tail_label = hn::LoadU(reals, labels + v);
    const auto head_label = hn::LoadU(reals, labels + v + distance);
    const auto a = hn::NearestInt(hn::Mul(weight, hn::Min(hn::AbsDiff(tail_label, head_label), truncation)));
    const auto b = hn::NearestInt(hn::Mul(weight, hn::Min(hn::AbsDiff(tail_label, target), truncation)));
    const auto c = hn::NearestInt(hn::Mul(weight, hn::Min(hn::AbsDiff(target, head_label), truncation)));
    const auto preferred = residuals != nullptr ? hn::Sub(hn::Sub(b, a), hn::LoadU(d, residuals + v))
                                                : hn::Neg(hn::ShiftRight<1>(a));
    const auto split = hn::Max(hn::Min(preferred, hn::Sub(b, a)), hn::Neg(c));
    hn::StoreU(hn::Max(hn::Sub(hn::Sub(b, a), split), hn::Zero(d)), d, forward + v);
    hn::StoreU(hn::Add(c, split), d, backward + v);
    hn::StoreU(hn::Sub(hn::LoadU(d, excess + v), hn::Add(a, split)), d, excess + v);
  }
  // This is a separate pass, because a load that overlaps a recent store would stall.
  for (Index v = begin; v < end; v += hn::Lanes(d)) {
    const auto head_label = hn::LoadU(reals, labels + v + distance);
    const auto c = hn::NearestInt(
        hn::Mul(hn::LoadU(reals, weights + v), hn::Min(hn::AbsDiff(target, head_label), truncation)));
    const auto split = hn::Sub(hn::LoadU(d, backward + v), c);
    hn::StoreU(hn::Add(hn::LoadU(d, excess + v + distance), split), d, excess + v + distance);
  }
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(build_excess);
HWY_EXPORT(build_edges);

namespace moves {
namespace {

using Network = GridNetwork<std::int32_t>;

// Unaries are read for several labels at once, because those of one label are strided in memory.
constexpr Index batch_size = 16;

}  // namespace

GridExpansion::GridExpansion(const MetricGrid& grid, Array unaries, std::vector<Label> order,
                             double available_bytes, std::vector<Label>& labels)
    : unaries_(std::move(unaries)),
      order_(std::move(order)),
      label_count_(grid.view.block.label_count()),
      scale_(grid.scale),
      caches_flows_(4 * static_cast<double>(unaries_.size() * std::ssize(grid.view.distances)) <=
                    std::min(available_bytes, max_cached_flow_bytes)),
      labels_(labels),
      row_size_(std::ssize(labels) + Network::padding),
      min_unaries_(std::ssize(labels)),
      current_unaries_(row_size_, 0),
      batch_(std::min<Index>(batch_size, label_count_) * row_size_, 0),
      edges_(grid.view.distances.size()),
      network_(std::ssize(labels), grid.view.distances) {
  padded_labels_ = Buffer<float>(row_size_ + network_.margin(), 0);
  std::vector<double> row(label_count_);
  for (Index v = 0; v < std::ssize(labels); ++v) {
    unaries_.read(v * label_count_, row);
    min_unaries_[v] = extremes(row).lowest;
    current_unaries_[v] = round_unary(v, row[labels[v]]);
    padded_labels_[v] = static_cast<float>(labels[v]);
  }
  for (Edges& edges : edges_) {
    edges.weights = Buffer<float>(row_size_, 0);
    edges.residuals.resize(label_count_);
  }
  grid.view.for_each_row([&](const GridView::Row& run) {
    const DistanceCost& cost = grid.costs[run.group];
    const Group& group = *grid.view.groups[run.group];
    Edges& edges = edges_[run.step];
    edges.truncation = static_cast<float>(std::clamp<double>(cost.truncation, 1, label_count_));
    for (Index i = 0; i < run.length; ++i) {
      edges.weights[run.first_edge + i] =
          static_cast<float>(scale_ * cost(0, 1) * group.weight(run.first_factor + i));
    }
  });
}

double GridExpansion::estimate_memory_bytes(const MetricGrid& grid) {
  const Index sites = grid.view.block.size();
  const Index rows =
      8 + std::ssize(grid.view.distances) + std::min<Index>(batch_size, grid.view.block.label_count());
  return Network::estimate_memory_bytes(sites, grid.view.distances) + 4 * static_cast<double>(sites * rows);
}

const float* GridExpansion::get_rounded_unaries(Index position) {
  const Index start = position - position % batch_size;
  if (std::exchange(batch_start_, start) != start) {
    const Index rows = std::min(batch_size, label_count_ - start);
    parallel_for(network_.node_count(), 1 << 14, [&](Index begin, Index end) {
      constexpr Index tile = 64;
      std::vector<double> unaries;
      for (Index first = begin; first < end; first += tile) {
        const Index count = std::min(tile, end - first);
        unaries.resize(count * label_count_);
        unaries_.read(first * label_count_, unaries);
        for (Index row = 0; row < rows; ++row) {
          const double* column = &unaries[order_[start + row]];
          float* out = &batch_[row * row_size_ + first];
          for (Index i = 0; i < count; ++i) out[i] = round_unary(first + i, column[i * label_count_]);
        }
      }
    });
  }
  return &batch_[(position - start) * row_size_];
}

void GridExpansion::build_network(Index position) {
  const Index count = network_.node_count();
  const Index chunk = std::max<Index>(1 << 16, network_.margin());
  const float* unaries = get_rounded_unaries(position);
  parallel_for(count, chunk, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(build_excess)(unaries, current_unaries_.data(), network_.excess(), begin, end);
  });
  // The edges of a chunk end in the next chunk at most, so the even chunks run in parallel, and then the odd
  // ones.
  const Index chunks = (count + chunk - 1) / chunk;
  for (const Index parity : {0, 1}) {
    parallel_tasks((chunks + 1 - parity) / 2, [&](Index task) {
      const Index first = (2 * task + parity) * chunk;
      for (Index begin = first, last = std::min(count, first + chunk); begin < last; begin += 1024) {
        for (Index step = 0; step < network_.step_count(); ++step) {
          HWY_DYNAMIC_DISPATCH(build_edges)(network_, step, edges_[step],
                                            edges_[step].residuals[position].data(), padded_labels_.data(),
                                            order_[position], begin, std::min(last, begin + 1024));
        }
      }
    });
  }
}

EnergyChange GridExpansion::evaluate_move(Label label) const {
  const std::int32_t* sides = flow_.sides();
  const auto target = static_cast<float>(label);
  EnergyChange change;
  for (const Variable v : switched_) {
    double pairs = 0;
    for (Index step = 0; step < network_.step_count(); ++step) {
      const Edges& edges = edges_[step];
      const auto get_cost = [&](float a, float b) {
        return double{std::min(std::abs(a - b), edges.truncation)};
      };
      const Index after = v + network_.distance(step);
      const Index before = v - network_.distance(step);
      const float current = padded_labels_[v];
      const float next = padded_labels_[after];
      pairs += edges.weights[v] * ((sides[after] > 0 ? 0 : get_cost(target, next)) - get_cost(current, next));
      if (before < 0 || sides[before] > 0) continue;
      pairs += edges.weights[before] *
               (get_cost(target, padded_labels_[before]) - get_cost(current, padded_labels_[before]));
    }
    change.replace(unaries_[Index{v} * label_count_ + labels_[v]], unaries_[Index{v} * label_count_ + label]);
    change.replace(0, pairs / scale_);
  }
  return change;
}

void GridExpansion::cache_flow(Index position) {
  for (Index step = 0; step < network_.step_count(); ++step) {
    std::copy_n(network_.forward(step), row_size_, edges_[step].residuals[position].at_least(row_size_));
  }
}

EnergyChange GridExpansion::expand_label(Index position, const std::function<bool()>& interrupted) {
  const Label label = order_[position];
  build_network(position);
  const FlowStart start = edges_[0].residuals[position].size() > 0 ? FlowStart::warm : FlowStart::cold;
  if (!flow_.solve(network_, start, interrupted)) return {};
  if (caches_flows_) cache_flow(position);
  switched_.clear();
  const std::int32_t* sides = flow_.sides();
  for (Variable v = 0, count = static_cast<Variable>(labels_.size()); v < count; ++v) {
    if (sides[v] > 0) switched_.push_back(v);
  }
  const EnergyChange change = evaluate_move(label);
  if (!change.is_improvement()) return {};
  for (const Variable v : switched_) {
    labels_[v] = label;
    padded_labels_[v] = static_cast<float>(label);
    current_unaries_[v] = round_unary(v, unaries_[Index{v} * label_count_ + label]);
  }
  return change;
}

}  // namespace moves
}  // namespace factorloom
#endif
