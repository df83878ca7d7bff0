#include "subproblems.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/graph/components.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "results.hpp"

namespace factorloom::portfolio {
namespace {

// Each subproblem costs a pass over the weights of the groups, so their number is bounded.
constexpr Index max_subproblems = 32;

// Some connected components of a model, as a problem of their own.
struct Subproblem {
  std::vector<Variable> variables;  // their indices in the entire model
  Model model;                      // with the evidence folded into its unaries
  Query query;
  Verdict verdict;
};

// Returns the subproblem of each variable. Subproblem 0 is the largest component.
std::vector<int> assign_subproblems(const Model& model) {
  auto [indices, sizes] = find_components(model);
  std::vector<int> largest;
  for (int component = 0; component < std::ssize(sizes); ++component) {
    if (sizes[component] > 1) largest.push_back(component);
  }
  std::ranges::sort(largest, {}, [&](int component) { return std::pair(-sizes[component], component); });
  largest.resize(std::min(std::ssize(largest), max_subproblems - 1));
  std::vector<int> subproblems(sizes.size(), static_cast<int>(largest.size()));
  for (int rank = 0; rank < std::ssize(largest); ++rank) subproblems[largest[rank]] = rank;
  for (int& index : indices) index = subproblems[index];
  return indices;
}

// The memory of the subproblems and of their merged result.
double estimate_split_bytes(const Model& model) {
  Index bytes = 32 * model.total_label_count() + Index{100} * model.variable_count();
  for (const Group& group : model.groups())
    bytes += 24 * group.scopes.size() + 6 * group.scopes.total_arity();
  return static_cast<double>(bytes);
}

bool can_split(const Run& run) {
  const Query& query = run.query();
  const auto is_list = [](const Group& group) { return group.scopes.list() != nullptr; };
  const bool is_separable = query.task == Task::map || query.task == Task::log_z ||
                            (query.task == Task::marginals && !query.factor_marginals);
  if (!is_separable || run.model().variable_count() == 0 ||
      !std::ranges::all_of(run.model().groups(), is_list))
    return false;
  // Splitting takes about two nanoseconds per byte, and should leave most of both limits.
  const double bytes = estimate_split_bytes(run.model());
  return 3 * bytes <= run.control().memory_limit && has_time_for(run, 8 * bytes);
}

// Returns the smallest subproblem first, or none if the model is connected.
std::vector<Subproblem> split_model(const Model& model, const Query& query) {
  const std::vector<int> assignment = assign_subproblems(model);
  std::vector<Subproblem> subproblems(std::ranges::max(assignment) + 1);
  if (subproblems.size() == 1) return {};

  const LabelTable unaries = gather_unaries(model, query.evidence);
  std::vector<Variable> local_variables(model.variable_count());
  for (Variable v = 0; v < model.variable_count(); ++v) {
    Subproblem& subproblem = subproblems[assignment[v]];
    subproblem.variables.push_back(v);
    local_variables[v] = subproblem.model.add_variable(model.label_space(v));
    subproblem.model.add_table(Scope(&local_variables[v], 1), unaries[v]);
    subproblem.query.task = query.task;
    if (!query.start.empty()) subproblem.query.start.push_back(query.start[v]);
  }
  for (const auto [v, label] : query.evidence)
    subproblems[assignment[v]].query.evidence.push_back({local_variables[v], label});
  std::vector<Variable> local_scope;
  for (const Group& group : model.groups()) {
    std::vector<ScopeList> lists(subproblems.size());
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.size() < 2) return;
      local_scope.clear();
      for (const Variable v : scope) local_scope.push_back(local_variables[v]);
      lists[assignment[scope[0]]].append(local_scope);
      lists[assignment[scope[0]]].numbers.push_back(factor);
    });
    // The weights were validated for this solve, and the subproblems do not outlive it.
    for (Index s = 0; s < std::ssize(subproblems); ++s) {
      if (lists[s].size() > 0)
        subproblems[s].model.add(std::move(lists[s]), group.potential, group.weights.as_immutable());
    }
  }
  std::ranges::reverse(subproblems);
  return subproblems;
}

Result make_empty_total(const Run& run) {
  const double constant = constant_energy(run.model());
  Result total{.status = constant < infinity ? Status::exact : Status::infeasible};
  if (run.query().task == Task::map) {
    total.labels.resize(run.model().variable_count());
    total.lower_bound = constant;
    return total;
  }
  total.log_z = total.log_z_lower = total.log_z_upper = -constant;
  if (run.query().task == Task::marginals) total.marginals = LabelTable(LabelLayout(run.model()));
  return total;
}

void add_to_total(const Subproblem& subproblem, const Result& result, Result& total) {
  append_solver_name(result.solver, ", ", total.solver);
  total.status = result.status == Status::infeasible ? result.status : std::max(total.status, result.status);
  total.stopped_by = std::max(total.stopped_by, result.stopped_by);
  total.iterations += result.iterations;
  total.lower_bound += result.lower_bound;
  total.log_z_lower += result.log_z_lower;
  total.log_z_upper += result.log_z_upper;
  total.log_z = total.log_z && result.log_z ? std::optional(*total.log_z + *result.log_z) : std::nullopt;
  for (Variable v = 0; result.has_answer() && v < std::ssize(subproblem.variables); ++v) {
    if (!total.labels.empty()) total.labels[subproblem.variables[v]] = result.labels[v];
    if (!total.marginals.empty())
      std::ranges::copy(result.marginals[v], total.marginals[subproblem.variables[v]].begin());
  }
}

}  // namespace

std::optional<Verdict> plan_by_components(const Run& run, const MakeSubsolver& make_subsolver) {
  if (!can_split(run)) return std::nullopt;
  const auto subproblems = std::make_shared<std::vector<Subproblem>>(split_model(run.model(), run.query()));
  if (subproblems->empty()) return std::nullopt;
  const std::shared_ptr<const Solver> solver = make_subsolver(std::ssize(*subproblems));
  const double memory_limit = run.control().memory_limit - estimate_split_bytes(run.model());
  Verdict verdict{
      .fit = Fit::exact,
      .reason = fmt::format("{} independent subproblems, each with its own solver", subproblems->size())};
  for (Subproblem& subproblem : *subproblems) {
    Control control = run.nested();
    control.memory_limit = memory_limit;
    subproblem.verdict = solver->check(subproblem.model, subproblem.query, control);
    if (subproblem.verdict.fit == Fit::unsupported) return subproblem.verdict;
    verdict.fit = std::max(verdict.fit, subproblem.verdict.fit);
    verdict.memory = std::max(verdict.memory, subproblem.verdict.memory);
    verdict.work += subproblem.verdict.work;
  }
  verdict.engine = [solver, subproblems, memory_limit, work = verdict.work](const Run& current) {
    Result total = make_empty_total(current);
    double remaining_work = work;
    for (Subproblem& subproblem : *subproblems) {
      if (total.status == Status::infeasible) break;
      const Verdict planned = std::exchange(subproblem.verdict, {});
      const bool needs_all_time = planned.fit != Fit::approximate || remaining_work == infinity;
      Control control = current.nested(needs_all_time ? 1 : (1 + planned.work) / (1 + remaining_work));
      control.memory_limit = memory_limit;
      if (control.progress) {  // the energy and the bound of a subproblem are not those of the model
        control.progress = [&](const Progress& progress) {
          current.report({.solver = progress.solver, .iteration = progress.iteration});
        };
      }
      const Run local_run(subproblem.model, subproblem.query, control);
      add_to_total(subproblem, solver->solve(local_run, planned.engine ? planned : solver->check(local_run)),
                   total);
      if (remaining_work < infinity) remaining_work = std::max(0.0, remaining_work - planned.work);
    }
    return total;
  };
  return verdict;
}

}  // namespace factorloom::portfolio
