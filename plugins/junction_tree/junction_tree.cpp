#include "factorloom/solvers/junction_tree.hpp"

#include <algorithm>

#include "factorloom/elimination/tree_inference.hpp"
#include "factorloom/elimination/treewidth_check.hpp"
#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"

namespace factorloom {
namespace {

// The result of the first search for an order. It is reused while changes of values leave the graph equal.
struct OrderLayout {
  InteractionGraph graph;
  double search_fraction = 0;
  Ordering ordering;
};

Ordering get_ordering(const Run& run, const InteractionGraph& graph, double search_fraction) {
  const auto layout = run.get_layout<OrderLayout>([&] {
    Ordering ordering = find_ordering(graph, search_fraction, run);
    if (ordering.entries == infinity) throw_if_interrupted(run);
    return OrderLayout{graph, search_fraction, std::move(ordering)};
  });
  const bool matches = layout->search_fraction == search_fraction && layout->graph == graph;
  return matches ? layout->ordering : find_ordering(graph, search_fraction, run);
}

// The reduced model and its clique tree, for one set of unaries and evidence.
class Analysis {
 public:
  // The order of `previous`, which may be null, is reused if its cliques have at most doubled in size.
  Analysis(const Run& run, const JunctionTreeOptions& options, const Analysis* previous)
      : model_(run, ReducedModel::Tabulation::deferred) {
    if (model_.is_infeasible()) return;
    std::vector<Variable> variables;
    const InteractionGraph graph = build_interaction_graph(model_, run.query(), variables);
    Ordering ordering;
    if (previous != nullptr && previous->tree_ && graph.is_last.empty()) {
      std::vector<int> retained;
      for (const Variable v : previous->tree_->originals) {
        if (!model_.is_fixed(v))
          retained.push_back(static_cast<int>(std::ranges::lower_bound(variables, v) - variables.begin()));
      }
      ordering = evaluate_ordering(graph, retained);
    }
    if (previous == nullptr || !previous->tree_ || ordering.entries > 2 * previous->entries_) {
      ordering = get_ordering(run, graph, options.search_share * get_pass_count(run.query().task));
    }
    entries_ = ordering.entries;
    if (entries_ == infinity) return;
    for (int& vertex : ordering.vertices) vertex = variables[vertex];
    tree_.emplace(model_, std::move(ordering.vertices));
  }

  // The verdict has no engine yet.
  Verdict make_verdict(const Run& run, double table_bytes) const {
    if (model_.is_infeasible())
      return {.fit = Fit::exact, .reason = "hard constraints forbid every label of a variable"};
    if (!tree_ && run.interrupted())
      return {.fit = Fit::exact,
              .reason = "the time limit ended before an elimination order was found",
              .work = infinity};
    if (!tree_) return Verdict::unsupported("every elimination order found has over 1e16 clique entries");
    const Query& query = run.query();
    const bool returns_labelings = query.task == Task::samples || query.task == Task::m_best;
    const double labelings = returns_labelings ? static_cast<double>(query.count) : 1;
    std::size_t max_clique_size = 1;
    for (const CliqueTree::Clique& clique : tree_->cliques)
      max_clique_size = std::max(max_clique_size, clique.variables.size());
    return {
        .fit = Fit::exact,
        .reason = fmt::format("there is an elimination order of width {}, with {:.3g} entries in its cliques",
                              max_clique_size - 1, entries_),
        .memory = table_bytes + 8 * tree_->peak_entries(query.task) + 8 * std::min(entries_, 2e6) +
                  labelings * (120 + 4.0 * model_.variable_count()),
        .work = get_pass_count(query.task) * (work_per_entry * entries_ + 1000.0 * tree_->size()) +
                table_bytes + labelings * 100 * model_.variable_count()};
  }

  Result solve(const Run& run) {
    if (model_.is_infeasible()) return {.status = Status::infeasible};
    if (!tree_) return {.stopped_by = run.interrupted().value_or(Stop::time)};
    model_.tabulate_deferred(run);
    return solve_on_clique_tree(run, model_, *tree_, make_single_pass_steps(*tree_, run.query().task));
  }

 private:
  // Returns the work of a task, in passes toward the roots.
  static double get_pass_count(Task task) {
    return task == Task::marginals || task == Task::min_marginals || task == Task::marginal_map ? 3 : 1;
  }

  ReducedModel model_;
  std::optional<CliqueTree> tree_;
  double entries_ = 0;
};

}  // namespace

void JunctionTreeOptions::read(OptionReader& reader) {
  reader.read("search_share", search_share,
              "the time for the order search, as a fraction of the elimination time",
              OptionRange::at_least(0).finite());
}

JunctionTree::JunctionTree(const JunctionTreeOptions& options) : options_(validate_options(options)) {}

Verdict JunctionTree::plan(const Run& run) const {
  const double table_bytes = estimate_table_bytes(run);
  reject_high_treewidth(run);
  if (table_bytes > run.control().memory_budget()) return {.fit = Fit::exact, .memory = table_bytes};
  const double setup_work = estimate_setup_work(run.model());
  if (!has_time_for(run, 2 * setup_work)) return too_late(Fit::exact);

  const Control limits = leaving_time_for(run, setup_work);
  const Run planning(run.model(), run.query(), limits);
  auto analysis = std::make_shared<Analysis>(planning, options_, nullptr);
  Verdict verdict = analysis->make_verdict(planning, table_bytes);
  verdict.reusable = true;
  verdict.engine = [analysis, options = options_, table_bytes, used = false](const Run& current) mutable {
    if (std::exchange(used, true)) {
      analysis = std::make_shared<Analysis>(current, options, analysis.get());
      const Verdict now = analysis->make_verdict(current, table_bytes);
      if (now.fit == Fit::unsupported || now.memory > current.control().memory_budget()) {
        throw Refusal("with this evidence, junction_tree needs more than the memory limit");
      }
    }
    return analysis->solve(current);
  };
  verdict.engine = keeping_time({setup_work / 2, setup_work / 3}, std::move(verdict.engine));
  return verdict;
}

}  // namespace factorloom
