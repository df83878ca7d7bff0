#include "factorloom/solvers/qpbo.hpp"

#include "factorloom/analysis/cost_quantum.hpp"
#include "factorloom/error.hpp"
#include "factorloom/flow/exactness.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "reduction.hpp"
#include "roof_duality.hpp"

namespace factorloom {
namespace {

using cuts::BinaryChoice;

constexpr std::string_view solver_name = "qpbo";

double estimate_qpbo_bytes(double variables, double edges) {
  return SparseNetwork::estimate_memory_bytes(2 * variables, 2 * edges) + 100 * variables + 100 * edges;
}

Persistency find_persistent_labels(const Run& run, const BinaryChoice& choice,
                                   const std::function<bool()>& interrupted) {
  const Model& model = run.model();
  cuts::Quadratic function(choice.node_count);
  add_unaries(function, model, choice, run.query().evidence);
  cuts::RoofDual roof{std::vector<std::int8_t>(choice.node_count, -1)};
  try {
    add_factors(function, run, choice, cuts::Accept::anything, run);
    // Parallel edges can cancel, which tightens the bound.
    if (cuts::may_have_parallel_edges(model) && std::ranges::any_of(function.edges, cuts::repels) &&
        !interrupted())
      function.merge_parallel_edges();
    roof = solve_roof_duality(function, run.scale().constant, interrupted);
  } catch (const Interrupted&) {
    roof.lower_bound = -infinity;  // and no variable is persistent
  }
  Persistency found{choice.labels[0], roof.lower_bound};
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (choice.literals[v] == cuts::never) continue;
    const int value = roof.values[choice.literals[v] / 2];
    found.labels[v] = value < 0 ? -1 : choice.labels[value][v];
  }
  return found;
}

// Writes the persistent labels into `labeling`, unless that raises its energy through rounding.
void apply_persistent_labels(const Model& model, Labeling& labeling, Labels persistent) {
  std::vector<Label> labels = labeling.labels;
  for (std::size_t v = 0; v < labels.size(); ++v) labels[v] = persistent[v] < 0 ? labels[v] : persistent[v];
  if (const double energy = model.energy(labels); energy <= labeling.energy)
    labeling = {std::move(labels), energy};
}

Labeling make_initial_labeling(const Run& run) {
  std::vector<Label> labels = run.query().start;
  if (labels.empty()) {
    const LabelTable unaries = gather_unaries(run.model(), {});
    for (Variable v = 0; v < unaries.size(); ++v) labels.push_back(best_label(unaries[v]));
  }
  for (const auto [variable, label] : run.query().evidence) labels[variable] = label;
  const double energy = run.model().energy(labels);
  return {std::move(labels), energy};
}

// Fixing some of the undecided variables breaks frustrated cycles, so that more of the others become
// persistent (Rother, Kolmogorov, Lempitsky and Szummer, 2007). The fraction of free variables varies,
// because the best value is not known.
Result solve_qpbo(const Run& run, const QpboOptions& options) {
  const Model& model = run.model();
  const auto interrupted = make_interrupt_callback(run, solver_name);
  const Persistency persistency = find_persistent_labels(run, BinaryChoice(model), interrupted);
  if (persistency.lower_bound == infinity) return {.status = Status::infeasible};
  Labeling current = make_initial_labeling(run);
  apply_persistent_labels(model, current, persistency.labels);
  Incumbent incumbent(run.scale(), [&] { return get_cost_quantum(model); });
  incumbent.update(current.labels, current.energy);
  incumbent.raise_bound(persistency.lower_bound);
  if (!std::ranges::contains(persistency.labels, -1))
    return make_result(std::move(incumbent), Stop::finished, 0);
  if (options.patience == 0)
    return make_result(std::move(incumbent), run.interrupted().value_or(Stop::converged), 0);

  constexpr double free_fractions[] = {0.5, 0.8, 0.3, 0.65, 0.9, 0.15};
  Random random(run.control().seed);
  Index stalled_count = 0;
  IterationDriver driver(
      run, {.solver = solver_name, .max_iterations = options.max_iterations, .incumbent = &incumbent});
  const Stop stop = driver.run([&]() -> IterationOutcome {
    const double free_fraction = free_fractions[driver.iteration_count() % std::ssize(free_fractions)];
    std::vector<Label> proposal = current.labels;
    for (Variable v = 0; v < model.variable_count(); ++v) {
      if (persistency.labels[v] < 0 && random.chance(free_fraction)) proposal[v] ^= 1;
    }
    const BinaryChoice choice(current.labels, std::move(proposal));
    apply_persistent_labels(model, current, find_persistent_labels(run, choice, [&] {
                                              return run.interrupted().has_value();
                                            }).labels);
    stalled_count = incumbent.update(current.labels, current.energy) ? 0 : stalled_count + 1;
    return {.stop = stalled_count < options.patience ? run.interrupted()
                                                     : run.interrupted().value_or(Stop::converged)};
  });
  return make_result(std::move(incumbent), stop, driver.iteration_count());
}

void require_memory(const Run& run, double edges) {
  const double required_bytes = estimate_qpbo_bytes(run.model().variable_count(), edges);
  if (const double budget = run.control().memory_budget(); required_bytes > budget) {
    throw Refusal(fmt::format("roof duality needs {}, above the memory limit of {}",
                              format_bytes(required_bytes), format_bytes(budget)));
  }
}

}  // namespace

Persistency persistent_labels(const Model& model, const Evidence& evidence, const Control& control) {
  const Query query{.evidence = evidence};
  const Run run(model, query, control);
  cuts::require_binary_map(run);
  require_memory(run, cuts::estimate_edge_count(model));
  return find_persistent_labels(run, BinaryChoice(model), make_interrupt_callback(run, solver_name));
}

std::vector<Label> fuse(const Model& model, Labels first, Labels second, const Control& control) {
  const Query query;
  const Run run(model, query, control);
  require_memory(run, static_cast<double>(model.factor_count()));
  Labeling best{{first.begin(), first.end()}, model.energy(first)};
  Labeling other{{second.begin(), second.end()}, model.energy(second)};
  if (other.energy < best.energy) std::swap(best, other);
  apply_persistent_labels(model, best,
                          find_persistent_labels(run, BinaryChoice(best.labels, std::move(other.labels)),
                                                 make_interrupt_callback(run, solver_name))
                              .labels);
  return best.labels;
}

void QpboOptions::read(OptionReader& reader) {
  reader.read("patience", patience, "stop after this many consecutive non-improving fusions",
              OptionRange::at_least(0));
  reader.read("max_iterations", max_iterations, "the maximum number of fusions", OptionRange::at_least(0));
}

Qpbo::Qpbo(const QpboOptions& options) : options_(validate_options(options)) {}

Verdict Qpbo::plan(const Run& run) const {
  cuts::require_binary_map(run);
  const double edges = cuts::estimate_edge_count(run.model());
  const double variables = run.model().variable_count();
  return {.fit = Fit::approximate,
          .reason = "roof duality gives a bound, and optimal labels for some or all of the binary variables",
          .memory = estimate_qpbo_bytes(variables, edges),
          .work = 3000 * (variables + edges),
          .engine =
              keeping_time({100 * (variables + edges), 80 * (variables + edges)},
                           [options = options_](const Run& started) { return solve_qpbo(started, options); }),
          .reusable = true};
}

}  // namespace factorloom
