#include "factorloom/elimination/tree_inference.hpp"

#include <algorithm>
#include <map>

#include "elimination.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

class TreeInference {
 public:
  TreeInference(const Run& run, const ReducedModel& model, const CliqueTree& tree,
                const EliminationSteps& steps, Algebra algebra)
      : run_(run),
        query_(run.query()),
        model_(model),
        tree_(tree),
        elimination_(run, model, tree, steps, algebra),
        counter_(run, "junction_tree", infinity) {}

  Result solve() {
    const int first_minimized =
        tree_.size() - (query_.task == Task::marginal_map ? count_query_variables() : 0);
    const double total = elimination_.collect(first_minimized);
    if (total == infinity) return {.status = Status::infeasible};
    Result result{.status = Status::exact};
    switch (query_.task) {
      case Task::map:
        result.labels = to_model_labels(decode_best_labels(0));
        break;
      case Task::min_marginals:
        result.labels = to_model_labels(decode_best_labels(0));
        result.min_marginals = distribute(infinity, 0, result.factor_marginals);
        for (double& value : result.min_marginals.flat()) value += total;
        break;
      case Task::m_best:
        result.labelings = find_m_best();
        break;
      case Task::marginal_map:
        result.labels = mask_summed_variables(to_model_labels(decode_best_labels(first_minimized)));
        result.energy = total;
        break;
      case Task::marginals:
        if (query_.factor_marginals) result.factor_marginals = make_factor_marginals(run_.model());
        result.marginals = distribute(0, 1, result.factor_marginals);
        if (query_.factor_marginals) add_small_factor_marginals(result);
        result.log_z = -total;
        break;
      case Task::samples:
        result.labelings = draw_samples();
        [[fallthrough]];
      case Task::log_z:
        result.log_z = -total;
    }
    return result;
  }

 private:
  int count_query_variables() const {
    std::vector<bool> is_queried(tree_.size());
    for (const Variable v : query_.variables) {
      if (!model_.is_fixed(v)) is_queried[tree_.positions[v]] = true;
    }
    return static_cast<int>(std::ranges::count(is_queried, true));
  }

  std::vector<Label> mask_summed_variables(const std::vector<Label>& labels) const {
    std::vector<Label> kept(labels.size(), -1);
    for (const Variable v : query_.variables) kept[v] = labels[v];
    return kept;
  }

  std::vector<Label> to_model_labels(Labels labels) const {
    std::vector<Label> all(model_.variable_count());
    for (Variable v = 0; v < std::ssize(all); ++v)
      all[v] = model_.labels(v)[model_.is_fixed(v) ? 0 : labels[tree_.positions[v]]];
    return all;
  }

  // Assigns the variables from `end - 1` down to `first`, each by `choose(variable, energies)`.
  template <class Choose>
  void backtrack(std::vector<Label>& labels, int first, int end, const Choose& choose) {
    for (int variable = end - 1; variable >= first; --variable) {
      elimination_.conditional(variable, labels, energies_);
      labels[variable] = choose(variable, energies_);
    }
  }

  std::vector<Label> decode_best_labels(int first) {
    std::vector<Label> labels(tree_.size());
    backtrack(labels, first, tree_.size(),
              [](int, std::span<double> energies) { return best_label(energies); });
    return labels;
  }

  std::vector<Labeling> draw_samples() {
    Random random(run_.control().seed);
    std::vector<Labeling> drawn(query_.count);
    std::vector<Label> labels(tree_.size());
    for (Labeling& sample : drawn) {
      backtrack(labels, 0, tree_.size(),
                [&](int, std::span<double> energies) { return draw_label(energies, random.uniform()); });
      sample.labels = to_model_labels(labels);
      counter_.add_work(10.0 * (1 + tree_.size()));
    }
    return drawn;
  }

  // Each labeling after the first deviates from an earlier one at one variable, and is optimal for the
  // remaining variables (Lawler 1972). The messages give the exact cost of each deviation.
  std::vector<Labeling> find_m_best() {
    struct Deviation {
      Index from = -1;
      int variable = 0;
      Label label = 0;
    };
    std::multimap<double, Deviation> queue{{0, {.variable = tree_.size()}}};
    std::vector<Labeling> found;
    while (!queue.empty() && std::ssize(found) < query_.count) {
      const double reduced_cost = queue.begin()->first;
      const Deviation next = queue.extract(queue.begin()).mapped();
      std::vector<Label> labels = next.from < 0 ? std::vector<Label>(tree_.size()) : found[next.from].labels;
      if (next.from >= 0) labels[next.variable] = next.label;
      backtrack(labels, 0, next.variable, [&](int variable, std::span<double> energies) {
        const Label best = best_label(energies);
        for (Label l = 0; l < std::ssize(energies); ++l) {
          if (l == best || energies[l] == infinity) continue;
          queue.insert({reduced_cost + (energies[l] - energies[best]), {std::ssize(found), variable, l}});
          if (std::ssize(queue) > query_.count - std::ssize(found)) queue.erase(std::prev(queue.end()));
        }
        return best;
      });
      found.push_back({std::move(labels)});
      counter_.add_work(50.0 * (1 + tree_.size()));
    }
    for (Labeling& labeling : found) labeling.labels = to_model_labels(labeling.labels);
    return found;
  }

  LabelTable distribute(double removed, double fixed, std::vector<std::vector<double>>& factor_marginals) {
    LabelTable table(LabelLayout(run_.model()), removed);
    for (Variable v = 0; v < table.size(); ++v) {
      if (model_.is_fixed(v)) table[v][model_.labels(v)[0]] = fixed;
    }
    elimination_.distribute(table, factor_marginals);
    return table;
  }

  // Fills in the marginals of the factors that belong to no clique.
  void add_small_factor_marginals(Result& result) const {
    for (const ReducedModel::Term& term : model_.terms()) {
      if (term.group >= 0 && term.axes.empty())
        result.factor_marginals[term.group][term.group_offset + term.base] = 1;
    }
    for (Index g = 0; g < std::ssize(result.factor_marginals); ++g) {
      double* table = result.factor_marginals[g].data();
      run_.model().groups()[g].scopes.for_each([&](Index, Scope scope) {
        if (scope.empty()) *table = 1;
        if (scope.size() == 1) std::ranges::copy(result.marginals[scope[0]], table);
        table += static_cast<Index>(table_size(run_.model().label_counts(scope)));
      });
    }
  }

  const Run& run_;
  const Query& query_;
  const ReducedModel& model_;
  const CliqueTree& tree_;
  Elimination elimination_;
  WorkCounter counter_;
  std::vector<double> energies_;
};

}  // namespace

Result solve_on_clique_tree(const Run& run, const ReducedModel& model, const CliqueTree& tree,
                            const EliminationSteps& steps) {
  const Task task = run.query().task;
  if (get_semiring(task) == Semiring::min)
    return TreeInference(run, model, tree, steps, Algebra::min_sum).solve();
  try {
    if (task != Task::marginal_map)
      return TreeInference(run, model, tree, steps, Algebra::sum_product).solve();
  } catch (const OutOfRange&) {
    // Retry below in the log domain.
  }
  return TreeInference(run, model, tree, steps, Algebra::log_sum).solve();
}

}  // namespace factorloom
