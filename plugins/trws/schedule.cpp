#include "schedule.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace factorloom::trws {

Schedule::Schedule(const FactorGraph& graph) : variables(graph.variable_count()) {
  std::vector<Variable> level(graph.variable_count());
  std::vector<Variable> level_offsets(graph.variable_count() + 1);
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    for (const FactorGraph::Edge edge : graph.edges_of(v)) {
      if (const Variable u = get_other_end(graph, edge); u < v) level[v] = std::max(level[v], level[u] + 1);
    }
    ++level_offsets[level[v] + 1];
  }
  std::partial_sum(level_offsets.begin(), level_offsets.end(), level_offsets.begin());
  for (Variable v = 0; v < graph.variable_count(); ++v) variables[level_offsets[level[v]]++] = v;

  constexpr Index edges_per_chunk = 256;
  for (Index i = 0, edges = 0; i < std::ssize(variables); ++i) {
    const bool new_level = i == 0 || level[variables[i]] != level[variables[i - 1]];
    if (new_level) first_chunk.push_back(std::ssize(first_variable));
    if (new_level || edges >= edges_per_chunk) {
      first_variable.push_back(i);
      edges = 0;
    }
    edges += std::max<Index>(1, std::ssize(graph.edges_of(variables[i])));
  }
  first_chunk.push_back(std::ssize(first_variable));
  first_variable.push_back(std::ssize(variables));
}

void Schedule::add_chunk(const FactorGraph& graph, double& table_bytes) {
  using BatchKey = std::tuple<int, int, Label, Label>;
  const std::span<const Variable> senders = chunk(chunks_added());
  std::vector<std::pair<BatchKey, FactorGraph::Factor>> messages;
  for (const bool forward : {false, true}) {
    messages.clear();
    for (const Variable v : senders) {
      for (const FactorGraph::Edge edge : graph.edges_of(v)) {
        if ((get_other_end(graph, edge) > v) != forward) continue;
        const FactorGraph::Factor f = edge / 2;
        const auto count = [&](int position) { return graph.layout().label_count(graph.scope(f)[position]); };
        messages.push_back({{graph.group(f), 1 - edge % 2, count(0), count(1)}, f});
      }
    }
    std::ranges::sort(messages);

    Direction& direction = directions[forward ? 1 : 0];
    for (auto message = messages.begin(); message != messages.end();) {
      const auto [key, first_factor] = *message;
      const auto [group, target, rows, columns] = key;
      const Operations& operations = graph.operations(first_factor);
      Batch batch{
          static_cast<std::int32_t>(direction.factors.size()), 0, target, {rows, columns}, &operations};
      const double size = table_size(batch.label_counts);
      // A large table is vectorized by itself, and a tile would need one copy per lane.
      const Index lanes = size > 1 << 16 && !operations.offers(Semiring::min) ? 1 : max_lanes;
      for (; message != messages.end() && message->first == key && batch.lanes < lanes;
           ++message, ++batch.lanes) {
        direction.factors.push_back(message->second);
        direction.indices.push_back(graph.number(message->second));
        direction.weights.push_back(graph.weight(message->second));
      }
      if (const double bytes = size * batch.lanes * sizeof(double) + sizeof(PackedTables);
          bytes <= table_bytes) {
        batch.tables = operations.prepare(Semiring::min, direction.tile(batch));
        if (batch.tables) table_bytes -= bytes;
      }
      direction.batches.push_back(std::move(batch));
    }
    direction.first_batch.push_back(std::ssize(direction.batches));
  }
}

}  // namespace factorloom::trws
