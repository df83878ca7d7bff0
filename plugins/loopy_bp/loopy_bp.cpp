#include "factorloom/solvers/loopy_bp.hpp"

#include <algorithm>

#include "binary_pairwise_bp.hpp"
#include "decoding.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/interruptible_scope.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

// Detects that the residual has stopped decreasing.
class StallDetector {
 public:
  bool is_stalled(double residual) {
    constexpr Index max_stalled_iterations = 40;
    if (residual < 0.9 * min_residual_) *this = StallDetector(residual);
    return ++stalled_count_ > max_stalled_iterations;
  }
  explicit StallDetector(double minimum = infinity) : min_residual_(minimum) {}

 private:
  double min_residual_;
  Index stalled_count_ = 0;
};

// Calls `sweep(sequential, damping)`, which returns the maximum message change, until a stop criterion holds.
template <class Sweep>
Result run_sweeps(const Run& run, const LoopyBpOptions& options, const Incumbent* incumbent,
                  const Sweep& sweep) {
  // Min-sum messages have the scale of the energies. Sum-product messages are log-probabilities.
  const double unit = get_semiring(run.query().task) == Semiring::min ? run.scale().unit : 1;
  IterationDriver driver(run, {"loopy_bp", options.iterations, options.tolerance * unit, incumbent});
  double damping = options.damping;
  StallDetector detector;
  const Stop stop = driver.run([&]() -> IterationOutcome {
    const double residual = sweep(options.schedule == LoopyBpOptions::Schedule::sequential, damping);
    if (!options.adaptive || !detector.is_stalled(residual)) return {residual};
    if (damping >= 0.5) return {residual, Stop::iterations};
    damping = 0.5;
    detector = StallDetector();
    return {residual};
  });
  return {.status = Status::approximate, .stopped_by = stop, .iterations = driver.iteration_count()};
}

Result propagate_binary(const Run& run, const LoopyBpOptions& options, BinaryPairwiseBp& bp) {
  LabelTable unaries = gather_unaries(run.model(), run.query().evidence);
  const double constant = constant_energy(run.model()) + bp.start(unaries);
  if (constant == infinity) return {.status = Status::infeasible};
  Result result = run_sweeps(run, options, nullptr,
                             [&](bool sequential, double damping) { return bp.sweep(sequential, damping); });
  result.log_z = -bp.free_energy() - constant;
  if (run.query().task == Task::marginals) result.marginals = bp.marginals(std::move(unaries));
  return result;
}

class GeneralPropagation {
 public:
  GeneralPropagation(const Run& run, const LoopyBpOptions& options, double table_budget)
      : options_(options), semiring_(get_semiring(run.query().task)), state_(run, semiring_, table_budget) {}

  Result solve(const Run& run) {
    state_.start(gather_unaries(run.model(), run.query().evidence));
    Incumbent incumbent(run.scale());
    Result result = run_sweeps(run, options_, &incumbent, [&](bool sequential, double damping) {
      const double residual = state_.sweep(run, sequential, damping);
      if (semiring_ == Semiring::min) update_incumbent(run, get_belief_argmins(), incumbent);
      return residual;
    });
    const LabelTable& beliefs = state_.beliefs();
    // Messages forbid only labels that no allowed labeling has.
    bool infeasible = constant_energy(run.model()) == infinity;
    for (Variable v = 0; v < beliefs.size(); ++v) infeasible |= std::ranges::min(beliefs[v]) == infinity;
    if (infeasible) return {.status = Status::infeasible};
    semiring_ == Semiring::min ? finish_min(run, incumbent, result) : finish_sum(run, result);
    return result;
  }

 private:
  std::vector<Label> get_belief_argmins() const {
    std::vector<Label> labels(state_.beliefs().size());
    parallel_for(std::ssize(labels), 1 << 14, [&](Index first, Index end) {
      for (auto v = static_cast<Variable>(first); v < end; ++v) labels[v] = best_label(state_.beliefs()[v]);
    });
    return labels;
  }

  static void update_incumbent(const Run& run, Labels labels, Incumbent& incumbent) {
    incumbent.update(labels, run.model().energy(labels));
  }

  void finish_min(const Run& run, Incumbent& incumbent, Result& result) const {
    if (result.iterations == 0) update_incumbent(run, get_belief_argmins(), incumbent);
    if (const auto labels = decode_sequentially(run, state_); !labels.empty())
      update_incumbent(run, labels, incumbent);
    result.energy = incumbent.energy();
    result.labels = incumbent.release_labels();
    if (run.query().task != Task::min_marginals || result.energy == infinity) return;
    result.min_marginals = state_.beliefs();
    for (Variable v = 0; v < result.min_marginals.size(); ++v) {
      const double shift = result.energy - std::ranges::min(result.min_marginals[v]);
      for (double& value : result.min_marginals[v]) value += shift;
    }
  }

  void finish_sum(const Run& run, Result& result) const {
    const double free_energy = state_.free_energy();
    if (free_energy == infinity) {
      result = {.status = Status::infeasible};
      return;
    }
    result.log_z = -free_energy - constant_energy(run.model());
    if (run.query().task != Task::marginals) return;
    result.marginals = state_.beliefs();
    parallel_for(result.marginals.size(), 1 << 12, [&](Index first, Index end) {
      for (auto v = static_cast<Variable>(first); v < end; ++v) to_probabilities(result.marginals[v]);
    });
    if (!run.query().factor_marginals) return;
    const MessageBatches::EdgeMessages messages(state_);
    result.factor_marginals = factor_marginals_from_messages(
        run.model(), state_.graph(), result.marginals,
        [&](FactorGraph::Edge e, Label label) { return messages.incoming(e, label); });
  }

  LoopyBpOptions options_;
  Semiring semiring_;
  MessageBatches state_;
};

// Uses `BinaryPairwiseBp` if the model and the query allow it, and otherwise the general messages.
class LoopyEngine {
 public:
  LoopyEngine(const Run& run, const LoopyBpOptions& options, double table_budget) : options_(options) {
    const InterruptibleScope interruptible(run);
    if (get_semiring(run.query().task) == Semiring::sum && !run.query().factor_marginals) {
      if (auto edges = BinaryEdges::build(run.model())) binary_.emplace(std::move(*edges));
    }
    if (!binary_) general_.emplace(run, options, table_budget);
  }
  Result solve(const Run& run) {
    return binary_ ? propagate_binary(run, options_, *binary_) : general_->solve(run);
  }

 private:
  LoopyBpOptions options_;
  std::optional<BinaryPairwiseBp> binary_;
  std::optional<GeneralPropagation> general_;
};

}  // namespace

void LoopyBpOptions::read(OptionReader& reader) {
  reader.read("schedule", schedule, {"sequential", "parallel"}, "the order of updates");
  reader.read("damping", damping, "the weight of the previous message in each update",
              {.min = 0, .max = 1, .excludes_max = true});
  reader.read("adaptive", adaptive, "raise the damping, and then stop, if the residual stalls");
  reader.read("tolerance", tolerance, "the maximum message change at convergence", OptionRange::at_least(0));
  reader.read("iterations", iterations, "the maximum number of sweeps; 0 derives it from the model size",
              OptionRange::at_least(0));
}

LoopyBp::LoopyBp(const LoopyBpOptions& options) : options_(validate_options(options)) {}

Verdict LoopyBp::plan(const Run& run) const {
  const Model& model = run.model();
  const Task task = run.query().task;
  if (task == Task::samples || task == Task::m_best || task == Task::marginal_map) {
    return Verdict::unsupported(fmt::format("it does not support the task {}", to_string(task)));
  }
  const double graph_bytes = FactorGraph::memory(model);
  const MessageCost cost = message_cost(model, get_semiring(task));
  const bool needs_factor_marginals = task == Task::marginals && run.query().factor_marginals;
  if (needs_factor_marginals) require_marginals_from_messages(model);

  LoopyBpOptions options = options_;
  constexpr double default_work_limit = 3e10;
  if (options.iterations == 0)
    options.iterations = static_cast<Index>(std::clamp(default_work_limit / (1 + cost.work), 10.0, 1000.0));
  const WideFactorCost high_arity = wide_factor_cost(model, get_semiring(task));
  const auto labels = static_cast<double>(model.total_label_count());
  const double needed = 4 * graph_bytes + 8 * cost.values + 32 * labels + 8 * thread_count() * cost.scratch +
                        1.5 * high_arity.bytes +
                        (needs_factor_marginals ? estimate_factor_marginal_bytes(model) : 0);
  // Packed tables are only a cache, so their budget is a fraction of the remaining memory.
  const double table_budget =
      std::clamp(0.7 * (run.control().memory_budget() - needed), 0.0, 16 * cost.entries);
  const double last_work = cost.work + 8 * labels + 2 * high_arity.work;
  return {.fit = Fit::approximate,
          .reason = "loopy message passing gives an estimate without bounds",
          .memory = needed + table_budget,
          .work = cost.work * static_cast<double>(std::min<Index>(options.iterations, 100)),
          .engine = keeping_time({0.6 * (needed + table_budget) + last_work, last_work},
                                 engine_with<LoopyEngine>(options, table_budget)),
          .reusable = true};
}

}  // namespace factorloom
