#include "residual.hpp"

namespace factorloom::assignment {

ResidualGraph::ResidualGraph(const AssignmentProblem& problem, const Assignment& optimum)
    : problem_(problem),
      optimum_(optimum),
      column_nodes_(problem.columns, hub()),
      distances_(hub() + 1, infinity) {
  heap_.reserve(hub() + 1);
  // An arc from the hub leaves the column of a row unmatched, or assigns it to an unmatched row.
  std::vector<double> from_hub(hub(), infinity);
  for (int row = 0; row < problem.rows; ++row) {
    const int column = optimum.column_of_row[row];
    if (column < 0) continue;
    column_nodes_[column] = row;
    from_hub[row] = std::max(problem.unmatched_column[column] - optimum.column_duals[column], 0.0);
  }
  for (int row = 0; row < problem.rows; ++row) {
    if (optimum.column_of_row[row] >= 0) continue;
    problem.for_each_entry(row, [&](Index entry, int column) {
      const double length = reduced_cost(row, entry, column);
      const int head = column_nodes_[column];
      if (head != hub()) {
        from_hub[head] = std::min(from_hub[head], length);
      } else if (length < within_hub_.extra_cost) {
        within_hub_ = {row, length};
      }
    });
  }
  for (int row = 0; row < problem.rows; ++row) {
    if (from_hub[row] < infinity) hub_arcs_.push_back({from_hub[row], row});
  }
}

double ResidualGraph::search(int source, double limit, bool until_return) {
  for (const int node : reached_) distances_[node] = infinity;
  reached_.assign(1, source);
  distances_[source] = 0;
  heap_.clear();
  heap_.push(source, 0);
  double cycle = limit;
  while (!heap_.empty() && heap_.top().key < limit) {
    const Heap::Item tail = heap_.pop();
    for_each_arc(tail.node, [&](int head, double length) {
      const double distance = tail.key + length;
      if (head == source) cycle = std::min(cycle, distance);
      if (distance >= std::min(limit, distances_[head])) return;
      if (distances_[head] == infinity) reached_.push_back(head);
      distances_[head] = distance;
      heap_.push(head, distance);
    });
    if (until_return) limit = cycle;
  }
  return cycle;
}

void ResidualGraph::keep_arcs_below(double limit) {
  LargeVector<Heap::Item> arcs;
  std::vector<Index> starts = {0};
  for (int tail = 0; tail <= hub(); ++tail) {
    if (get_row_node(tail < hub() ? tail : -1) == tail) {
      for_each_arc(tail, [&](int head, double length) {
        if (length < limit) arcs.push_back({length, head});
      });
    }
    starts.push_back(std::ssize(arcs));
  }
  short_arcs_ = std::move(arcs);
  short_starts_ = std::move(starts);
}

ResidualGraph::Change ResidualGraph::find_cheapest_change(WorkCounter& counter) {
  Change best = within_hub_;
  double arc_limit = infinity;
  for (int row = 0; row < problem_.rows && best.extra_cost > 0 && !counter.must_stop(0); ++row) {
    if (get_row_node(row) == hub()) continue;
    if (best.extra_cost < arc_limit / 4) keep_arcs_below(arc_limit = best.extra_cost);
    const double cycle = search(row, best.extra_cost, true);
    if (cycle < best.extra_cost) best = {row, cycle};
    const Index arcs = short_starts_.empty() ? std::ssize(problem_.costs) : std::ssize(short_arcs_);
    const Index mean_degree = arcs / problem_.rows;
    counter.count_work(static_cast<double>(std::ssize(reached_) * (4 + mean_degree)));
  }
  return best;
}

}  // namespace factorloom::assignment
