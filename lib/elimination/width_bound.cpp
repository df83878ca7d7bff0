// The treewidth of a graph is at least the minimum degree of any of its minors.
#include "width_bound.hpp"

#include <algorithm>

namespace factorloom {
namespace {

// Grows connected regions of limited size from evenly spaced vertices. Vertices that are not reached get -1.
std::vector<int> grow_regions(const InteractionGraph& graph, int count) {
  constexpr int max_steps = 12;
  std::vector<int> regions(graph.label_counts.size(), -1);
  for (int region = 0; region < count; ++region) regions[std::ssize(regions) * region / count] = region;
  std::vector<Index> capacities(count, std::ssize(regions) / count);
  std::vector<int> before;
  const auto spread = [&](int from, int to) {
    if (regions[to] < 0 && before[from] >= 0 && capacities[before[from]]-- > 0) regions[to] = before[from];
  };
  for (int step = 0; step < max_steps && regions != before; ++step) {
    before = regions;
    for (const auto& [a, b] : graph.edges) {
      spread(a, b);
      spread(b, a);
    }
  }
  return regions;
}

}  // namespace

bool proves_clique_larger_than(const InteractionGraph& graph, double entries) {
  const Label min_label_count = graph.label_counts.empty() ? 0 : std::ranges::min(graph.label_counts);
  if (min_label_count < 2) return false;
  const int width = static_cast<int>(std::log(entries) / std::log(min_label_count));
  if (std::ssize(graph.edges) < width * (width + 1) / 2) return false;

  // Each region becomes one vertex of the minor.
  const auto count = static_cast<int>(std::min<Index>(2 * Index{width}, std::ssize(graph.label_counts)));
  const std::vector<int> regions = grow_regions(graph, count);
  std::vector joined(count, std::vector<char>(count));
  for (const auto& [a, b] : graph.edges) {
    if (regions[a] != regions[b] && regions[a] >= 0 && regions[b] >= 0)
      joined[regions[a]][regions[b]] = joined[regions[b]][regions[a]] = 1;
  }
  std::vector<Index> degrees(count);
  for (int region = 0; region < count; ++region) degrees[region] = std::ranges::count(joined[region], 1);
  for (int left = count; left > width; --left) {
    const auto min_degree = std::ranges::min_element(degrees);
    if (*min_degree >= width) return true;
    for (int region = 0; region < count; ++region)
      degrees[region] -= joined[min_degree - degrees.begin()][region];
    *min_degree = std::numeric_limits<Index>::max();
  }
  return false;
}

}  // namespace factorloom
