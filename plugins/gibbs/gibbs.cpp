#include "factorloom/solvers/gibbs.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/runtime/iteration.hpp"
#include "factorloom/search/conditional_evaluator.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

class Chain {
 public:
  Chain(const Run& run, const GibbsOptions& options, double total_work)
      : run_(run),
        options_(options),
        counter_(run, run.query().task == Task::map ? "" : "gibbs", total_work),
        evaluator_(run, counter_),
        random_(run.control().seed) {}

  Result solve() {
    const Task task = run_.query().task;
    if (task == Task::map) return anneal();
    try {
      if (burn_in()) task == Task::samples ? draw_samples() : sum_conditionals();
    } catch (const Interrupted& interrupted) {
      result_.stopped_by = interrupted.cause;
    }
    const bool has_solution = task == Task::samples ? !result_.labelings.empty() : normalize_marginals();
    result_.status = has_solution ? Status::approximate : Status::unknown;
    return std::move(result_);
  }

 private:
  // Adds each conditional distribution to `sums`, if given, which has a lower variance than counting labels.
  void sweep(double temperature, LabelTable* sums = nullptr) {
    for (Variable v = 0; v < std::ssize(evaluator_.labels); ++v) {
      const auto row = evaluator_.compute_energies(v);
      for (double& energy : row) energy /= temperature;
      evaluator_.labels[v] = draw_label(row, random_.uniform());
      if (sums != nullptr) std::ranges::transform((*sums)[v], row, (*sums)[v].begin(), std::plus());
    }
    ++result_.iterations;
  }

  double compute_energy() const { return run_.energy(evaluator_.labels); }

  // Returns whether the chain has reached an allowed labeling, after which it visits no forbidden one.
  bool burn_in() {
    for (Index i = 0; i < options_.burn_in; ++i) sweep(1);
    for (Index i = 0; i < options_.iterations && compute_energy() == infinity; ++i) sweep(1);
    if (compute_energy() < infinity) return true;
    const std::vector<Label> constant = evaluator_.find_constant_labeling();
    if (constant.empty()) return false;
    evaluator_.labels = constant;
    for (Index i = 0; i < options_.burn_in; ++i) sweep(1);
    return true;
  }

  void sum_conditionals() {
    result_.marginals = LabelTable(LabelLayout(run_.model()));
    has_sums_ = true;
    for (Index i = 0; i < options_.iterations; ++i) sweep(1, &result_.marginals);
  }

  bool normalize_marginals() {
    for (Variable v = 0; v < result_.marginals.size(); ++v) {
      const auto row = result_.marginals[v];
      const double sum = std::accumulate(row.begin(), row.end(), 0.0);
      if (sum == 0) return false;
      for (double& value : row) value /= sum;
    }
    return has_sums_;
  }

  void draw_samples() {
    while (std::ssize(result_.labelings) < run_.query().count) {
      for (Index i = 0; i < options_.thinning; ++i) sweep(1);
      result_.labelings.push_back({evaluator_.labels});
    }
  }

  // The temperature falls geometrically, from 2 to 0.02 times the energy unit.
  Result anneal() {
    Incumbent incumbent(run_.scale());
    incumbent.update(evaluator_.labels, compute_energy());
    // A chain that is still forbidden at this sweep continues from a constant labeling.
    const Index restart_sweep = std::min(options_.burn_in, options_.iterations / 2);
    IterationDriver driver(
        run_, {.solver = "gibbs", .max_iterations = options_.iterations, .incumbent = &incumbent});
    const Stop stop = driver.run([&] {
      const Index i = driver.iteration_count();
      if (i == restart_sweep && incumbent.energy() == infinity) {
        if (auto constant = evaluator_.find_constant_labeling(); !constant.empty())
          evaluator_.labels = std::move(constant);
      }
      sweep(2 * run_.scale().unit *
            std::pow(0.01, static_cast<double>(i + 1) / static_cast<double>(options_.iterations)));
      incumbent.update(evaluator_.labels, compute_energy());
      return IterationOutcome();
    });
    return make_result(std::move(incumbent), stop, driver.iteration_count());
  }

  const Run& run_;
  GibbsOptions options_;
  WorkCounter counter_;
  search::ConditionalEvaluator evaluator_;
  Random random_;
  Result result_{.stopped_by = Stop::iterations};
  bool has_sums_ = false;
};

}  // namespace

void GibbsOptions::read(OptionReader& reader) {
  reader.read("iterations", iterations, "the sweeps after burn-in; 0 chooses them from the model size",
              OptionRange::at_least(0));
  reader.read("burn_in", burn_in, "the initial sweeps, which are discarded", OptionRange::at_least(0));
  reader.read("thinning", thinning, "the sweeps between two samples", OptionRange::at_least(1));
}

Gibbs::Gibbs(const GibbsOptions& options) : options_(validate_options(options)) {}

Verdict Gibbs::plan(const Run& run) const {
  const Model& model = run.model();
  const Query& query = run.query();
  if (query.task != Task::map && query.task != Task::samples &&
      (query.task != Task::marginals || query.factor_marginals)) {
    return Verdict::unsupported("it supports only MAP, samples and variable marginals");
  }
  const double sweep = 2 * search::ConditionalEvaluator::estimate_sweep_time_ns(model);
  GibbsOptions options = options_;
  if (options.iterations == 0)
    options.iterations = static_cast<Index>(std::clamp(1e10 / (1 + sweep), 10.0, 2000.0));
  options.burn_in = std::min(options.burn_in, options.iterations);
  const double samples = query.task == Task::samples ? static_cast<double>(query.count) : 1;
  const double sweeps = query.task == Task::samples ? samples * static_cast<double>(options.thinning)
                                                    : static_cast<double>(options.iterations);
  const double work = sweep * (sweeps + static_cast<double>(options.burn_in));
  const double final_time_ns =
      2 * search::estimate_evaluation_time_ns(model) +
      (query.task == Task::marginals ? 4 * static_cast<double>(model.total_label_count()) : 0);
  // The counter sees the evaluator's half of each sweep.
  const auto engine = [options, work](const Run& current) {
    return Chain(current, options, work / 2).solve();
  };
  return {.fit = Fit::approximate,
          .reason = "a Markov chain gives an estimate, with no bound",
          .memory = search::ConditionalEvaluator::estimate_memory_bytes(model) +
                    8 * static_cast<double>(model.total_label_count()) +
                    samples * (64 + 4.0 * model.variable_count()),
          .work = work,
          .engine = keeping_time({0, final_time_ns}, engine)};
}

}  // namespace factorloom
