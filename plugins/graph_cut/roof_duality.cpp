// The network has a node for each literal, which is true on the sink's side, and each edge twice: as it is,
// and mirrored between the negated literals (Boros and Hammer, 2002; Kolmogorov and Rother, 2007).
#include "roof_duality.hpp"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>

#include "factorloom/flow/exactness.hpp"
#include "factorloom/flow/max_flow.hpp"

namespace factorloom::cuts {
namespace {

// Returns nothing if the relaxation, and so the function, is infinite everywhere.
std::optional<SparseNetwork> make_doubled_network(const Quadratic& function) {
  std::vector<double> supplies(function.costs.size());
  for (std::size_t literal = 0; literal < supplies.size(); ++literal) {
    supplies[literal] = network_scale * function.costs[literal] - network_scale * function.costs[literal ^ 1];
    if (std::isnan(supplies[literal])) return {};
  }
  SparseNetwork::Edges edges;
  edges.reserve(2 * function.edges.size());
  for (const auto& [ends, capacity] : function.edges) {
    const double forward = network_scale * capacity[0];
    const double backward = network_scale * capacity[1];
    edges.push_back({{ends[0], ends[1]}, {forward, backward}});
    edges.push_back({{ends[1] ^ 1, ends[0] ^ 1}, {forward, backward}});
  }
  SparseNetwork network(std::ssize(supplies), std::move(edges));
  if (function.constant == infinity || !network.set_supplies(std::move(supplies))) return {};
  return network;
}

// Returns the mean of the function's values on the cut and on its mirror image, minus a bound on the rounding
// error.
double evaluate_relaxation(const Quadratic& function, const std::int32_t* sides) {
  double sum = 0;
  double magnitude = std::abs(function.constant);
  for (const int mirror : {0, 1}) {
    const auto holds = [&](Index literal) { return (sides[literal ^ mirror] > 0) != (mirror == 1); };
    for (Index literal = 0; literal < std::ssize(function.costs); ++literal) {
      if (!holds(literal)) continue;
      sum += function.costs[literal] / 2;
      magnitude += std::abs(function.costs[literal]);
    }
    for (const auto& [ends, capacity] : function.edges) {
      if (holds(ends[0]) != holds(ends[1])) sum += capacity[holds(ends[0]) ? 1 : 0] / 2;
    }
  }
  return function.constant + sum - std::numeric_limits<double>::epsilon() * magnitude;
}

// If both literals of a node are on one side, another minimum cut may still separate them. The residual arcs
// among such nodes are implications, and their strongly connected components decide them as in
// 2-satisfiability.
void resolve_ties(const SparseNetwork& network, std::vector<std::int8_t>& values) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> arcs;
  for (const auto& [ends, capacity] : network.edges()) {
    if (values[ends[0] / 2] >= 0 || values[ends[1] / 2] >= 0) continue;
    for (const int i : {0, 1}) {
      if (capacity[i] == 0) continue;
      arcs.emplace_back(ends[i], ends[1 - i]);
      arcs.emplace_back(ends[1 - i] ^ 1, ends[i] ^ 1);
    }
  }
  using Graph = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, boost::no_property,
                                                   boost::no_property, std::uint32_t, std::size_t>;
  const Graph graph(boost::edges_are_unsorted_multi_pass, arcs.begin(), arcs.end(), network.node_count());
  std::vector<std::uint32_t> component(network.node_count());
  boost::strong_components(
      graph, boost::make_iterator_property_map(component.begin(), get(boost::vertex_index, graph)));
  // An arc means that a false tail implies a false head, and the component index of the head is not higher.
  for (std::size_t node = 0; node < values.size(); ++node) {
    if (values[node] < 0 && component[2 * node] != component[2 * node + 1]) {
      values[node] = component[2 * node] > component[2 * node + 1] ? 1 : 0;
    }
  }
}

}  // namespace

RoofDual solve_roof_duality(const Quadratic& function, double model_constant,
                            const std::function<bool()>& interrupted) {
  RoofDual roof{std::vector<std::int8_t>(function.node_count(), -1)};
  std::optional<SparseNetwork> network;
  MaxFlow<SparseNetwork> flow;
  double value = 0;
  for (const FlowStart start : {FlowStart::cold, FlowStart::careful}) {
    if (interrupted()) return roof;
    network.reset();
    network = make_doubled_network(function);
    if (!network) return {std::move(roof.values), infinity};
    if (!flow.solve(*network, start, interrupted)) return roof;
    value = evaluate_relaxation(function, flow.sides());
    if (is_negligible(network->rounding_scale() / network_scale, value - model_constant)) break;
  }
  roof.lower_bound = value - function.rounding_error;
  bool has_ties = false;
  for (Index node = 0; node < function.node_count(); ++node) {
    const bool is_one = flow.sides()[2 * node] > 0;
    const bool is_zero = flow.sides()[2 * node + 1] > 0;
    if (is_one != is_zero) roof.values[node] = is_one ? 1 : 0;
    has_ties |= is_one == is_zero;
  }
  if (has_ties) resolve_ties(*network, roof.values);
  return roof;
}

}  // namespace factorloom::cuts
