#include "factorloom/solvers/branch_and_bound.hpp"

#include <algorithm>

#include "factorloom/analysis/cost_quantum.hpp"
#include "factorloom/elimination/reduced_model.hpp"
#include "factorloom/error.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/search/conditional_evaluator.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "network_solver.hpp"

namespace factorloom {
namespace {

using search::CostFunctionNetwork;
using search::bnb::NetworkSolver;

// Offsets into a network's costs are 32 bits wide.
constexpr double max_table_entries = 5e8;
constexpr double min_round_work = 1e5;
constexpr double max_round_work = 1e8;

// The network's labels are the reduced model's, renumbered.
CostFunctionNetwork build_network(const ReducedModel& model, WorkCounter& counter) {
  std::vector<Label> label_counts;
  for (Variable v = 0; v < model.variable_count(); ++v)
    label_counts.push_back(static_cast<Label>(model.labels(v).size()));
  CostFunctionNetwork network(std::move(label_counts));
  Index entries = network.total_label_count();
  for (const ReducedModel::Term& term : model.terms()) {
    Index size = 1;
    for (const ReducedModel::Axis& axis : term.axes) size *= network.label_counts[axis.variable];
    entries += term.axes.size() > 1 ? size : 0;
  }
  network.costs.reserve(entries);
  std::vector<ReducedModel::Axis> axes;
  std::vector<int> scope;
  for (const ReducedModel::Term& term : model.terms()) {
    axes = term.axes;
    std::ranges::sort(axes, {}, &ReducedModel::Axis::variable);
    scope.clear();
    for (const ReducedModel::Axis& axis : axes) scope.push_back(axis.variable);
    double* const first = scope.empty()       ? &network.constant
                          : scope.size() == 1 ? &network.costs[network.label_offsets[scope[0]]]
                                              : network.add_factor(scope).data();
    double* next = first;
    model.for_each_entry(axes, term.base, [&](Index at) { *next++ += term.table[at]; });
    counter.add_work(50 + 2.0 * static_cast<double>(next - first));
  }
  network.finish();
  return network;
}

// Returns the start labeling where presolve has kept its labels, and the minimum unaries elsewhere.
std::vector<Label> make_initial_hint(const ReducedModel& model, const CostFunctionNetwork& network,
                                     Labels start) {
  std::vector<Label> hint;
  for (Variable v = 0; v < network.size(); ++v) {
    const std::vector<Label>& labels = model.labels(v);
    const auto given = start.empty() ? labels.end() : std::ranges::find(labels, start[v]);
    hint.push_back(given != labels.end()
                       ? static_cast<Label>(given - labels.begin())
                       : best_label({&network.costs[network.label_offsets[v]], labels.size()}));
  }
  return hint;
}

// Converts between the energies of the model and those of the network. The network lacks the constant terms,
// and is scaled by a power of two so that the search can use absolute thresholds.
class EnergyTransform {
 public:
  // Scales the network.
  EnergyTransform(const Run& run, CostFunctionNetwork& network)
      : scale_(run.scale()), constant_(constant_energy(run.model())) {
    double max_magnitude = 1;
    for (const double cost : network.costs)
      max_magnitude = std::max(max_magnitude, cost < infinity ? std::abs(cost) : 0);
    if (network.constant < infinity) max_magnitude = std::max(max_magnitude, std::abs(network.constant));
    // Large penalties must neither raise the thresholds nor overflow.
    const double unit =
        std::max(std::min(scale_.unit, 1024 * scale_.resolution), std::min(1.0, 1e-280 * max_magnitude));
    multiplier_ = std::ldexp(1, -std::ilogb(unit));
    quantum_ = multiplier_ * get_cost_quantum(run.model());
    for (double& cost : network.costs) cost *= multiplier_;
    network.constant = constant_ < infinity ? multiplier_ * network.constant : infinity;
  }

  double to_model(double energy) const { return energy / multiplier_ + constant_; }

  // Returns just under the cost quantum, or else half of the smallest gap that proves a possible optimum.
  search::OptimalityTolerance get_tolerance(const NetworkSolver& problem) const {
    const double bound = problem.bound();
    const double energy = problem.energy();
    const double rounding =
        1e-6 * quantum_ + 1e-13 * std::max(std::abs(bound), energy < infinity ? std::abs(energy) : 0);
    if (rounding < quantum_ / 2) return {quantum_ - rounding, true};
    return {multiplier_ * scale_.get_tolerance(to_model(std::clamp(0.0, std::min(bound, energy), energy))) /
            2};
  }

  // Returns the lower bound in the model's units, rounded up to a multiple of the cost quantum.
  double get_lower_bound(const NetworkSolver& problem) const {
    const search::OptimalityTolerance tolerance = get_tolerance(problem);
    if (!tolerance.is_quantized) return to_model(problem.bound());
    return to_model(quantum_ * std::ceil((problem.bound() - (quantum_ - tolerance.amount)) / quantum_));
  }

 private:
  EnergyScale scale_;
  double constant_;
  double multiplier_;
  double quantum_;
};

// Decides when a search with a work limit stops. It reviews the gap each time the work doubles.
class WorkLimit {
 public:
  explicit WorkLimit(double max_work) : max_work_(max_work), next_review_(max_work / 32) {}

  bool is_exhausted(double work, const NetworkSolver& problem) {
    if (work < next_review_) return false;
    next_review_ *= 2;
    const double gap = problem.energy() - problem.bound();
    const bool stalled = gap > 0.9 * std::exchange(last_gap_, gap) || work >= max_work_ / 2;
    if (problem.elimination_work() <= max_work_) return false;
    return gap < infinity ? stalled : work >= max_work_;
  }

 private:
  double max_work_;
  double next_review_;
  double last_gap_ = infinity;
};

Result find_optimum(const Run& run, const BranchAndBoundOptions& options, double model_bytes) {
  const ReducedModel model(run);
  if (model.is_infeasible()) return {.status = Status::infeasible};
  // The search applies its own tolerance, so the incumbent gets none.
  Incumbent incumbent({.total = 0});
  const auto update_labels = [&](std::vector<Label> labels, double energy) {
    for (Variable v = 0; v < model.variable_count(); ++v) labels[v] = model.labels(v)[labels[v]];
    incumbent.update(labels, energy);
  };

  WorkCounter counter(run);
  std::vector<Label> hint(model.variable_count());
  std::optional<EnergyTransform> transform;
  std::optional<NetworkSolver> problem;
  try {
    CostFunctionNetwork network = build_network(model, counter);
    transform.emplace(run, network);
    hint = make_initial_hint(model, network, run.query().start);
    const search::bnb::SearchResources resources{&run, options, run.control().memory_budget() - model_bytes};
    auto presolved = search::bnb::presolve(network, std::move(network.costs), network.constant,
                                           {.merge_factors = true, .hint = hint}, counter);
    network = {};
    problem.emplace(std::move(presolved), resources, counter);
  } catch (const Interrupted& interrupted) {
    update_labels(hint, infinity);
    return make_result(std::move(incumbent), interrupted.cause, 0);
  }
  const auto update_incumbent = [&] {
    const double energy = transform->to_model(problem->energy());
    if (energy < incumbent.energy()) update_labels(problem->labels(), energy);
    incumbent.raise_bound(problem->is_closed() ? energy : transform->get_lower_bound(*problem));
  };
  update_incumbent();

  WorkLimit work_limit(1e9 * options.patience);
  double granted_work = 0;
  IterationDriver driver(run, {.solver = "branch_and_bound", .incumbent = &incumbent});
  const Stop stop = driver.run([&] {
    const double work = std::clamp(granted_work / 8, min_round_work, max_round_work);
    granted_work += work;
    problem->advance(work, transform->get_tolerance(*problem), counter);
    update_incumbent();
    if (problem->is_closed() || !work_limit.is_exhausted(granted_work, *problem)) return IterationOutcome();
    return IterationOutcome{.stop = Stop::converged};
  });
  if (stop != Stop::finished) update_incumbent();  // an interrupted round may have made progress
  Result result = make_result(std::move(incumbent), stop, driver.iteration_count());
  if (stop == Stop::finished && result.has_answer()) {
    // The framework evaluates the labeling again, and makes that energy the bound.
    result.status = Status::exact;
    result.lower_bound = -infinity;
  }
  return result;
}

}  // namespace

void BranchAndBoundOptions::read(OptionReader& reader) {
  reader.read("patience", patience, "the work limit, in estimated seconds on one core",
              OptionRange::above(0));
  reader.read("tree_search", tree_search, "branch on the relaxation, and backtrack");
  reader.read("decomposition", decomposition, "use mini-buckets, beam search and AND/OR search");
  reader.read("local_search", local_search, "use large-neighborhood search, annealing and tabu search");
}

BranchAndBound::BranchAndBound(const BranchAndBoundOptions& options) : options_(validate_options(options)) {}

Verdict BranchAndBound::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it supports only MAP queries");
  const Model& model = run.model();
  const double entries = count_table_entries(model);
  if (entries > max_table_entries)
    return Verdict::unsupported(fmt::format("its tables would have {:.3g} entries, above the limit of {:.3g}",
                                            entries, max_table_entries));
  const double items = static_cast<double>(model.variable_count() + model.factor_count());
  const double model_bytes = 8 * entries + 200 * items;
  // Tabulation and the construction of the network yield no labeling, so they start only if they can finish.
  const double setup_time_ns = 8 * entries + 500 * items;
  const double final_time_ns = search::estimate_evaluation_time_ns(model) + entries + 100 * items;
  const auto engine = [options = options_, model_bytes, setup_time_ns](const Run& current) {
    if (!has_time_for(current, setup_time_ns)) return Result{.stopped_by = Stop::time};
    return find_optimum(current, options, model_bytes);
  };
  return {
      .fit = options_.patience < infinity ? Fit::approximate : Fit::exact,
      .reason = "it searches until the lower bound equals the best energy, which can take exponential time",
      .memory = model_bytes + 48 * entries + 500 * items,
      .work = 50 * entries + 5000 * items,
      .engine = keeping_time({0, final_time_ns}, engine),
      .reusable = true};
}

}  // namespace factorloom
