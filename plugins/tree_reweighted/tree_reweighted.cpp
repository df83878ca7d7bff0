#include "factorloom/solvers/tree_reweighted.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "factorloom/toolkit/rounding_margin.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "forest_cover.hpp"

namespace factorloom {
namespace {

// Reparameterizes the forests' unaries, preserving their mean, until their marginals agree. Steps follow the
// log-marginals with momentum, and a step that raises the bound is reverted.
class ForestDescent {
 public:
  ForestDescent(const Run& run, const ForestCover& cover, const TreeReweightedOptions& options)
      : run_(run), options_(options), forest_count_(cover.size()), cover_(cover) {}

  Result solve() {
    if (!prepare()) return {.status = Status::infeasible};
    descend();
    if (best_.log_z == -infinity) return {.status = Status::infeasible};
    if (!best_.has_answer()) return {.stopped_by = best_.stopped_by};
    best_.log_z_upper = *best_.log_z + rounding_margin(*best_.log_z);
    if (run_.query().task != Task::marginals) best_.marginals = {};
    return std::move(best_);
  }

 private:
  bool prepare() {
    unaries_.push_back(gather_unaries(run_.model(), run_.query().evidence));
    for (Variable v = 0; v < unaries_[0].size(); ++v) {
      if (std::ranges::min(unaries_[0][v]) == infinity) return false;
    }
    for (int k = 0; k < forest_count_; ++k) {
      throw_if_interrupted(run_);
      if (k > 0) unaries_.push_back(unaries_[0]);
      steps_.emplace_back(unaries_[0].layout());
    }
    forests_ = cover_.build_models(run_, unaries_);
    verdicts_.resize(forest_count_);
    return true;
  }

  std::vector<Result> solve_forests() {
    std::vector<Result> results(forest_count_);
    const Query query{.task = Task::marginals};
    const auto solve_range = [&](Index first, Index end) {
      for (Index k = first; k < end; ++k) {
        throw_if_interrupted(run_);
        Control control = run_.nested();
        control.progress = nullptr;
        const Run step(forests_[k], query, control);
        if (!verdicts_[k].engine) verdicts_[k] = solver_.check(step);
        results[k] = solver_.solve(step, verdicts_[k]);
        if (results[k].status == Status::unknown) throw Interrupted{results[k].stopped_by};
      }
    };
    parallel_for(forest_count_, std::ssize(unaries_[0].flat()) < 200 ? forest_count_ : 1, solve_range);
    return results;
  }

  void descend() {
    const double constant = constant_energy(run_.model());
    double step = 0.5;
    bool improved = true;
    IterationDriver driver(run_, {.solver = "tree_reweighted",
                                  .max_iterations = options_.iterations,
                                  .tolerance = options_.tolerance});
    best_.stopped_by = driver.run([&]() -> IterationOutcome {
      if (driver.iteration_count() > 0) {
        step = improved ? std::min(1.0, 1.1 * step) : step / 2;
        apply_step(step, improved);
      }
      std::vector<Result> results = solve_forests();
      double bound = -constant;
      for (const Result& result : results) bound += *result.log_z / forest_count_;
      improved = !best_.log_z || bound <= *best_.log_z;
      if (improved) best_.log_z = bound;
      if (bound == -infinity) return {.stop = Stop::finished};
      if (improved) update_directions(results);
      return {disagreement_, step < 1e-9 ? std::optional(Stop::converged) : std::nullopt};
    });
    best_.iterations = driver.iteration_count();
  }

  // Also stores the mean of the marginals.
  void update_directions(std::vector<Result>& results) {
    constexpr double min_marginal = 1e-12;
    constexpr Index grain = 1 << 13;
    LabelTable marginals(unaries_[0].layout());
    const std::span<double> mean = marginals.flat();
    directions_.clear();
    for (Result& result : results) directions_.push_back(std::move(result.marginals));
    disagreement_ = parallel_sum(std::ssize(mean), grain, [&](Index first, Index end) {
      throw_if_interrupted(run_);
      double difference = 0;
      for (Index i = first; i < end; ++i) {
        for (const LabelTable& table : directions_) mean[i] += table.flat()[i] / forest_count_;
        double mean_log = 0;
        for (LabelTable& table : directions_) {
          difference += std::abs(table.flat()[i] - mean[i]);
          mean_log += table.flat()[i] = std::log(std::max(min_marginal, table.flat()[i]));
        }
        for (LabelTable& table : directions_) table.flat()[i] -= mean_log / forest_count_;
      }
      return difference / (2.0 * forest_count_ * marginals.size());
    });
    best_.marginals = std::move(marginals);
    best_.status = forest_count_ == 1 ? Status::exact : Status::approximate;
  }

  void apply_step(double step, bool is_accepted) {
    constexpr double momentum = 0.8;
    parallel_for(std::ssize(unaries_[0].flat()), 1 << 15, [&](Index first, Index end) {
      throw_if_interrupted(run_);
      for (int k = 0; k < forest_count_; ++k) {
        for (Index i = first; i < end; ++i) {
          double& last = steps_[k].flat()[i];
          const double next = step * directions_[k].flat()[i] + (is_accepted ? momentum * last : 0);
          unaries_[k].flat()[i] += is_accepted ? next : next - last;
          last = next;
        }
      }
    });
  }

  const Run& run_;
  const TreeReweightedOptions& options_;
  int forest_count_;
  const ForestCover& cover_;
  TreeBp solver_;
  std::vector<LabelTable> unaries_;  // this and the next members are by forest
  std::vector<LabelTable> steps_;
  std::vector<LabelTable> directions_;
  std::vector<Model> forests_;
  std::vector<Verdict> verdicts_;
  double disagreement_ = infinity;
  Result best_;
};

}  // namespace

void TreeReweightedOptions::read(OptionReader& reader) {
  reader.read("tolerance", tolerance, "the mean difference between the forests' marginals at convergence",
              OptionRange::at_least(0));
  reader.read("iterations", iterations, "the maximum number of iterations", OptionRange::at_least(1));
  reader.read("seconds", seconds, "the work limit in estimated seconds, if there is no time limit",
              OptionRange::at_least(0));
}

TreeReweighted::TreeReweighted(const TreeReweightedOptions& options) : options_(validate_options(options)) {}

Verdict TreeReweighted::plan(const Run& run) const {
  const Model& model = run.model();
  const Query& query = run.query();
  if (query.task != Task::marginals && query.task != Task::log_z)
    return Verdict::unsupported("it supports only marginals and log Z");
  if (query.factor_marginals) return Verdict::unsupported("it does not support factor marginals");
  for (const Group& group : model.groups()) {
    if (group.scopes.pairs() != nullptr && group.potential->varies_by_factor() &&
        group.potential->as<Table>() == nullptr)
      return Verdict::unsupported(fmt::format("its {} factors join all pairs", group.potential->name()));
    if (group.scopes.pairs() != nullptr &&
        group.scopes.size() > Index{ForestCover::max_forests} * model.variable_count())
      return Verdict::unsupported(
          fmt::format("its factors do not fit in {} forests", ForestCover::max_forests));
  }
  const MessageCost cost = message_cost(model, Semiring::sum);
  if (!cost.exact) return Verdict::unsupported("a factor's sum messages are not exact");
  const WideFactorCost high_arity = wide_factor_cost(model, Semiring::sum);
  const auto labels = static_cast<double>(model.total_label_count());
  const double forest_bytes = 56 * labels + 200.0 * model.variable_count() + cost.scratch + high_arity.bytes;
  const double shared_bytes = 16 * labels + 24 * static_cast<double>(model.factor_count());
  Verdict verdict{.fit = Fit::approximate,
                  .reason = "forests give an upper bound on log Z",
                  .memory = shared_bytes + forest_bytes,
                  .reusable = true};
  if (verdict.memory > run.control().memory_budget()) return verdict;
  const auto cover = run.get_layout<ForestCover>([&] { return ForestCover(run); });
  const double iteration_work = 2 * high_arity.work + 1.5 * cost.work +
                                cover->size() * (60 * labels + 200.0 * model.variable_count() + 1000);
  TreeReweightedOptions options = options_;
  if (run.seconds_left() == infinity)
    options.iterations = static_cast<Index>(
        std::clamp(1e9 * options.seconds / iteration_work, 1.0, static_cast<double>(options.iterations)));
  verdict.memory = shared_bytes + cover->size() * forest_bytes;
  verdict.work = iteration_work * static_cast<double>(options.iterations);
  verdict.engine = keeping_time(
      {iteration_work, iteration_work / 4 + high_arity.work},
      [cover, options](const Run& current) { return ForestDescent(current, *cover, options).solve(); });
  return verdict;
}

}  // namespace factorloom
