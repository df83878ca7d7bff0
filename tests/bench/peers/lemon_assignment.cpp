// bench_lemon_assignment simplex|scaling DIRECTORY, for integer costs. Building the graph is not timed.
#include <lemon/cost_scaling.h>
#include <lemon/network_simplex.h>
#include <lemon/static_graph.h>

#include "../assignment_files.hpp"
#include "../timing.hpp"

namespace {

using Graph = lemon::StaticDigraph;

template <class Algorithm>
void time_lemon(const bench::AssignmentFiles& files, bool bounded) {
  const bench::PeakMemory memory;
  const std::size_t size = files.costs.size() / files.count;
  const bool dense = files.starts.empty();
  std::vector<std::pair<int, int>> arcs;
  for (int row = 0; row < files.rows; ++row) {
    for (int k = 0; k < (dense ? files.columns : files.starts[row + 1] - files.starts[row]); ++k) {
      arcs.emplace_back(row, files.rows + (dense ? k : files.targets[files.starts[row] + k]));
    }
  }
  Graph graph;
  graph.build(files.rows + files.columns, arcs.begin(), arcs.end());
  Graph::NodeMap<int> supply(graph, -1);
  for (int row = 0; row < files.rows; ++row) supply[Graph::node(row)] = 1;
  Graph::ArcMap<long> cost(graph);

  double seconds = 0;
  double total = 0;
  for (int k = 0; k < files.count; ++k) {
    for (int arc = 0; arc < graph.arcNum(); ++arc)
      cost[Graph::arc(arc)] = static_cast<long>(files.costs[k * size + arc]);
    Algorithm algorithm(graph);
    algorithm.supplyMap(supply).costMap(cost);
    if (bounded) algorithm.upperMap(lemon::constMap<Graph::Arc>(1));
    seconds += bench::measure_min_seconds(1, [&] { algorithm.run(); });
    total += static_cast<double>(algorithm.totalCost());
  }
  fmt::print(R"({{"seconds": {}, "mb": {}, "cost": {}}})", seconds / files.count, memory.mb(), total);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const bench::AssignmentFiles files(arguments.at(2));
  arguments.at(1) == "simplex" ? time_lemon<lemon::NetworkSimplex<Graph, int, long>>(files, false)
                               : time_lemon<lemon::CostScaling<Graph, int, long>>(files, true);
}
