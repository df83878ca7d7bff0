#include "cutset.hpp"

#include <algorithm>

#include "factorloom/elimination/steps.hpp"

namespace factorloom {
namespace {

constexpr double max_tractable_work = 1e16;

// Returns the work budget for reordering after one more variable. It decreases once the total is intractable.
double get_reordering_budget(double total_work) {
  return std::min({total_work / 50, 2e8, 2e8 * (1e11 / total_work)});
}

}  // namespace

Variable select_cutset_variable(const CliqueTree& tree) {
  double total = 0;
  std::vector<double> scores(tree.size());
  for (const CliqueTree::Clique& clique : tree.cliques) {
    if (clique.separator().empty()) continue;
    total += clique.entries;
    for (const int v : clique.variables) scores[v] += clique.entries;
  }
  for (int v = 0; v < tree.size(); ++v) {
    const double count = tree.label_counts[v];
    if (scores[v] > 0) scores[v] = -std::log1p(-scores[v] / total * (1 - 1 / count)) / std::log(count);
  }
  return tree.originals[std::ranges::max_element(scores) - scores.begin()];
}

Cutset find_cutset(const Run& run, const ReducedModel& model, double max_entries) {
  const Task task = run.query().task;
  const Control search_limits = run.nested(0.15);
  const Run search(run.model(), run.query(), search_limits);
  const double work_per_case = estimate_table_bytes(run);

  std::vector<Variable> variables;
  InteractionGraph graph = build_interaction_graph(model, run.query(), variables);
  Ordering ordering = find_ordering(graph, 0.05, run);
  Cutset best;
  Cutset candidate;
  while (ordering.entries < infinity && !run.interrupted()) {
    const CliqueTree tree(graph, get_depth_first_order(CliqueTree(graph, ordering.vertices)));
    const double min_work =
        candidate.case_count * (work_per_case + estimate_step_work(tree, make_single_pass_steps(tree, task)));
    if (min_work >= std::min(best.work, max_tractable_work)) break;
    if (const auto steps = make_checkpointed_steps(tree, task, max_entries)) {
      candidate.work = candidate.case_count * (work_per_case + estimate_step_work(tree, *steps));
      candidate.peak_entries = std::min(max_entries, tree.peak_entries(task));
      candidate.order.clear();
      for (const int vertex : tree.originals) candidate.order.push_back(variables[vertex]);
      if (candidate.work < best.work) best = candidate;
      if (candidate.work < 1.1 * min_work) break;
    }
    if (graph.edges.empty()) break;
    const int chosen = select_cutset_variable(tree);
    candidate.variables.push_back(variables[chosen]);
    candidate.case_count *= std::exchange(graph.label_counts[chosen], 1);
    std::erase_if(graph.edges,
                  [&](const auto& edge) { return edge.first == chosen || edge.second == chosen; });
    ordering = improve_ordering(graph, tree.originals, get_reordering_budget(min_work),
                                candidate.variables.size(), search);
  }
  best.timed_out = search.interrupted().has_value();
  return best;
}

}  // namespace factorloom
