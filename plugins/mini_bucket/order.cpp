#include "order.hpp"

#include <algorithm>

#include "factorloom/elimination/clique_tree.hpp"
#include "partition.hpp"

namespace factorloom::mini_bucket {
namespace {

class OrderSelector {
 public:
  OrderSelector(const Run& run, const ReducedModel& model, double work, double bytes)
      : run_(run),
        model_(model),
        work_(work),
        bytes_(bytes),
        graph_(build_interaction_graph(model, run.query(), variables_)) {}

  const InteractionGraph& graph() const { return graph_; }
  const Order& best() const { return best_; }
  bool has_exact_order() const { return min_split_count_ == 0; }

  Order make_order(const Ordering& ordering) const {
    Order order{.positions = std::vector<int>(model_.variable_count(), -1)};
    for (const int vertex : ordering.vertices) {
      order.positions[variables_[vertex]] = static_cast<int>(order.variables.size());
      order.variables.push_back(variables_[vertex]);
      order.label_counts.push_back(graph_.label_counts[vertex]);
    }
    return order;
  }

  // Keeps the order if it splits fewer buckets than the best so far, and returns the work of evaluating it.
  double evaluate(const Ordering& ordering) {
    Order order = make_order(ordering);
    const OrderedTerms terms(model_, order.positions, run_);
    double work_done = 0;
    for (double entries = first_entries_;; entries /= 2) {
      const Partition partition(terms, order.label_counts, entries, run_);
      work_done +=
          600.0 * static_cast<double>(terms.terms.size()) + 2.0 * static_cast<double>(terms.values.size());
      const double passes = partition.is_exact ? 1 : passes_per_round;
      if (entries > 1 && (partition.bytes > bytes_ || passes * partition.pass_work > 0.7 * work_)) {
        entries = std::min(entries, std::exp2(std::ceil(std::log2(partition.largest))));
        continue;
      }
      if (const auto splits = std::ssize(partition.clusters) - std::ssize(partition.buckets);
          splits < min_split_count_) {
        min_split_count_ = splits;
        best_ = std::move(order);
        first_entries_ = std::min(max_cluster_entries, 2 * entries);
      }
      return work_done;
    }
  }

 private:
  const Run& run_;
  const ReducedModel& model_;
  double work_;
  double bytes_;
  std::vector<Variable> variables_;  // by vertex
  InteractionGraph graph_;
  Order best_;
  Index min_split_count_ = std::numeric_limits<Index>::max();
  double first_entries_ = max_cluster_entries;
};

}  // namespace

Order choose_order(const Run& run, const ReducedModel& model, double work, double bytes) {
  const Control limits = run.nested(0.1);
  const Run search(run.model(), run.query(), limits);
  const double budget = std::min(work / 15, 3e9);
  OrderSelector selector(run, model, work, bytes);
  Ordering min_width = find_budgeted_ordering(selector.graph(), budget, bytes, 0, search);
  const bool can_try_several = min_width.work + 1e4 * static_cast<double>(model.terms().size()) < budget / 2;
  if (!can_try_several || min_width.entries < 1e6 || search.interrupted())
    return selector.make_order(min_width);

  double work_done = min_width.work + selector.evaluate(min_width);
  for (int seed = 1;
       seed < 100 && work_done < budget / 2 && !selector.has_exact_order() && !search.interrupted(); ++seed) {
    Ordering other = find_budgeted_ordering(selector.graph(), budget / 2, bytes, seed, search);
    work_done += other.work + selector.evaluate(other);
    if (other.entries < min_width.entries) min_width = std::move(other);
  }
  // This search holds several graphs at once.
  const bool fits = 2e4 * static_cast<double>(min_width.vertices.size()) < bytes;
  if (!selector.has_exact_order() && min_width.entries < 1e14 && fits && !search.interrupted())
    selector.evaluate(improve_ordering(selector.graph(), min_width.vertices, budget / 2, 0, search));
  return selector.best();
}

}  // namespace factorloom::mini_bucket
