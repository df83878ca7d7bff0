#pragma once

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"

namespace factorloom::search::bnb {

/// The nodes on which factors must agree: each variable, and each set of variables that two factors share.
struct RegionGraph {
  /// Maps a factor's entries to a node's labels.
  struct Projection {
    enum class Kind : std::uint8_t { listed, rows, columns };
    Kind kind = Kind::listed;
    int outer = 1;  ///< for rows and columns, the table is outer x labels x inner
    int inner = 1;
    std::vector<int> label_offsets;  ///< if listed, the entries of label l are label_offsets[l] + rest[j]
    std::vector<int> rest;
  };
  struct Edge {
    int factor = 0;
    int projection = 0;
  };
  struct Node {
    int first = 0;  ///< The offset in the costs.
    int count = 0;
    int first_edge = 0;
    int end_edge = 0;
    int variable = -1;  ///< -1 for a set of several
    int first_member = 0;
    int member_count = 0;  ///< of a set
  };

  RegionGraph(const CostFunctionNetwork& network, WorkCounter& counter);
  std::span<const Edge> get_edges(const Node& node) const {
    return std::span(edges).subspan(node.first_edge, node.end_edge - node.first_edge);
  }

  std::vector<Node> nodes;  ///< in the order of a sweep
  std::vector<Edge> edges;
  std::vector<int> members;  ///< the variables of the sets
  std::vector<Projection> projections;
  int cost_count = 0;  ///< the network's costs, and then those of the sets
  double bytes = 0;
};

}  // namespace factorloom::search::bnb
