// The arguments of bench_graph_cut, solved by Boykov and Kolmogorov's library: in integers if the costs are
// integers.
#include <maxflow.h>

#include <optional>

#include "../timing.hpp"
#include "factorloom/io/npy.hpp"

using namespace factorloom;

namespace {

template <class T>
std::vector<T> to_vector(const Array& array) {
  std::vector<T> values(array.size());
  for (Index i = 0; i < array.size(); ++i) values[i] = static_cast<T>(array[i]);
  return values;
}

bool is_integral(const Array& array) {
  return std::ranges::all_of(to_vector<double>(array),
                             [](double value) { return value == std::floor(value); });
}

// Site by site, which gives the library its best locality.
template <class Graph, class T>
void add_grid_edges(Graph& graph, const Shape& shape, const std::vector<T>& weights) {
  const Shape::Point strides = shape.strides();
  const int rank = shape.rank();
  const auto sites = static_cast<int>(shape.size());
  Shape::Point point{};
  for (int site = 0; site < sites; ++site) {
    for (int axis = rank - 1; axis >= 0; --axis) {
      const T weight = weights[Index{axis} * sites + site];
      if (point[axis] + 1 < shape[axis])
        graph.add_edge(site, site + static_cast<int>(strides[axis]), weight, weight);
    }
    for (int axis = rank - 1; axis >= 0 && ++point[axis] == shape[axis]; --axis) point[axis] = 0;
  }
}

template <class T>
void solve(const Array& unary_array, const Array& weight_array, const std::vector<int>& endpoints) {
  const Shape shape(unary_array.shape().extents().first(unary_array.shape().rank() - 1));
  const auto sites = static_cast<int>(shape.size());
  const std::vector<T> unaries = to_vector<T>(unary_array);
  const std::vector<T> weights = to_vector<T>(weight_array);
  std::optional<maxflow::Graph<T, T, T>> graph;
  std::vector<char> labels;
  double energy = 0;
  const bench::PeakMemory memory;
  const double seconds = bench::measure_min_seconds(1, [&] {
    graph.emplace(sites, static_cast<int>(weights.size()));
    graph->add_node(sites);
    for (Index site = 0; site < sites; ++site)
      graph->add_tweights(site, unaries[2 * site + 1], unaries[2 * site]);
    if (endpoints.empty()) add_grid_edges(*graph, shape, weights);
    for (std::size_t i = 0; i < endpoints.size() / 2; ++i)
      graph->add_edge(endpoints[2 * i], endpoints[2 * i + 1], weights[i], weights[i]);
    energy = graph->maxflow();
    labels.resize(sites);
    for (int site = 0; site < sites; ++site) labels[site] = static_cast<char>(graph->what_segment(site));
  });
  fmt::print(R"({{"seconds": {}, "mb": {}, "energy": {}}})"
             "\n",
             seconds, memory.mb(), energy);
}

}  // namespace

int main(int count, char** arguments) {
  const Array unaries = read_npy(arguments[1]);
  const Array weights = read_npy(arguments[2]);
  const std::vector<int> endpoints = to_vector<int>(count > 3 ? read_npy(arguments[3]) : Array());
  (is_integral(unaries) && is_integral(weights) ? solve<int> : solve<double>)(unaries, weights, endpoints);
}
