#pragma once

#include <array>
#include <memory>
#include <vector>

#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom::trws {

/// The order in which passes visit a pairwise graph. The level of a variable is one more than the maximum
/// among its neighbors of lower index, so the variables of a level are independent, and level order gives the
/// same result as index order. Levels are split into chunks for threads, and the messages of a chunk are
/// sorted into tiles for SIMD.
struct Schedule {
  /// Messages of one group that go to one position of the scope.
  struct Batch {
    std::int32_t first = 0;  ///< in the arrays of its `Direction`
    std::int32_t lanes = 0;
    int target = 0;
    std::array<Label, 2> label_counts;
    const Operations* operations = nullptr;
    std::unique_ptr<PackedTables> tables;  ///< null unless packing is profitable and fits
  };
  struct Direction {
    std::vector<Index> first_batch{0};  ///< per chunk, and the end
    LargeVector<Batch> batches;
    LargeVector<FactorGraph::Factor> factors;
    LargeVector<Index> indices;
    LargeVector<double> weights;

    /// Returns the tile of a batch, without its input and output rows.
    Tile tile(const Batch& batch) const {
      return {std::span(indices).subspan(batch.first, batch.lanes),
              std::span(weights).subspan(batch.first, batch.lanes), batch.label_counts};
    }
  };
  static constexpr Index max_lanes = 16;

  /// Orders the variables. `add_chunk` must then be called once for each chunk.
  explicit Schedule(const FactorGraph& graph);
  /// Packs tables while they fit in `table_bytes`, and subtracts their size from it.
  void add_chunk(const FactorGraph& graph, double& table_bytes);

  Index chunk_count() const { return std::ssize(first_variable) - 1; }
  Index chunks_added() const { return std::ssize(directions[0].first_batch) - 1; }
  std::span<const Variable> chunk(Index c) const {
    return std::span(variables).subspan(first_variable[c], first_variable[c + 1] - first_variable[c]);
  }

  std::vector<Variable> variables;
  std::vector<Index> first_variable;    ///< per chunk, and the end
  std::vector<Index> first_chunk;       ///< per level, and the end
  std::array<Direction, 2> directions;  ///< backward and forward
};

/// Factor f of a pairwise graph has the edges 2f and 2f + 1.
inline Variable get_other_end(const FactorGraph& graph, FactorGraph::Edge edge) {
  return graph.variable_of(edge ^ 1);
}

}  // namespace factorloom::trws
