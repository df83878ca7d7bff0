#include "factorloom/solvers/moves.hpp"

#include <numeric>

#include "factorloom/analysis/distance_form.hpp"
#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/extremes.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "graph_expansion.hpp"
#include "grid_expansion.hpp"
#include "sparse_moves.hpp"

namespace factorloom {
namespace moves {
namespace {

Label get_max_label_count(const Model& model) {
  if (model.variable_count() == 0) return 0;
  return model.common_label_count() > 0 ? model.common_label_count() : std::ranges::max(model.label_counts());
}

// Estimates the time to set up and to build the network of a move on a fraction of the variables.
double estimate_network_time_ns(const Model& model, double free_fraction) {
  return (50 + 100 * free_fraction) * static_cast<double>(model.variable_count() + model.factor_count());
}

// The current labeling, and the loop that applies moves to it.
class Descent {
 public:
  Descent(const Run& run, std::string_view solver, const MoveOptions& options)
      : run_(run), solver_(solver), options_(options) {}

  /// Starts from `Query::start`, or else from the minimum unaries, and replaces labels that the unaries
  /// forbid. Returns false if they forbid all labels of a variable.
  bool initialize(const UnaryRows& unaries) {
    const bool is_given = !run_.query().start.empty();
    labels = run_.query().start;
    labels.resize(unaries.size());
    std::vector<double> row;
    for (Variable v = 0; v < unaries.size(); ++v) {
      if (is_given && unaries(v, labels[v]) < infinity) continue;
      unaries.read(v, row);
      const double minimum = extremes(row).lowest;
      if (minimum == infinity) return false;
      labels[v] = static_cast<Label>(std::ranges::find(row, minimum) - row.begin());
    }
    energy_ = run_.model().energy(labels);
    return true;
  }

  // Calls `try_move(i)` cyclically for i below `move_count`, until no move improves the labeling.
  template <class TryMove>
  Result run_cycles(Index move_count, const TryMove& try_move) {
    Incumbent incumbent(run_.scale());
    incumbent.update(labels, energy_);
    Index stalled_count = 0;
    IterationDriver driver(run_, {.max_iterations = options_.max_cycles});  // `interrupted` reports each move
    const Stop stop = driver.run([&]() -> IterationOutcome {
      ++cycle_;
      bool has_improved = false;
      for (Index i = 0; i < move_count && stalled_count < move_count && !interrupted(); ++i) {
        const EnergyChange change = try_move(i);
        has_improved |= change.is_improvement();
        stalled_count = change.is_improvement() ? 1 : stalled_count + 1;  // repeating a move cannot improve
        energy_ = change.forbidden == 0 ? energy_ + change.finite : run_.model().energy(labels);
      }
      if (has_improved) incumbent.update(labels, run_.model().energy(labels));
      return {.stop = stalled_count < move_count ? run_.interrupted()
                                                 : run_.interrupted().value_or(Stop::converged)};
    });
    return make_result(std::move(incumbent), stop, driver.iteration_count());
  }

  // Returns the energy without the constant terms, against which rounding errors are compared.
  double get_variable_energy() const { return energy_ - run_.scale().constant; }

  std::vector<Label> labels;
  const std::function<bool()> interrupted = [this] {
    run_.report({.solver = solver_, .iteration = cycle_, .energy = energy_});
    return run_.interrupted().has_value();
  };

 private:
  const Run& run_;
  std::string_view solver_;
  MoveOptions options_;
  double energy_ = infinity;
  Index cycle_ = 0;
};

// In sorted order, a region would change its label in many small steps, so the order is random.
std::vector<Label> make_label_order(const Run& run) {
  std::vector<Label> order(get_max_label_count(run.model()));
  std::iota(order.begin(), order.end(), 0);
  Random(run.control().seed).shuffle(order);
  return order;
}

// Returns an engine that initializes a `Descent` and returns `improve(run, unaries, descent)`.
template <class Improve>
Engine make_descent_engine(std::string_view solver, const MoveOptions& options, Improve improve) {
  return [=](const Run& run) {
    const UnaryRows unaries(run.model(), run.query().evidence);
    Descent descent(run, solver, options);
    if (!descent.initialize(unaries)) return Result{.status = Status::infeasible};
    if (!descent.interrupted()) return improve(run, unaries, descent);
    return Result{.status = Status::approximate,
                  .stopped_by = run.interrupted().value_or(Stop::time),
                  .labels = std::move(descent.labels)};
  };
}

Result expand_sparse(const Run& run, const UnaryRows& unaries, Descent& descent) {
  SparseMoves moves(run.model(), unaries, descent.labels);
  std::vector<Variable> all(unaries.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<Label> order = make_label_order(run);
  return descent.run_cycles(std::ssize(order), [&](Index i) {
    return moves.try_move(all, SparseMoves::current, order[i], descent.get_variable_energy(),
                          descent.interrupted);
  });
}

Verdict plan_graph(const Run& planned, const MoveOptions& options, const CommonDistance& common) {
  const Model& model = planned.model();
  const double memory =
      GraphExpansion::estimate_memory_bytes(model) + UnaryRows::bytes(model, planned.query().evidence);
  const auto expand = [=](const Run& run, const UnaryRows& unaries, Descent& descent) {
    GraphExpansion moves(run.model(), common, unaries, run.control().memory_budget() - memory,
                         descent.labels);
    const std::vector<Label> order = make_label_order(run);
    return descent.run_cycles(common.label_count, [&](Index i) {
      return moves.expand_label(order[i], descent.get_variable_energy(), descent.interrupted);
    });
  };
  return {
      .fit = Fit::approximate,
      .reason = "the graph's costs are one metric distance, so minimum cuts find large moves",
      .memory = memory,
      .work = 60.0 * common.label_count * static_cast<double>(model.variable_count() + model.factor_count()),
      .engine = keeping_time({.last = estimate_network_time_ns(model, 0.5)},
                             make_descent_engine("expansion", options, expand)),
      .reusable = true};
}

Verdict plan_grid(const Run& planned, const MoveOptions& options, const MetricGrid& grid) {
  const Model& model = planned.model();
  const auto label_count = static_cast<double>(model.total_label_count());
  const double memory =
      GridExpansion::estimate_memory_bytes(grid) + UnaryRows::bytes(model, planned.query().evidence);
  const auto expand = [=](const Run& run, const UnaryRows& unaries, Descent& descent) {
    GridExpansion moves(grid, unaries.values(), make_label_order(run), run.control().memory_budget() - memory,
                        descent.labels);
    return descent.run_cycles(grid.view.block.label_count(),
                              [&](Index i) { return moves.expand_label(i, descent.interrupted); });
  };
  return {.fit = Fit::approximate,
          .reason = "the grid's costs are metric distances, so minimum cuts find large moves",
          .memory = memory,
          .work = 30 * static_cast<double>(model.total_label_count() * std::ssize(grid.view.distances)),
          .engine = keeping_time(
              {.least = 3 * label_count, .last = 2.5 * label_count + 40.0 * model.variable_count()},
              make_descent_engine("expansion", options, expand))};
}

Result swap_labels(const Run& run, const UnaryRows& unaries, Descent& descent) {
  SparseMoves moves(run.model(), unaries, descent.labels);
  const Index count = get_max_label_count(run.model());
  std::vector<std::vector<Variable>> variables_by_label(count);
  for (Variable v = 0; v < unaries.size(); ++v) variables_by_label[descent.labels[v]].push_back(v);
  std::vector<Variable> members;
  const Index pairs = count * (count - 1) / 2;
  Index time = 0;
  std::vector<Index> changed_at(
      count);  // by label: the last move that changed one of its variables or their neighbors
  // Pairs are ordered by the cyclic distance of their labels, ascending.
  return descent.run_cycles(pairs, [&](Index i) {
    const auto a = static_cast<Label>(i % count);
    const auto b = static_cast<Label>((a + 1 + i / count) % count);
    if (++time - pairs > std::max(changed_at[a], changed_at[b]))
      return EnergyChange{};  // the subproblem is unchanged since its last move
    members.clear();
    std::ranges::merge(variables_by_label[a], variables_by_label[b], std::back_inserter(members));
    const EnergyChange change =
        moves.try_move(members, a, b, descent.get_variable_energy(), descent.interrupted);
    if (change.is_improvement()) {
      variables_by_label[a].clear();
      variables_by_label[b].clear();
      for (const Variable v : members) variables_by_label[descent.labels[v]].push_back(v);
      for (const Variable v : moves.affected()) changed_at[descent.labels[v]] = time;
      changed_at[a] = changed_at[b] = time;
    }
    return change;
  });
}

// `free_fraction` is the fraction of the variables in a typical move.
template <class Improve>
Verdict plan_sparse(const Run& run, const MoveOptions& options, PairCondition condition, double free_fraction,
                    Improve improve) {
  const Model& model = run.model();
  const bool is_expansion = condition == PairCondition::metric;
  const double memory =
      SparseMoves::estimate_memory_bytes(model) + UnaryRows::bytes(model, run.query().evidence);
  if (memory <= run.control().memory_budget()) ModelAnalysis(model).require_condition(condition);
  const double labels = get_max_label_count(model);
  const double tabulation_work = 15 * SparseMoves::count_tabulated_entries(model);
  return {.fit = Fit::approximate,
          .reason = fmt::format("every factor is a pairwise {}, so minimum cuts find large moves",
                                is_expansion ? "metric" : "semi-metric"),
          .memory = memory,
          .work = 200 * labels * static_cast<double>(model.variable_count() + model.factor_count()) +
                  tabulation_work + (is_expansion ? 0 : 40 * labels * labels),
          .engine =
              keeping_time({.least = tabulation_work, .last = estimate_network_time_ns(model, free_fraction)},
                           make_descent_engine(is_expansion ? "expansion" : "swap", options, improve)),
          .reusable = true};
}

}  // namespace
}  // namespace moves

void MoveOptions::read(OptionReader& reader) {
  reader.read("max_cycles", max_cycles, "the maximum number of cycles through all moves",
              OptionRange::at_least(0));
}

Expansion::Expansion(const MoveOptions& options) : options_(validate_options(options)) {}

Verdict Expansion::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it only finds MAP labelings");
  if (auto converted = plan_in_distance_form(*this, run)) return *std::move(converted);
  const auto grid = moves::find_metric_grid(run.model());
  if (grid && grid->is_resolved_by_integers(run)) return moves::plan_grid(run, options_, *grid);
  const auto common = ModelAnalysis(run.model()).get_common_distance();
  if (common && is_metric(common->unit, common->label_count))
    return moves::plan_graph(run, options_, *common);
  return moves::plan_sparse(run, options_, PairCondition::metric, 1, moves::expand_sparse);
}

Swap::Swap(const MoveOptions& options) : options_(validate_options(options)) {}

Verdict Swap::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it only finds MAP labelings");
  const double free_fraction = 2.0 / std::max(2, moves::get_max_label_count(run.model()));
  return moves::plan_sparse(run, options_, PairCondition::semi_metric, free_fraction, moves::swap_labels);
}

}  // namespace factorloom
