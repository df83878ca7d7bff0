#include "factorloom/solvers/matching.hpp"

#include <algorithm>
#include <ranges>

#include "factorloom/error.hpp"
#include "factorloom/registry.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

using Outcome = Assignment::Outcome;

struct AssignmentFactor {
  const AllDifferent* potential = nullptr;
  double weight = 1;
  Scope scope;
};

// Throws `Refusal` unless the model is unaries plus one all-different factor on all the variables.
AssignmentFactor find_factor(const Model& model) {
  AssignmentFactor found;
  for (const Group& group : model.groups()) {
    const auto* potential = group.potential->as<AllDifferent>();
    const ScopeList* list = group.scopes.list();
    if (list == nullptr && group.scopes.size() > 0)
      throw Refusal("the model has a grid or all pairs of factors");
    for (Index i = 0; list != nullptr && i < list->size(); ++i) {
      const Scope scope = (*list)[i];
      const double weight = group.weight(list->number(i));
      const bool covers_model = potential != nullptr && std::ssize(scope) == model.variable_count();
      if (covers_model && weight != 0 && found.potential == nullptr) {
        found = {potential, weight, scope};
      } else if (scope.size() > 1 && weight != 0) {
        throw Refusal(fmt::format("it takes one all-different factor on all the variables, and there is {}{}",
                                  found.potential != nullptr ? "also " : "",
                                  model.describe(group, list->number(i), scope)));
      }
    }
  }
  if (found.potential == nullptr) throw Refusal("the model has no all-different factor");
  return found;
}

// The model, under evidence, as an assignment problem.
class AssignmentInstance {
 public:
  AssignmentInstance(const Model& model, const Evidence& evidence)
      : model_(model),
        factor_(find_factor(model)),
        label_counts_(model.label_counts(factor_.scope)),
        rows_(label_counts_.size()),
        constant_(constant_energy(model)) {
    // A factor on fewer than two variables is already among the unaries and constants.
    if (label_counts_.size() < 2)
      factor_.potential = &costless_factor_.emplace(label_counts_.empty() ? 0 : label_counts_[0]);

    const Index width = model.common_label_count();
    if (width > 0 && !model.unaries().empty())
      block_unaries_ = block_unaries(model, {0, model.variable_count(), width}, evidence);
    if (const double* first = block_unaries_.contiguous<double>()) {
      std::ranges::transform(factor_.scope, rows_.begin(), [&](Variable v) { return first + v * width; });
    } else {
      gathered_unaries_ = gather_unaries(model, evidence);
      std::ranges::transform(factor_.scope, rows_.begin(),
                             [&](Variable v) { return gathered_unaries_[v].data(); });
    }
    problem_.emplace(*factor_.potential, CostedFactor{0, factor_.weight, label_counts_, rows_});
  }

  const AllDifferent::Problem& problem() const { return *problem_; }
  double constant() const { return constant_; }

  std::vector<Label> get_labels(const Assignment& assignment) const {
    std::vector<Label> labels(label_counts_.size());
    for (Index row = 0; row < std::ssize(labels); ++row) {
      labels[factor_.scope[row]] = factor_.potential->label_of(row, assignment.column_of_row[row]);
    }
    return labels;
  }

  // Returns for each label `offset` plus the combined cost of the assignments that have it.
  LabelTable compute_beliefs(const AssignmentProblem& problem, const AssignmentMessages& messages,
                             double offset) const {
    LabelTable table{LabelLayout(model_)};
    for (int row = 0; row < problem.rows; ++row) {
      const std::span<double> beliefs = table[factor_.scope[row]];
      for (Label label = 0; label < label_counts_[row]; ++label) {
        const Index entry = problem.first_entry(row) + label;
        beliefs[label] = offset + (label < problem.entry_count(row)
                                       ? problem.costs[entry] + messages.entries[entry]
                                       : problem.unmatched_row[row] + messages.unmatched[row]);
      }
    }
    return table;
  }

 private:
  const Model& model_;
  AssignmentFactor factor_;
  std::vector<Label> label_counts_;
  std::vector<const double*> rows_;
  double constant_;
  std::optional<AllDifferent> costless_factor_;
  Array block_unaries_;
  LabelTable gathered_unaries_;
  std::optional<AllDifferent::Problem> problem_;
};

// Computes the result of one query.
class QuerySolver {
 public:
  QuerySolver(const Run& run, const MatchingOptions& options)
      : run_(run), options_(options), instance_(run.model(), run.query().evidence) {}

  Result solve() {
    if (instance_.constant() == infinity) return {.status = Status::infeasible};
    const Task task = run_.query().task;
    using enum SolvedProblem::Precision;
    const SolvedProblem solved =
        instance_.problem().solve(task == Task::map ? relative : absolute, interrupt_);
    const Assignment& optimum = solved.optimum();
    if (optimum.outcome == Outcome::infeasible) return {.status = Status::infeasible};
    const double offset = instance_.constant() + solved.offset();
    if (get_semiring(task) == Semiring::min && optimum.cost < infinity) {
      result_.labels = instance_.get_labels(optimum);
      result_.lower_bound = offset + optimum.lower_bound;
    }
    if (optimum.outcome == Outcome::interrupted) {
      record_interruption(optimum.cost < infinity && task == Task::map ? Status::approximate
                                                                       : Status::unknown);
    } else if (task == Task::m_best) {
      rank_assignments(solved);
    } else if (task == Task::min_marginals) {
      compute_min_marginals(solved, offset);
    } else if (task != Task::map) {
      compute_marginals(solved, offset);
    }
    return std::move(result_);
  }

 private:
  void record_interruption(Status status) {
    result_.status = status;
    result_.stopped_by = run_.interrupted().value_or(Stop::cancelled);
  }

  void rank_assignments(const SolvedProblem& solved) {
    for (const Assignment& next : best_assignments(solved.problem(), run_.query().count, interrupt_))
      result_.labelings.push_back({instance_.get_labels(next)});
    if (std::ssize(result_.labelings) < run_.query().count && run_.interrupted())
      record_interruption(Status::approximate);
    if (result_.labelings.empty()) result_.labelings.push_back({result_.labels});
  }

  void compute_min_marginals(const SolvedProblem& solved, double offset) {
    const std::optional<AssignmentMessages> messages = min_messages(solved, interrupt_);
    if (!messages) return record_interruption(Status::unknown);
    result_.min_marginals = instance_.compute_beliefs(solved.problem(), *messages, offset);
  }

  void compute_marginals(const SolvedProblem& solved, double offset) {
    const AssignmentProblem& problem = solved.problem();
    std::optional<AssignmentMessages> messages;
    if (options_.exact_sums && can_sum_exactly(problem.rows, problem.columns))
      messages = exact_sum_messages(solved, interrupt_);
    if (!messages) {
      BetheMessages bethe = bethe_sum_messages(solved, options_.propagation, interrupt_);
      messages = std::move(bethe.messages);
      result_.status = Status::approximate;
      result_.stopped_by = bethe.stopped_by;
      result_.iterations = bethe.iterations;
      result_.log_z_lower = -solved.optimum().cost - offset;
    }
    LabelTable beliefs =
        instance_.compute_beliefs(problem, *messages, 0);  // the offset could cancel their digits
    result_.log_z = -offset;
    for (Variable v = 0; v < beliefs.size(); ++v)
      result_.log_z = std::max(-to_probabilities(beliefs[v]) - offset, result_.log_z_lower);
    if (run_.query().task == Task::marginals) result_.marginals = std::move(beliefs);
  }

  const Run& run_;
  const MatchingOptions& options_;
  AssignmentInstance instance_;
  Result result_{.status = Status::exact};
  Interrupt interrupt_{&run_, "matching"};
};

Verdict plan_general_matching(const Run& run, const Group& group) {
  const Model& model = run.model();
  const auto& factor = *group.potential->as<GeneralMatching>();
  const AssignmentProblem& problem = factor.problem();
  if (model.factor_count() != 1 || !model.unaries().empty() || !run.query().evidence.empty() ||
      run.query().task != Task::map || group.min_weight <= 0 || group.scopes.list() == nullptr ||
      !std::ranges::equal((*group.scopes.list())[0], std::views::iota(0, model.variable_count()))) {
    return Verdict::unsupported(
        "general matching takes only MAP, without evidence or other terms, on all variables in order");
  }
  if (run.has_time_limit())
    return Verdict::unsupported("general matching cannot be interrupted, so it takes no time limit");
  const double node_count = problem.rows + problem.columns;
  const double arc_count = static_cast<double>(problem.costs.size()) + node_count;
  return {.fit = Fit::exact,
          .reason = "a capacitated or non-bipartite matching problem",
          .memory = 180 * arc_count + 500 * node_count,
          .work = 20 * arc_count * std::sqrt(node_count),
          .engine = [&factor](const Run&) {
            std::optional<std::vector<Label>> labels = factor.find_optimum();
            return labels ? Result{.status = Status::exact, .labels = *std::move(labels)}
                          : Result{.status = Status::infeasible};
          }};
}

}  // namespace

void MatchingOptions::read(OptionReader& reader) {
  reader.read("exact_sums", exact_sums, "exact marginals up to about 20 rows or columns");
  reader.read("iterations", propagation.iterations, "the maximum number of belief propagation sweeps",
              OptionRange::at_least(1));
  reader.read("tolerance", propagation.tolerance, "the maximum change of a marginal at convergence",
              OptionRange::at_least(0));
}

Matching::Matching(MatchingOptions options) : options_(validate_options(options)) {}

Assignment Matching::certificate(const Model& model, const Evidence& evidence) {
  const Query query{.evidence = evidence};
  const Control control;
  return solve_assignment(
      AssignmentInstance(model, Run(model, query, control).query().evidence).problem().get());
}

Assignment Matching::certificate(const AssignmentProblem& problem, const Control& control) {
  const RunContext context(Deadline(control.time_limit, control.cancel), &control.progress);
  return solve_assignment(problem, {&context, "matching"});
}

Verdict Matching::plan(const Run& run) const {
  for (const Group& group : run.model().groups()) {
    if (group.potential->as<GeneralMatching>() != nullptr) return plan_general_matching(run, group);
  }
  const AssignmentFactor factor = find_factor(run.model());
  const Query& query = run.query();
  if (query.task == Task::samples || query.task == Task::marginal_map || query.factor_marginals) {
    return Verdict::unsupported(fmt::format(
        "it does not compute {}", query.factor_marginals ? "factor marginals" : to_string(query.task)));
  }
  const int rows = static_cast<int>(factor.scope.size());
  const int columns = factor.potential->column_count();
  const Index entries =
      factor.potential->is_sparse() ? run.model().total_label_count() : Index{rows} * columns;
  Verdict verdict{
      .fit = Fit::exact,
      .reason = "an assignment problem",
      .memory = estimate_assignment_bytes(rows, columns, entries) + 8.0 * entries,
      .work = 20.0 * entries,
      .engine = [options = options_](const Run& next) { return QuerySolver(next, options).solve(); },
      .reusable = true};
  // The passes over all entries that cannot be interrupted: the initial duals, and the greedy completion.
  const bool is_borrowed = !factor.potential->is_sparse() && rows <= columns && query.evidence.empty() &&
                           run.model().unaries().size() == 1 && !run.model().unaries()[0].energies.is_float();
  FixedWork fixed_work = factor.potential->is_sparse()
                             ? FixedWork{40.0 * entries, 15.0 * entries}
                             : FixedWork{(is_borrowed ? 4.0 : 10.0) * entries, 3.0 * entries};
  const double smaller = std::min(rows, columns);
  if (query.task == Task::m_best) {
    verdict.memory += 8.0 * entries + 24.0 * (rows + columns + 16) * query.count;
    verdict.work *= query.count;
    fixed_work = {fixed_work.least + 8.0 * entries, fixed_work.last + 8.0 * entries};
  } else if (query.task == Task::min_marginals) {
    verdict.memory += 24.0 * entries + 8 * std::min(smaller * smaller, 20.0 * entries + 300 * smaller);
    verdict.work += smaller * std::min(smaller * smaller / 10, 2.0 * entries);
    fixed_work = {60.0 * entries, 40.0 * entries};
  } else if (query.task != Task::map && options_.exact_sums && can_sum_exactly(rows, columns)) {
    const double larger = std::max(rows, columns);
    verdict.reason = "an assignment problem that is small enough for exact sums";
    verdict.memory +=
        16 * smaller * larger + 16.0 * entries + 8 * (3 + std::log2(larger + 1)) * std::exp2(smaller);
    verdict.work += 3 * larger * (std::log2(larger + 1) + smaller / 4) * std::exp2(smaller);
  } else if (query.task != Task::map) {
    verdict.fit = Fit::approximate;
    verdict.reason = "belief propagation on the pairs of an assignment problem";
    verdict.memory += 80.0 * entries;
    verdict.work += 200.0 * entries;
    fixed_work = {90.0 * entries, 70.0 * entries};
  }
  verdict.engine = keeping_time(fixed_work, std::move(verdict.engine));
  return verdict;
}

}  // namespace factorloom
