#include "factorloom/flow/max_flow.hpp"

#include <hwy/highway.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/push_relabel_max_flow.hpp>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// Capacities are integers, so that every comparison is exact.
struct Problem {
  std::vector<double> supplies;
  SparseNetwork::Edges edges;

  double cut(const std::int32_t* sides) const {
    double sum = 0;
    for (std::size_t v = 0; v < supplies.size(); ++v)
      sum += std::max(0.0, sides[v] > 0 ? supplies[v] : -supplies[v]);
    for (const auto& [ends, capacity] : edges) {
      if ((sides[ends[0]] > 0) != (sides[ends[1]] > 0)) sum += capacity[sides[ends[0]] > 0];
    }
    return sum;
  }
};

double compute_boost_max_flow(const Problem& problem) {
  using Traits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;
  struct Arc {
    long capacity = 0;
    long left = 0;
    Traits::edge_descriptor reverse;
  };
  constexpr double huge = 1e12;
  const std::size_t source = problem.supplies.size();
  const std::size_t sink = source + 1;
  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Arc> graph(sink + 1);
  const auto add = [&](std::size_t from, std::size_t to, double capacity) {
    const auto arc = add_edge(from, to, {static_cast<long>(std::min(capacity, huge))}, graph).first;
    const auto reverse = add_edge(to, from, {.reverse = arc}, graph).first;
    graph[arc].reverse = reverse;
  };
  for (std::size_t v = 0; v < source; ++v) {
    if (problem.supplies[v] > 0) add(source, v, problem.supplies[v]);
    if (problem.supplies[v] < 0) add(v, sink, -problem.supplies[v]);
  }
  for (const auto& [ends, capacity] : problem.edges) {
    for (const int i : {0, 1}) add(ends[i], ends[1 - i], capacity[i]);
  }
  const auto flow = static_cast<double>(
      boost::push_relabel_max_flow(graph, source, sink, get(&Arc::capacity, graph), get(&Arc::left, graph),
                                   get(&Arc::reverse, graph), get(boost::vertex_index, graph)));
  return flow >= huge ? infinity : flow;
}

std::vector<double> draw_supplies(Random& random, Index count) {
  const double density = random.chance(0.5) ? 1 : 0.05;
  const int range = 1 << random.between(1, 10);
  std::vector<double> supplies(count);
  for (double& supply : supplies) supply = random.chance(density) ? random.between(-range, range) : 0;
  return supplies;
}

Problem make_random_graph(Random& random, double infinite_fraction) {
  const int count = random.between(2, 200);
  const int range = 1 << random.between(1, 10);
  const auto capacity = [&] {
    return random.chance(infinite_fraction) ? infinity : std::max(0, random.between(-1, range));
  };
  Problem problem{draw_supplies(random, count)};
  for (double& supply : problem.supplies) {
    if (random.chance(infinite_fraction / 4)) supply = random.chance(0.5) ? infinity : -infinity;
  }
  const int radius = random.chance(0.5) ? count - 1 : std::min(3, count - 1);
  for (int i = random.below(4 * count); i > 0; --i) {
    const int from = random.below(count);
    problem.edges.push_back({{from, (from + random.between(1, radius)) % count}, {capacity(), capacity()}});
  }
  return problem;
}

template <class Amount>
Problem fill_at_random(Random& random, GridNetwork<Amount>& network) {
  const int range = 1 << random.between(1, 10);
  Problem problem{draw_supplies(random, network.node_count())};
  std::ranges::copy(problem.supplies, network.excess());
  for (Index step = 0; step < network.step_count(); ++step) {
    const auto distance = static_cast<int>(network.distance(step));
    for (int v = 0; v + distance < network.node_count(); ++v) {
      const double forward = network.forward(step)[v] = random.below(range);
      const double backward = network.backward(step)[v] = random.below(range);
      problem.edges.push_back({{v, v + distance}, {forward, backward}});
    }
  }
  return problem;
}

FlowStart draw_flow_start(Random& random) { return static_cast<FlowStart>(random.below(3)); }

template <class Amount>
void check_random_grid(Random& random) {
  const Index width = random.between(1, 40);
  const std::vector<Index> choices[] = {
      {1}, {width, 1}, {width, 1, width + 1, width + 2}, {3 * width, width, 1}};
  GridNetwork<Amount> network(width * random.between(1, 20), choices[random.below(4)]);
  Problem problem = fill_at_random(random, network);
  MaxFlow<GridNetwork<Amount>> flow;
  for (int round = 0; round < 2; ++round) {
    REQUIRE(flow.solve(network, draw_flow_start(random)));
    CHECK(problem.cut(flow.sides()) == compute_boost_max_flow(problem));
    const int changed = random.below(network.node_count());
    const int change = random.between(-2000, 2000);
    problem.supplies[changed] += change;
    network.excess()[changed] += change;
  }
}

}  // namespace

TEST_CASE("MaxFlow: sparse cuts equal Boost Graph's with reused flows and infinite capacities") {
  Random random(1);
  int infeasible = 0;
  for (int trial = 0; trial < 400; ++trial) {
    CAPTURE(trial);
    Problem problem = make_random_graph(random, trial % 2 == 0 ? 0 : 0.15);
    SparseNetwork network(std::ssize(problem.supplies), problem.edges);
    MaxFlow<SparseNetwork> flow;
    for (int round = 0; round < 3; ++round) {
      const double expected = compute_boost_max_flow(problem);
      REQUIRE(network.set_supplies(problem.supplies) == (expected < infinity));
      if (expected < infinity) {
        REQUIRE(flow.solve(network, draw_flow_start(random)));
        CHECK(problem.cut(flow.sides()) == expected);
      } else {
        ++infeasible;
      }
      for (int i = 0; i < 5; ++i) {
        problem.supplies[random.below(network.node_count())] = i == 0 ? infinity : random.between(-500, 500);
      }
    }
  }
  CHECK(infeasible > 10);
}

TEST_CASE("MaxFlow: grid cuts equal Boost Graph's for every SIMD target") {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Random random(2);
    for (int trial = 0; trial < 40; ++trial) {
      CAPTURE(trial);
      check_random_grid<std::int32_t>(random);
      check_random_grid<double>(random);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("GridNetwork: sweeps conserve flow and are independent of the thread count") {
  const auto relaxed = [](int threads) {
    const ThreadLimit limit(threads);
    Random random(3);
    GridNetwork<std::int32_t> network(600 * 500, std::vector<Index>{500, 1});
    Problem problem = fill_at_random(random, network);
    network.relax(4, 4);
    for (const auto& [ends, capacity] : problem.edges) {
      const double flow = capacity[0] - network.forward(ends[1] - ends[0] == 1 ? 1 : 0)[ends[0]];
      problem.supplies[ends[0]] -= flow;
      problem.supplies[ends[1]] += flow;
    }
    CHECK(std::equal(problem.supplies.begin(), problem.supplies.end(), network.excess()));
    return problem.supplies;
  };
  CHECK((relaxed(1) == relaxed(2)));
}

TEST_CASE("MaxFlow: an interrupted solve can be resumed") {
  Random random(4);
  GridNetwork<std::int32_t> network(900, std::vector<Index>{30, 1});
  const Problem problem = fill_at_random(random, network);
  MaxFlow<GridNetwork<std::int32_t>> flow;
  int calls = 0;
  CHECK_FALSE(flow.solve(network, FlowStart::careful, [&] { return ++calls > 1; }));
  REQUIRE(flow.solve(network));
  CHECK(problem.cut(flow.sides()) == compute_boost_max_flow(problem));
}
