#pragma once

#include <numeric>
#include <span>

#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// Adjacency lists in compressed sparse row form: the arcs of each node are consecutive in one array. An
/// `Arc` is any plain value, such as a neighbor, a neighbor with an edge index, or an incident factor.
/// `Offset` must be able to hold the number of arcs.
template <class Arc, class Offset = std::int32_t>
class CsrGraph {
 public:
  /// A graph without nodes, to be filled with `append_arc` and `finish_node`.
  CsrGraph() = default;

  /// Builds the graph by counting sort. `for_each_arc(add)` is called twice, and must call `add(node, arc)`
  /// for the same arcs both times. The arcs of a node keep that order.
  template <class ForEachArc>
  CsrGraph(Index node_count, ForEachArc&& for_each_arc) : offsets_(node_count + 2) {
    for_each_arc([&](Index node, const Arc& /*arc*/) { ++offsets_[node + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    arcs_.resize(offsets_.back());
    for_each_arc([&](Index node, const Arc& arc) { arcs_[offsets_[node + 1]++] = arc; });
    offsets_.pop_back();
  }

  /// Adds an arc to the node that the next `finish_node` completes.
  void append_arc(const Arc& arc) { arcs_.push_back(arc); }
  void finish_node() { offsets_.push_back(static_cast<Offset>(arcs_.size())); }
  void reserve(Index node_count, Index arc_count) {
    offsets_.reserve(node_count + 1);
    arcs_.reserve(arc_count);
  }

  Index node_count() const { return std::ssize(offsets_) - 1; }
  Offset arc_count() const { return offsets_.back(); }
  /// The index in `arcs()` of the first arc of a node. `node_count()` gives the end.
  Offset offset(Index node) const { return offsets_[node]; }
  Offset degree(Index node) const { return offsets_[node + 1] - offsets_[node]; }

  std::span<const Arc> operator[](Index node) const {
    return {arcs_.data() + offset(node), arcs_.data() + offset(node + 1)};
  }
  std::span<Arc> operator[](Index node) {
    return {arcs_.data() + offset(node), arcs_.data() + offset(node + 1)};
  }
  std::span<const Arc> arcs() const { return arcs_; }
  std::span<Arc> arcs() { return arcs_; }
  std::span<const Offset> offsets() const { return offsets_; }

 private:
  LargeVector<Offset> offsets_{0};
  LargeVector<Arc> arcs_;
};

}  // namespace factorloom
