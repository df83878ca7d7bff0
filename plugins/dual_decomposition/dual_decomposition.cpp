#include "factorloom/solvers/dual_decomposition.hpp"

#include "count_bound.hpp"
#include "count_branching.hpp"
#include "count_repair.hpp"
#include "factorloom/search/conditional_evaluator.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "relaxation.hpp"
#include "subproblems.hpp"

namespace factorloom {
namespace {

/// Nanoseconds for each byte of the solver's state: to set it up, which cannot be interrupted, and for an
/// iteration.
constexpr double setup_work = 0.25;
constexpr double iteration_work = 0.5;
/// On a larger disagreement graph of a cut, branching on one variable gains too little.
constexpr int max_branching_node_count = 2000;

/// Returns the nanoseconds to build and evaluate the first labeling.
double estimate_start_time_ns(const Model& model) {
  return 8 * static_cast<double>(model.total_label_count()) + search::estimate_evaluation_time_ns(model);
}

std::vector<Label> find_min_unary_labels(const Run& run) {
  const LabelTable unaries = gather_unaries(run.model(), run.query().evidence);
  std::vector<Label> labels(unaries.size());
  for (Variable v = 0; v < unaries.size(); ++v) labels[v] = best_label(unaries[v]);
  return labels;
}

/// Returns whether the linear relaxation is solved, and there is a labeling.
bool solve_by_cardinality_relaxation(const Run& run, const DualDecompositionOptions& options, double memory,
                                     dual::SolverState& state) {
  const auto relaxation = dual::CardinalityRelaxation::find(run, options.tolerance, state);
  if (!relaxation) return false;
  const auto bracket = relaxation->search();
  if (state.is_proven() || state.gap_is_within(options.tolerance) || !state.has_time_for(memory * setup_work))
    return true;
  const dual::Subproblems subproblems(run, relaxation->restriction());
  const auto disagreement = dual::DisagreementGraph::build(subproblems, *relaxation, bracket);
  dual::repair_count(run, *relaxation, subproblems, bracket, disagreement, state);
  const bool packs =
      disagreement && !state.gap_is_within(options.branch_above) && dual::is_attractive_cut(subproblems);
  if (packs) dual::bound_disagreement(run, *relaxation, bracket, *disagreement, options.branch_above, state);
  if (relaxation->is_exact() && relaxation->is_convex() &&
      (!packs || disagreement->graph.node_count() <= max_branching_node_count))
    dual::branch_on_count(*relaxation, subproblems, bracket, options.branch_above, state);
  return state.gap_is_within(options.tolerance) ||
         (relaxation->solved_relaxation() && state.energy() < infinity);
}

Index get_max_iterations(const Run& run, const DualDecompositionOptions& options, double memory) {
  constexpr double max_work = 6e10;
  if (options.iterations > 0) return options.iterations;
  if (run.control().time_limit < infinity) return std::numeric_limits<Index>::max();
  return static_cast<Index>(std::clamp(max_work / (1 + memory * iteration_work), 200.0, 20'000.0));
}

Result decompose(const Run& run, const DualDecompositionOptions& options, double memory) {
  if (!has_time_for(run, estimate_start_time_ns(run.model()))) return {.stopped_by = Stop::time};
  dual::SolverState state(run, get_max_iterations(run, options, memory));
  if (!run.query().start.empty()) state.update_incumbent(run.query().start);
  state.update_incumbent(find_min_unary_labels(run));
  try {
    const bool solved = options.exact_parts && solve_by_cardinality_relaxation(run, options, memory, state);
    if (!solved && !state.must_stop() && state.has_time_for(memory * setup_work))
      dual::solve_relaxation(run, options.tolerance, run.control().memory_budget() - memory, state);
  } catch (const Interrupted&) {
    // The set-up was interrupted. The incumbent is still valid, and the result names the cause.
  }
  return state.release_result();
}

}  // namespace

void DualDecompositionOptions::read(OptionReader& reader) {
  constexpr auto non_negative = OptionRange::at_least(0);
  reader.read("iterations", iterations, "the maximum number of iterations; 0 chooses it from the model size",
              non_negative);
  reader.read("tolerance", tolerance, "the relative distance from the linear relaxation at which to stop",
              non_negative);
  reader.read("exact_parts", exact_parts, "search one multiplier for a count on a cut, tree or matching");
  reader.read("branch_above", branch_above,
              "the relative gap above which the bound of such a count is tightened", non_negative);
}

DualDecomposition::DualDecomposition(DualDecompositionOptions options)
    : options_(validate_options(options)) {}

Verdict DualDecomposition::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it supports only MAP queries");
  const double memory = dual::Subproblems::estimate_memory_bytes(run.model());
  const double high_arity_work = wide_factor_cost(run.model(), Semiring::min).work;
  return {
      .fit = Fit::approximate,
      .reason = "the linear relaxation gives a lower bound and guides a search for a labeling",
      .memory = memory,
      .work = 200 * iteration_work * memory,
      .engine = keeping_time(
          {high_arity_work / 3, high_arity_work / 10 + 2 * search::estimate_evaluation_time_ns(run.model())},
          [options = options_, memory](const Run& started) { return decompose(started, options, memory); }),
      .reusable = true};
}

}  // namespace factorloom
