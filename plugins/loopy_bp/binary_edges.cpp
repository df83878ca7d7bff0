#include "binary_edges.hpp"

#include <algorithm>

#include "binary_kernels.hpp"
#include "factorloom/graph/arity.hpp"
#include "factorloom/graph/coloring.hpp"
#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

struct WeightedEdge {
  Variable first = 0;
  Variable second = 0;
  double cost = 0;
  int color = 0;
};

// Decomposes each factor of one group into a constant, two unary terms and an edge cost.
class PairDecomposer {
 public:
  PairDecomposer(const Group& group, BinaryEdges& edges)
      : group_(group), nodes_(edges.nodes.data()), varies_(group.potential->varies_by_factor()) {}

  // Adds the factor's unary terms to its nodes, and returns the cost of its edge.
  double decompose(Index factor, Variable first, Variable second) {
    if (varies_ || !std::exchange(has_energies_, true)) {
      for (const int i : {0, 1, 2, 3})
        energies_[i] = group_.potential->energy(factor, std::array{i / 2, i % 2});
    }
    const double weight = group_.weight(factor);
    const double cost = weight * (energies_[1] + energies_[2] - energies_[0] - energies_[3]) / 2;
    const auto add = [&](BinaryEdges::Node& site, double energy) {
      site.field += weight * (energy - energies_[0]) - cost;
      site.strength += static_cast<float>(std::min(std::abs(cost), 1e30));
      is_in_range_ &= site.strength <= BinaryEdges::max_strength;  // false too if an energy is not finite
    };
    add(nodes_[first], energies_[2]);
    add(nodes_[second], energies_[1]);
    constant_ += weight * energies_[0];
    return cost;
  }

  // Returns infinity if the edge costs of a node exceed `max_strength`.
  double constant() const { return is_in_range_ ? constant_ : infinity; }

 private:
  const Group& group_;
  BinaryEdges::Node* nodes_;
  bool varies_;
  bool has_energies_ = false;
  bool is_in_range_ = true;
  double energies_[4] = {};
  double constant_ = 0;
};

void allocate_edges(BinaryEdges& edges, Index count) {
  edges.affinities = Buffer<double>(count);
  for (Buffer<Variable>& ends : edges.ends) ends = Buffer<Variable>(count);
}

// Returns the only group of pairwise factors if it is a stencil without parallel factors, and otherwise null.
const Group* find_single_stencil(const Model& model) {
  const Group* found = nullptr;
  for (const Group& group : model.groups()) {
    if (get_max_arity(group) < 2) continue;
    if (found != nullptr || group.scopes.stencil() == nullptr) return nullptr;
    found = &group;
  }
  if (found == nullptr) return nullptr;
  const Stencil& stencil = *found->scopes.stencil();
  std::vector<Index> distances;
  for (const Shape::Point& step : stencil.steps)
    distances.push_back(std::abs(stencil.block.shape.flat(step)));
  std::ranges::sort(distances);
  return std::ranges::adjacent_find(distances) == distances.end() ? found : nullptr;
}

// For a step of flat distance d, the sites form stripes of length d with alternating colors. The index of
// each edge is therefore known in advance, and the edges can be written in parallel.
void build_stencil_edges(const Group& group, BinaryEdges& edges) {
  struct Interval {
    Index rank = 0;  // of its first site, among those in stripes of its color
    Index size = 0;
    Index offset = 0;
  };
  const Stencil& stencil = *group.scopes.stencil();
  std::vector<std::vector<Interval>> colors(2 * stencil.steps.size());
  stencil.for_each_row([&](Index step, Index site, Index length, Index distance) {
    const Index d = std::abs(distance);
    for (const Index odd : {0, 1}) {
      const auto get_rank = [&](Index s) {
        return s / (2 * d) * d + std::clamp<Index>(s % (2 * d) - odd * d, 0, d);
      };
      for (Index rank = get_rank(site), end = get_rank(site + length); rank < end; rank += edges_per_task)
        colors[2 * step + odd].push_back({rank, std::min(edges_per_task, end - rank)});
    }
  });
  allocate_edges(edges, group.scopes.size());
  Index edge_count = 0;
  for (Index color = 0; color < std::ssize(colors); ++color) {
    std::vector<Interval>& intervals = colors[color];
    if (intervals.empty()) continue;
    for (Interval& interval : intervals)
      interval.offset = std::exchange(edge_count, edge_count + interval.size);
    edges.color_ends.push_back(edge_count);
    const Index distance = stencil.block.shape.flat(stencil.steps[color / 2]);
    const Index d = std::abs(distance);
    const Index first_factor = color / 2 * stencil.block.size();
    const auto fill = [&](Index first, Index end) {
      PairDecomposer decomposer(group, edges);
      for (const auto [rank, size, offset] : std::span(intervals).subspan(first, end - first)) {
        Index site = (rank / d * 2 + color % 2) * d + rank % d;
        for (Index at = offset, left = d - rank % d; at < offset + size; ++at, ++site, --left) {
          if (left == 0) site += left = d;
          const Variable a = edges.ends[0][at] = static_cast<Variable>(stencil.block.first + site);
          const Variable b = edges.ends[1][at] = static_cast<Variable>(a + distance);
          edges.affinities[at] = decomposer.decompose(first_factor + site, a, b);
          ++edges.nodes[a].degree;
          ++edges.nodes[b].degree;
        }
      }
      return decomposer.constant();
    };
    edges.constant += parallel_sum(std::ssize(intervals), edges_per_task / intervals[0].size, fill);
  }
}

// Returns the edges sorted by their endpoints, with the costs of parallel edges summed.
LargeVector<WeightedEdge> merge_parallel_edges(LargeVector<WeightedEdge> list, Variable variable_count) {
  CsrGraph<WeightedEdge> graph(variable_count, [&](const auto& add) {
    check_planning_deadline();
    for (const WeightedEdge& edge : list) add(edge.first, edge);
  });
  list.clear();
  for (Variable v = 0; v < variable_count; ++v) {
    if (v % 256 == 0) check_planning_deadline();
    std::ranges::sort(graph[v], {}, &WeightedEdge::second);
    for (const WeightedEdge& edge : graph[v]) {
      if (!list.empty() && list.back().first == v && list.back().second == edge.second) {
        list.back().cost += edge.cost;
      } else {
        list.push_back(edge);
      }
    }
  }
  return list;
}

void build_general_edges(const Model& model, BinaryEdges& edges) {
  LargeVector<WeightedEdge> list;
  list.reserve(model.factor_count());
  for (const Group& group : model.groups()) {
    PairDecomposer decomposer(group, edges);
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.size() < 2 || group.weight(factor) == 0) return;
      if (list.size() % 1024 == 0) check_planning_deadline();
      const double cost = decomposer.decompose(factor, scope[0], scope[1]);
      list.push_back({std::min(scope[0], scope[1]), std::max(scope[0], scope[1]), cost});
    });
    edges.constant += decomposer.constant();
    if (edges.constant == infinity) return;
  }
  list = merge_parallel_edges(std::move(list), model.variable_count());

  GreedyColoring coloring(model.variable_count());
  int color_count = 0;
  for (WeightedEdge& edge : list) {
    edge.color = coloring.assign_color(std::array{edge.first, edge.second});
    color_count = std::max(color_count, edge.color + 1);
    ++edges.nodes[edge.first].degree;
    ++edges.nodes[edge.second].degree;
  }
  const CsrGraph<std::int32_t> by_color(color_count, [&](const auto& add) {
    check_planning_deadline();
    for (std::int32_t i = 0; i < std::ssize(list); ++i) add(list[i].color, i);
  });
  allocate_edges(edges, std::ssize(list));
  for (Index i = 0; i < std::ssize(list); ++i) {
    if (i % 65536 == 0) check_planning_deadline();
    const WeightedEdge& edge = list[by_color.arcs()[i]];
    edges.ends[0][i] = edge.first;
    edges.ends[1][i] = edge.second;
    edges.affinities[i] = edge.cost;
  }
  edges.color_ends.assign_range(by_color.offsets().subspan(1));
}

}  // namespace

std::optional<BinaryEdges> BinaryEdges::build(const Model& model) {
  if (model.common_label_count() != 2 || get_max_arity(model) > 2) return std::nullopt;
  BinaryEdges edges{.nodes = Buffer<Node>(model.variable_count())};
  parallel_for(edges.nodes.size(), 16 * edges_per_task, [&](Index first, Index end) {
    std::fill(edges.nodes.data() + first, edges.nodes.data() + end, Node());
  });
  const Group* stencil = find_single_stencil(model);
  stencil != nullptr ? build_stencil_edges(*stencil, edges) : build_general_edges(model, edges);
  if (!std::isfinite(edges.constant)) return std::nullopt;
  parallel_for(edges.affinities.size(), edges_per_task,
               [&](Index first, Index end) { to_likelihoods(&edges.affinities[first], end - first); });
  return edges;
}

}  // namespace factorloom
