#include "relaxation.hpp"

#include <algorithm>

#include "sweep.hpp"

namespace factorloom::search::bnb {
namespace {

// The fixed cost of processing a factor, in table entries.
constexpr double factor_overhead = 16;
constexpr Index steps_between_checks = 256;

}  // namespace

Dual::Dual(const CostFunctionNetwork& network, const RegionGraph& regions)
    : costs(regions.cost_count),
      retired(regions.nodes.size() + network.factors.size()),
      bound(network.constant) {
  std::ranges::copy(network.costs, costs.begin());
}

std::vector<double> Dual::get_network_costs(const CostFunctionNetwork& network,
                                            const RegionGraph& regions) const {
  std::vector<double> folded(costs.begin(), costs.begin() + std::ssize(network.costs));
  for (const RegionGraph::Node& node : regions.nodes) {
    if (node.variable >= 0) continue;
    const RegionGraph::Edge edge = regions.edges[node.first_edge];
    add_to_entries(regions.projections[edge.projection], &folded[network.factors[edge.factor].first],
                   node.count, &costs[node.first]);
  }
  return folded;
}

void DualAscent::attach(const CostFunctionNetwork& network, const RegionGraph& regions, Dual& dual,
                        WorkCounter& counter) {
  network_ = &network;
  regions_ = &regions;
  dual_ = &dual;
  removed_ = 0;
  schedule_.beliefs.resize(network.total_label_count());
  retire_fixed_nodes();
  if (dual.bound < infinity) retire_inactive_factors();
  if (dual.bound < infinity) list_steps();
  counter.add_work(100 + 8.0 * static_cast<double>(regions.edges.size() + regions.nodes.size()));
}

// A variable with one label left sends its last message. A set with one unfixed variable is redundant with
// that variable's node, and moves its costs to a factor.
bool DualAscent::retire_if_fixed(int n) {
  const RegionGraph::Node& node = regions_->nodes[n];
  const std::span node_costs(&dual_->costs[node.first], node.count);
  std::span edges = regions_->get_edges(node);
  if (node.variable >= 0) {
    live_[node.variable] = static_cast<Label>(node.count - std::ranges::count(node_costs, infinity));
    if (live_[node.variable] > 1) return false;
    dual_->bound += std::exchange(*std::ranges::min_element(node_costs), 0);
  } else {
    const std::span members(&regions_->members[node.first_member], node.member_count);
    if (std::ranges::count_if(members, [&](int v) { return live_[v] > 1; }) > 1) return false;
    edges = edges.first(1);
  }
  for (const RegionGraph::Edge edge : edges) {
    add_to_entries(regions_->projections[edge.projection],
                   &dual_->costs[network_->factors[edge.factor].first], node.count, node_costs.data());
  }
  if (node.variable < 0) std::ranges::fill(node_costs, 0);
  dual_->retired[n] = 1;
  return true;
}

void DualAscent::retire_fixed_nodes() {
  live_.assign(network_->size(), 1);
  extents_.assign(network_->factors.size(), {});
  const auto count = static_cast<int>(regions_->nodes.size());
  for (int n = 0; n < count; ++n) {
    if (dual_->retired[n] == 0 && regions_->nodes[n].variable >= 0) retire_if_fixed(n);
  }
  for (int n = 0; n < count; ++n) {
    if (dual_->retired[n] != 0 || (regions_->nodes[n].variable < 0 && retire_if_fixed(n))) continue;
    for (const RegionGraph::Edge edge : regions_->get_edges(regions_->nodes[n])) {
      Extent& extent = extents_[edge.factor];
      extent = {extent.first_node < 0 ? n : extent.first_node, n};
    }
  }
}

// A factor with at most one active node moves all its costs to that node, or to the bound.
void DualAscent::retire_inactive_factors() {
  double live_size = 0;
  for (int f = 0; f < std::ssize(extents_); ++f) {
    if (!is_active(f)) continue;
    const CostFunctionNetwork::Factor& factor = network_->factors[f];
    const Extent extent = extents_[f];
    if (extent.first_node != extent.last_node) {
      double size = 1;
      for (const int v : network_->scope(factor)) size *= live_[v];
      live_size += factor_overhead + size;
      continue;
    }
    dual_->retired[regions_->nodes.size() + f] = 1;
    const std::span table(&dual_->costs[factor.first], factor.size);
    if (extent.first_node < 0) {
      dual_->bound += std::ranges::min(table);
    } else {
      const RegionGraph::Node& node = regions_->nodes[extent.first_node];
      const auto edge =
          std::ranges::lower_bound(regions_->get_edges(node), f, {}, &RegionGraph::Edge::factor);
      sums_.resize(node.count);
      compute_min_entries(regions_->projections[edge->projection], table.data(), node.count, sums_.data());
      for (int l = 0; l < node.count; ++l) dual_->costs[node.first + l] += sums_[l];
    }
    std::ranges::fill(table, 0);
  }
  live_fraction_ =
      live_size / (1 + factor_overhead * static_cast<double>(extents_.size()) +
                   static_cast<double>(std::ssize(network_->costs) - network_->total_label_count()));
}

void DualAscent::list_steps() {
  schedule_.steps.clear();
  schedule_.edges.clear();
  sweep_work_ = 0;
  Index scratch = 0;
  for (int n = 0; n < std::ssize(regions_->nodes); ++n) {
    if (dual_->retired[n] != 0) continue;
    const RegionGraph::Node& node = regions_->nodes[n];
    Schedule::Step step{node.first, node.count,   static_cast<int>(schedule_.edges.size()), 0, 0,
                        0,          node.variable};
    for (const RegionGraph::Edge edge : regions_->get_edges(node)) {
      if (!is_active(edge.factor)) continue;
      const Extent extent = extents_[edge.factor];
      const CostFunctionNetwork::Factor& factor = network_->factors[edge.factor];
      const RegionGraph::Projection& projection = regions_->projections[edge.projection];
      const bool before = extent.first_node < n;
      const bool after = extent.last_node > n;
      // The edges stay in three runs: only before, both, and only after.
      std::vector<Schedule::Edge>& edges = schedule_.edges;
      const Index backward_end = step.first_edge + step.backward_count;
      const Index forward_begin = std::ssize(edges) - step.forward_count;
      edges.push_back({factor.first, &projection});
      if (before) std::swap(edges.back(), edges[backward_end]);
      if (!after) std::swap(edges[backward_end], edges[forward_begin]);
      step.backward_count += before;
      step.forward_count += after;
      sweep_work_ +=
          6 + factor.size * (projection.kind == RegionGraph::Projection::Kind::listed ? 0.8 : 0.35);
    }
    step.end_edge = static_cast<int>(schedule_.edges.size());
    schedule_.steps.push_back(step);
    sweep_work_ += 6 + 2 * node.count;
    scratch = std::max(scratch, Index{node.count} * (3 + step.end_edge - step.first_edge));
  }
  if (scratch > std::ssize(schedule_.scratch)) schedule_.scratch.resize(scratch);
}

Index DualAscent::iterate(double cutoff, WorkCounter& counter) {
  const Index removed_before = removed_;
  for (const bool forwards : {true, false}) {
    const Index size = std::ssize(schedule_.steps);
    for (Index done = 0; done < size && dual_->bound < infinity; done += steps_between_checks) {
      const Index count = std::min(steps_between_checks, size - done);
      const std::span steps =
          std::span(schedule_.steps).subspan(forwards ? done : size - done - count, count);
      removed_ += sweep(schedule_, steps, forwards, cutoff, *dual_);
      counter.add_work(sweep_work_ * static_cast<double>(count) / static_cast<double>(size));
    }
  }
  const Index removed = removed_ - removed_before;
  if (dual_->bound >= cutoff) dual_->bound = infinity;
  if (dual_->bound < infinity && 16 * removed_ > std::ssize(schedule_.steps))
    attach(*network_, *regions_, *dual_, counter);
  return removed;
}

// The variables of a scope are chosen in order, so the entries that agree with the choices are contiguous.
std::vector<Label> DualAscent::decode(double cutoff, WorkCounter& counter) {
  const CostFunctionNetwork& network = *network_;
  const std::vector<double>& costs = dual_->costs;
  offsets_.resize(network.factors.size());
  std::ranges::transform(network.factors, offsets_.begin(), &CostFunctionNetwork::Factor::first);
  std::vector<Label> labels(network.size());
  double energy = dual_->bound;
  for (int v = 0; v < network.size(); ++v) {
    const std::span node_costs(&costs[network.label_offsets[v]], network.label_counts[v]);
    sums_.assign(node_costs.begin(), node_costs.end());
    double work = 10;
    for (const CostFunctionNetwork::Incidence incidence : network.incidences(v)) {
      const double* entries = &costs[offsets_[incidence.factor]];
      for (double& sum : sums_) {
        if (sum < infinity && live_[v] > 1) sum += *std::min_element(entries, entries + incidence.stride);
        entries += incidence.stride;
      }
      work += 5 + live_[v] * (1 + incidence.stride);
    }
    counter.add_work(work);
    const auto best = std::ranges::min_element(sums_);
    labels[v] = static_cast<Label>(
        *best < infinity ? best - sums_.begin() : std::ranges::min_element(node_costs) - node_costs.begin());
    energy += node_costs[labels[v]];
    for (const CostFunctionNetwork::Incidence incidence : network.incidences(v)) {
      offsets_[incidence.factor] += labels[v] * incidence.stride;
      if (incidence.stride == 1 && network.scope(incidence).back() == v)
        energy += costs[offsets_[incidence.factor]];
    }
    if (energy >= cutoff && cutoff < infinity) return {};
  }
  return labels;
}

}  // namespace factorloom::search::bnb
