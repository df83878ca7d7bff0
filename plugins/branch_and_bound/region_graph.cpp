#include "region_graph.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <unordered_map>

namespace factorloom::search::bnb {
namespace {

constexpr int min_row_length = 4;
// Scanning a variable's factors for each of them takes quadratic time, so high-degree variables are skipped.
constexpr std::size_t max_degree = 100;
constexpr int max_set_labels = 1024;

// Some of a factor's variables, as a bit for each position.
struct Subscope {
  int factor = 0;
  std::uint32_t positions = 0;
  int first_member = 0;  // its variables are also written out in a list
};

// Builds each distinct projection once.
class Projections {
 public:
  Projections(const CostFunctionNetwork& network, RegionGraph& regions)
      : network_(network), regions_(regions) {}

  int find(int factor, std::uint32_t positions) {
    // The lengths of runs of axes that are alternately summed out and kept.
    runs_.assign(1, 1);
    for (const int v : network_.scope(network_.factors[factor])) {
      if ((positions & 1) == runs_.size() % 2) runs_.push_back(1);
      runs_.back() *= network_.label_counts[v];
      positions >>= 1;
    }
    const auto [found, is_new] = known_.try_emplace(runs_, static_cast<int>(regions_.projections.size()));
    if (is_new) regions_.projections.push_back(make_projection(network_.factors[factor].size));
    return found->second;
  }

 private:
  RegionGraph::Projection make_projection(int size) {
    using Kind = RegionGraph::Projection::Kind;
    const auto run = [&](std::size_t i) { return static_cast<int>(runs_[i]); };
    if (runs_.size() == 2 && run(1) >= min_row_length) return {Kind::columns, run(0)};
    if (runs_.size() == 3 && run(2) >= min_row_length && run(1) * run(2) >= 4 * min_row_length)
      return {Kind::rows, run(0), run(2)};
    RegionGraph::Projection listed{.label_offsets = {0}, .rest = {0}};
    for (std::size_t i = 0; i < runs_.size(); ++i)
      append_axis(i % 2 == 0 ? listed.rest : listed.label_offsets, run(i), size /= run(i));
    regions_.bytes += 128 + 4.0 * static_cast<double>(listed.rest.size() + listed.label_offsets.size());
    return listed;
  }

  const CostFunctionNetwork& network_;
  RegionGraph& regions_;
  std::u32string runs_;
  std::unordered_map<std::u32string, int> known_;
};

// Returns, for each factor, the distinct sets of several variables that it shares with another factor.
std::vector<Subscope> find_shared_sets(const CostFunctionNetwork& network, std::vector<int>& members,
                                       WorkCounter& counter) {
  std::vector<Subscope> sets;
  if (network.scopes.size() == 2 * network.factors.size()) return sets;
  std::vector<std::uint32_t> common(network.factors.size());
  std::vector<int> overlapping;
  for (int f = 0; f < std::ssize(network.factors); ++f) {
    const std::span scope = network.scope(network.factors[f]);
    for (std::size_t p = 0; p < scope.size(); ++p) {
      if (network.incidences(scope[p]).size() > max_degree) continue;
      for (const CostFunctionNetwork::Incidence incidence : network.incidences(scope[p])) {
        if (common[incidence.factor] == 0) overlapping.push_back(incidence.factor);
        common[incidence.factor] |= 1U << p;
      }
    }
    const Index first = std::ssize(sets);
    for (const int other : overlapping) {
      const std::uint32_t positions = std::exchange(common[other], 0);
      if (other == f || std::has_single_bit(positions) ||
          std::ranges::find(sets.begin() + first, sets.end(), positions, &Subscope::positions) != sets.end())
        continue;
      sets.push_back({f, positions, static_cast<int>(members.size())});
      for (std::size_t p = 0; p < scope.size(); ++p) {
        if ((positions >> p & 1) != 0) members.push_back(scope[p]);
      }
    }
    counter.add_work(20 + 8.0 * static_cast<double>(overlapping.size()));
    overlapping.clear();
  }
  return sets;
}

}  // namespace

RegionGraph::RegionGraph(const CostFunctionNetwork& network, WorkCounter& counter)
    : cost_count(static_cast<int>(network.costs.size())) {
  std::vector<Subscope> sets = find_shared_sets(network, members, counter);
  const auto variables = [&](const Subscope& set) {
    return std::span(members).subspan(set.first_member, std::popcount(set.positions));
  };
  std::ranges::stable_sort(sets, [&](const Subscope& a, const Subscope& b) {
    return std::ranges::lexicographical_compare(variables(a), variables(b));
  });
  counter.add_work(100.0 * static_cast<double>(sets.size()));

  Projections known(network, *this);
  nodes.reserve(network.size() + sets.size() / 2);
  edges.reserve(network.scopes.size() + sets.size());
  const auto edge_count = [&] { return static_cast<int>(edges.size()); };
  auto next = sets.begin();
  for (int v = 0; v < network.size(); ++v) {
    nodes.push_back({network.label_offsets[v], network.label_counts[v], edge_count(), 0, v});
    for (const CostFunctionNetwork::Incidence incidence : network.incidences(v)) {
      const std::span scope = network.scope(incidence);
      edges.push_back({incidence.factor,
                       known.find(incidence.factor, 1U << (std::ranges::find(scope, v) - scope.begin()))});
    }
    nodes.back().end_edge = edge_count();
    while (next != sets.end() && variables(*next)[0] == v) {
      const std::span set = variables(*next);
      Node node{cost_count, 1, edge_count(), 0, -1, next->first_member, static_cast<int>(set.size())};
      for (const int member : set) node.count *= network.label_counts[member];
      for (; next != sets.end() && std::ranges::equal(variables(*next), set); ++next) {
        if (node.count <= max_set_labels)
          edges.push_back({next->factor, known.find(next->factor, next->positions)});
      }
      node.end_edge = edge_count();
      if (node.end_edge == node.first_edge) continue;
      nodes.push_back(node);
      cost_count += node.count;
    }
    counter.add_work(50.0 * (edge_count() - nodes.back().first_edge));
  }
  bytes += static_cast<double>(nodes.size() * sizeof(Node) + edges.size() * sizeof(Edge) +
                               4 * members.size() + projections.size() * sizeof(Projection));
}

}  // namespace factorloom::search::bnb
