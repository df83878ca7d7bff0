#include "factorloom/analysis/layered_encoding.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "layers.hpp"

namespace factorloom::ishikawa {
namespace {

// The nodes of variable v start at offset(v) - v, for label 1.
class SparseLayers {
 public:
  SparseLayers(const Run& run, Index edge_count)
      : unaries_(gather_unaries(run.model(), run.query().evidence)) {
    edges_.reserve(edge_count);
    WorkCounter work(run);
    work.defer_poll(1e7);
    for_each_layered_encoding(run.model(), [&](Scope scope, const LayeredEncoding& encoding, double weight) {
      for (Label a = 0; a < std::ssize(encoding.first); ++a)
        unaries_[scope[0]][a] += weight * encoding.first[a];
      for (Label b = 0; b < std::ssize(encoding.second); ++b)
        unaries_[scope[1]][b] += weight * encoding.second[b];
      for (const LayeredEncoding::CrossEdge& edge : encoding.cross_edges) {
        edges_.push_back({{get_node(scope[0], edge.i), get_node(scope[1], edge.j)},
                          {network_scale * weight * edge.forward, network_scale * weight * edge.backward}});
      }
      rounding_error_ += weight * encoding.error;
      work.add_work(10 * static_cast<double>(encoding.first.size() + encoding.cross_edges.size()));
    });
  }

  Cut solve(const Run& run, FlowStart start) && {
    std::vector<double> supplies(unaries_.layout().size() - unaries_.size());
    for (Variable v = 0; v < unaries_.size(); ++v) {
      if (!add_unaries(v, start != FlowStart::careful, supplies)) return {{.status = Status::infeasible}};
    }
    SparseNetwork network(std::ssize(supplies), std::move(edges_));
    if (!network.set_supplies(std::move(supplies))) return {{.status = Status::infeasible}};
    MaxFlow<SparseNetwork> flow;
    const bool finished = flow.solve(network, start, make_interrupt_callback(run, solver_name));
    std::vector<Label> labels(unaries_.size());
    for (Variable v = 0; v < unaries_.size(); ++v) {
      for (Label l = 1; l < std::ssize(unaries_[v]); ++l)
        labels[v] += flow.sides()[get_node(v, l)] > 0 ? 1 : 0;
    }
    return {make_cut_result(run, finished, std::move(labels)), network.rounding_scale() / network_scale,
            rounding_error_};
  }

 private:
  SparseNetwork::Node get_node(Variable v, Label at_least) const {
    return static_cast<SparseNetwork::Node>(unaries_.layout().offset(v) - v + at_least - 1);
  }

  // The unary of label l is the capacity of the arc from node l + 1 to node l. With `as_differences` these
  // arcs start saturated, which is much faster but subtracts the costs of adjacent labels.
  bool add_unaries(Variable v, bool as_differences, std::vector<double>& supplies) {
    const std::span<double> row = unaries_[v];
    const auto last = static_cast<Label>(row.size() - 1);
    const double minimum = std::ranges::min(row);
    if (minimum == infinity || last == 0) return minimum < infinity;
    for (double& energy : row) energy = network_scale * (energy - minimum);
    supplies[get_node(v, 1)] -= row[0];
    supplies[get_node(v, last)] += row[last];
    for (Label l = 1; l < last; ++l) {
      const double flow = as_differences && row[l] < infinity ? row[l] : 0;
      supplies[get_node(v, l)] += flow;
      supplies[get_node(v, l + 1)] -= flow;
      edges_.push_back({{get_node(v, l), get_node(v, l + 1)}, {infinity, row[l] - flow}});
    }
    return true;
  }

  LabelTable unaries_;
  SparseNetwork::Edges edges_;
  double rounding_error_ = 0;
};

}  // namespace

Cut solve_sparse(const Run& run, Index edge_count, FlowStart start) {
  return SparseLayers(run, edge_count).solve(run, start);
}

}  // namespace factorloom::ishikawa
