#include "factorloom/solvers/tree_bp.hpp"

#include "factorloom/toolkit/fixed_work.hpp"
#include "passes.hpp"

namespace factorloom {
namespace {

using tree_bp::needs_outward_pass;
using tree_bp::Passes;

// Without a MAP oracle, choosing the labels of a high-arity factor takes one message per position.
double estimate_backtracking_work(const Model& model, Semiring semiring) {
  double work = 0;
  for (const Group& group : model.groups()) {
    const Operations operations(*group.potential);
    const bool uses_messages =
        operations.offers(semiring) && !(semiring == Semiring::min && operations.offers_oracle());
    const double factor_count = group.scopes.represented_count();
    group.scopes.for_each_representative([&](Index, Scope scope) {
      const auto arity = static_cast<double>(scope.size());
      if (arity >= 2) work += factor_count * 20 * arity * (uses_messages ? arity : 1);
    });
  }
  return work;
}

class ForestEngine {
 public:
  ForestEngine(const Run& run, std::shared_ptr<const Forest> forest, const MessageCost& cost)
      : forest_(std::move(forest)), graph_(run.model(), forest_->topology), cost_(cost) {}

  Result solve(const Run& run) const {
    Result result = Passes(run, *forest_, graph_, cost_.values).solve();
    if (!cost_.exact && result.status == Status::exact) result.status = Status::approximate;
    return result;
  }

 private:
  std::shared_ptr<const Forest> forest_;
  FactorGraph graph_;
  MessageCost cost_;
};

}  // namespace

Verdict TreeBp::plan(const Run& run) const {
  const Model& model = run.model();
  const Query& query = run.query();
  if (query.task == Task::m_best || query.task == Task::marginal_map) {
    return Verdict::unsupported(fmt::format("it does not support the task {}", to_string(query.task)));
  }
  reject_cycles(model);
  const Semiring semiring = get_semiring(query.task);
  const MessageCost cost = message_cost(model, semiring);
  const bool needs_factor_marginals = query.task == Task::marginals && query.factor_marginals;
  if (needs_factor_marginals) require_marginals_from_messages(model);
  if (!cost.exact && query.task == Task::samples)
    return Verdict::unsupported("a factor's sum messages are not exact");

  const double samples = query.task == Task::samples ? static_cast<double>(query.count) : 1;
  const double rows =
      static_cast<double>(model.total_label_count()) * (needs_outward_pass(query.task) ? 2 : 1) +
      (needs_outward_pass(query.task) ? cost.values / 2 : 0);
  const WideFactorCost high_arity = wide_factor_cost(model, semiring);
  Verdict verdict{.fit = cost.exact ? Fit::exact : Fit::approximate,
                  .reason = cost.exact ? "the factor graph has no cycle"
                                       : "there is no cycle, but a factor's sum messages are approximate",
                  .memory = FactorGraph::memory(model) + 8 * rows + cost.scratch + high_arity.bytes +
                            samples * (32 + 4.0 * model.variable_count()) +
                            (needs_factor_marginals ? estimate_factor_marginal_bytes(model) : 0),
                  .reusable = true};
  if (verdict.memory > run.control().memory_budget()) return verdict;

  const auto forest = has_zero_weight(model) ? std::make_shared<const Forest>(model)
                                             : run.get_layout<Forest>([&] { return Forest(model); });
  const bool backtracks = semiring == Semiring::min || query.task == Task::samples;
  verdict.work =
      cost.work + (backtracks ? samples * (cost.values + estimate_backtracking_work(model, semiring)) : 0);
  verdict.engine = keeping_time({6 * rows + high_arity.work, 3 * rows + high_arity.work},
                                engine_with<ForestEngine>(forest, cost));
  return verdict;
}

}  // namespace factorloom
