#include "factorloom/solvers/conditioning.hpp"

#include <algorithm>

#include "cutset.hpp"
#include "factorloom/elimination/tree_inference.hpp"
#include "factorloom/elimination/treewidth_check.hpp"
#include "factorloom/error.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/rounding_margin.hpp"

namespace factorloom {
namespace {

void interpolate(std::span<double> mean, std::span<const double> values, double fraction) {
  for (Index i = 0; i < std::ssize(mean); ++i) mean[i] = (1 - fraction) * mean[i] + fraction * values[i];
}

// Enumerates the labelings of the cutset depth first. Hard constraints are propagated after each assignment,
// which prunes some branches and shrinks the cliques of the others.
class CutsetEnumeration {
 public:
  CutsetEnumeration(const Run& run, const Cutset& cutset, double max_entries)
      : run_(run), cutset_(cutset), max_entries_(max_entries), query_(run.query()) {}

  Result solve() {
    try {
      visit(1);
    } catch (const Interrupted& interrupted) {
      const double finished = sum_.log_z.value_or(-infinity);
      return {.stopped_by = interrupted.cause,
              .log_z_lower = finished - rounding_margin(finished),
              .iterations = case_count_};
    }
    sum_.iterations = case_count_;
    return std::move(sum_);
  }

 private:
  struct Branch {
    Variable variable = 0;
    std::vector<Label> labels;
  };

  // `fraction` is the part of the total work that lies in the subtree of the current evidence.
  void visit(double fraction) {
    const Branch branch = solve_or_branch(fraction);
    if (branch.labels.empty())
      run_.report(
          {.solver = "conditioning", .iteration = case_count_, .fraction_done = fraction_done_ += fraction});
    for (const Label label : branch.labels) {
      query_.evidence.push_back({branch.variable, label});
      visit(fraction / static_cast<double>(branch.labels.size()));
      query_.evidence.pop_back();
    }
  }

  Branch solve_or_branch(double fraction) {
    Control control = run_.nested();
    if (control.progress) {
      control.progress = [&](const Progress& inner) {
        run_.report({.solver = "conditioning",
                     .iteration = case_count_,
                     .fraction_done = fraction_done_ + fraction * inner.fraction_done});
      };
    }
    const Run step(run_.model(), query_, control);
    const ReducedModel model(step);
    throw_if_interrupted(step);  // an incomplete propagation can leave variables that are not in the order
    if (model.is_infeasible()) return {};
    for (const Variable v : cutset_.variables) {
      if (!model.is_fixed(v)) return {v, model.labels(v)};
    }
    std::vector<Variable> order = cutset_.order;
    std::erase_if(order, [&](Variable v) { return model.is_fixed(v); });
    const CliqueTree tree(model, get_depth_first_order(CliqueTree(model, order)));
    const auto steps = make_checkpointed_steps(tree, query_.task, max_entries_);
    if (!steps) {  // fewer variables can give a tree with more live messages
      const Variable v = select_cutset_variable(tree);
      return {v, model.labels(v)};
    }
    add(solve_on_clique_tree(step, model, tree, *steps));
    return {};
  }

  void add(Result case_result) {
    ++case_count_;
    if (case_result.status == Status::infeasible) return;
    if (sum_.status == Status::infeasible) {
      sum_ = std::move(case_result);
      return;
    }
    const double fraction = 1 / (1 + std::exp(*sum_.log_z - *case_result.log_z));
    sum_.log_z = -combine(Semiring::sum, -*sum_.log_z, -*case_result.log_z);
    interpolate(sum_.marginals.flat(), case_result.marginals.flat(), fraction);
    for (Index g = 0; g < std::ssize(sum_.factor_marginals); ++g)
      interpolate(sum_.factor_marginals[g], case_result.factor_marginals[g], fraction);
  }

  const Run& run_;
  const Cutset& cutset_;
  double max_entries_;
  Query query_;
  Result sum_{.status = Status::infeasible};
  Index case_count_ = 0;
  double fraction_done_ = 0;
};

}  // namespace

void ConditioningOptions::read(OptionReader& reader) {
  reader.read("entries", entries,
              "the maximum number of stored message entries; 0 derives it from the memory limit",
              OptionRange::at_least(0));
}

Conditioning::Conditioning(const ConditioningOptions& options) : options_(validate_options(options)) {}

Verdict Conditioning::plan(const Run& run) const {
  const Query& query = run.query();
  if (query.task != Task::marginals && query.task != Task::log_z)
    return Verdict::unsupported("it supports only marginals and log Z");
  const double table_bytes = 1.25 * estimate_table_bytes(run) +
                             (query.factor_marginals ? estimate_factor_marginal_bytes(run.model()) : 0);
  reject_high_treewidth(run);
  if (table_bytes >= run.control().memory_budget()) return {.fit = Fit::exact, .memory = table_bytes + 1};

  // Each entry takes 8 bytes. The rest covers the kernels' scratch memory and fragmentation.
  constexpr double bytes_per_entry = 11;
  double max_entries = std::floor((run.control().memory_budget() - table_bytes) / bytes_per_entry);
  if (options_.entries > 0) max_entries = std::min(max_entries, static_cast<double>(options_.entries));
  const double setup_work = estimate_setup_work(run.model());
  if (!has_time_for(run, 4 * setup_work)) return too_late(Fit::exact);
  const Control limits = leaving_time_for(run, 2 * setup_work);
  const Run planning(run.model(), query, limits);
  const ReducedModel model(planning, ReducedModel::Tabulation::deferred);
  const Cutset cutset = model.is_infeasible() ? Cutset{.work = 0} : find_cutset(planning, model, max_entries);
  if (cutset.work == infinity && cutset.timed_out) return too_late(Fit::exact);
  if (cutset.work == infinity) return Verdict::unsupported("every cutset found needs over 1e16 operations");
  return {
      .fit = Fit::exact,
      .reason = fmt::format("elimination fits the memory for each of the {:.3g} labelings of {} variables",
                            cutset.case_count, cutset.variables.size()),
      .memory = table_bytes + bytes_per_entry * cutset.peak_entries,
      .work = cutset.work,
      .engine = keeping_time({setup_work, setup_work}, [cutset, max_entries](const Run& current) {
        return CutsetEnumeration(current, cutset, max_entries).solve();
      })};
}

}  // namespace factorloom
