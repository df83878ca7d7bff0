#include "refinement.hpp"

#include <algorithm>

#include "algorithms.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/rounding_margin.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "order.hpp"
#include "sampler.hpp"

namespace factorloom::mini_bucket {
namespace {

using Estimate = MiniBucketOptions::Estimate;

constexpr double first_entries = 64;
// Below this effective sample size, the estimate of that size is itself unreliable.
constexpr double min_effective_size = 50;

// Returns the weight of the sampled marginals against those of the join graph: the fraction of their squared
// difference that sampling noise does not explain (James-Stein shrinkage).
double get_sample_weight(std::span<const double> propagated, std::span<const double> sampled, double size) {
  double variance = 0;
  double difference = 0;
  for (Index i = 0; i < std::ssize(sampled); ++i) {
    const double p = (propagated[i] + sampled[i]) / 2;
    variance += p * (1 - p) / size;
    difference += std::pow(propagated[i] - sampled[i], 2);
  }
  return difference > 1.5 * variance ? 1 - 1.5 * variance / difference : 0;
}

class Refinement {
 public:
  Refinement(const Run& run, const ReducedModel& model, const MiniBucketOptions& options, double bytes)
      : run_(run),
        model_(model),
        options_(options),
        bytes_(bytes),
        counter_(run),
        driver_(run, {.solver = "mini_bucket"}),
        incumbent_(run.scale()),
        order_(choose_order(run, model, get_remaining_work(), bytes)),
        terms_(model, order_.positions, run),
        start_(run.seconds()) {
    terms_.constant += constant_energy(run.model());
    if (!run.query().start.empty()) set_initial_labeling(run.query().start);
  }

  Result solve() {
    if (terms_.constant == infinity) return {.status = Status::infeasible};
    try {
      std::optional<Partition> partition = choose_next_partition(nullptr);
      while (partition) partition = run_round(*partition);
    } catch (const Interrupted& interrupted) {
      result_.stopped_by = interrupted.cause;
    }
    if (result_.log_z_upper == -infinity) return {.status = Status::infeasible};
    result_.iterations = driver_.iteration_count();
    blend_samples();
    if (!result_.log_z) return std::move(result_);
    if (result_.status == Status::exact) {
      result_.stopped_by = Stop::finished;
    } else {
      if (is_timed() && result_.stopped_by == Stop::iterations) result_.stopped_by = Stop::time;
      result_.status = Status::approximate;
      result_.log_z = std::max(result_.log_z_lower, std::min(*result_.log_z, result_.log_z_upper));
    }
    if (run_.query().task == Task::marginals) result_.marginals = to_model_marginals(marginals_);
    return std::move(result_);
  }

 private:
  // The estimates of importance sampling.
  struct Sampled {
    double effective_size = 0;
    double log_z = 0;
    LabelTable marginals;
  };

  bool is_timed() const { return run_.seconds_left() < infinity; }

  void set_initial_labeling(Labels start) {
    for (Variable v = 0; v < model_.variable_count(); ++v) {
      if (!std::ranges::binary_search(model_.labels(v), start[v])) return;
    }
    std::vector<Label> labels;
    for (const Variable v : order_.variables)
      labels.push_back(
          static_cast<Label>(std::ranges::find(model_.labels(v), start[v]) - model_.labels(v).begin()));
    incumbent_.update(labels, static_cast<double>(run_.model().energy(start) - terms_.constant));
  }

  // Under a time limit, the remaining time is converted at the speed measured so far.
  double get_remaining_work() const {
    const double work_done = counter_.work_done();
    if (!is_timed()) return 1e9 * options_.seconds - work_done;
    return run_.seconds_left() * (work_done > 0 ? (work_done + 1e7) / (run_.seconds() - start_ + 0.01) : 1e9);
  }

  double get_gap() const { return result_.log_z_upper - result_.log_z_lower; }

  // For work outside the iterations.
  void add_work(double work) {
    counter_.count_work(work);
    throw_if_interrupted(run_);
    run_.report({.solver = "mini_bucket", .iteration = driver_.iteration_count(), .residual = get_gap()});
  }

  // Repeats `pass` until it returns false. Throws `Interrupted` if the run must stop.
  template <class Pass>
  void repeat_pass(const Pass& pass) {
    const Stop stop = driver_.run([&] {
      const bool continues = pass();
      return IterationOutcome{get_gap(), continues ? std::nullopt : std::optional(Stop::converged)};
    });
    if (stop != Stop::converged) throw Interrupted{stop};
  }

  // The work grows about tenfold per round, up to the largest partition that the remaining work allows.
  std::optional<Partition> choose_next_partition(const Partition* last) {
    if (options_.entries > 0 && last != nullptr) return std::nullopt;
    std::optional<Partition> chosen;
    if (last == nullptr) {
      entries_ = options_.entries > 0 ? static_cast<double>(options_.entries) : first_entries;
      chosen.emplace(terms_, order_.label_counts, entries_, run_);
      while (chosen->bytes > bytes_ && entries_ > 1)
        chosen.emplace(terms_, order_.label_counts, entries_ /= 2, run_);
      return chosen;
    }
    const double max_work = 0.7 * get_remaining_work();
    double round_work = max_work;
    while (round_work > 30 * passes_per_round * last->pass_work) round_work /= 10;
    for (double entries = 2 * entries_; entries <= max_cluster_entries; entries *= 2) {
      Partition candidate(terms_, order_.label_counts, entries, run_);
      add_work(300.0 * static_cast<double>(terms_.terms.size()));
      if (candidate.bytes > bytes_ || candidate.pass_work > std::min(max_work, 2 * round_work)) break;
      if (candidate.is_exact) return candidate;
      if (passes_per_round * candidate.pass_work > round_work || candidate.largest <= last->largest) continue;
      entries_ = entries;
      chosen = std::move(candidate);
    }
    return chosen;
  }

  std::optional<Partition> run_round(const Partition& partition) {
    Passes passes(run_, terms_, partition);
    if (options_.estimate != Estimate::sampling || partition.is_exact || !result_.log_z) propagate(passes);
    if (result_.status == Status::exact || result_.log_z_upper == -infinity) return std::nullopt;
    UpperBound bound(passes);
    tighten(bound, partition, 12);
    if (result_.log_z_upper == -infinity) return std::nullopt;
    std::optional<Partition> next = choose_next_partition(&partition);
    if (!next) tighten(bound, partition, std::min(100.0, 0.3 * get_remaining_work() / partition.pass_work));

    // A forbidden labeling of an earlier round is replaced by this round's.
    if (incumbent_.energy() == infinity) incumbent_ = Incumbent(run_.scale());
    Sampler sampler(passes, static_cast<double>(terms_.constant),
                    Random(run_.control().seed, driver_.iteration_count()).next(), incumbent_);
    if (options_.estimate != Estimate::join_graph)
      sample(sampler, partition, next ? 3 * partition.pass_work : infinity);
    const double lower = compute_clamped_log_z(passes, incumbent_.labels());
    result_.log_z_lower = std::max(result_.log_z_lower, lower - rounding_margin(lower));
    add_work(partition.pass_work / 2);
    return next;
  }

  // The estimate of the previous round is kept until this round is close to convergence.
  void propagate(Passes& passes) {
    const Partition& partition = passes.partition();
    const bool is_first = !result_.log_z;
    JoinGraph graph(passes);
    double min_change = infinity;
    int iteration = 0;
    int stalled_count = 0;
    repeat_pass([&] {
      const double change = graph.iterate();
      ++iteration;
      if (graph.log_z == -infinity) result_.log_z_upper = -infinity;
      if (partition.is_exact) result_.status = Status::exact;
      stalled_count = change < 0.8 * min_change ? 0 : stalled_count + 1;
      if (stalled_count == 0) min_change = change;
      const bool is_last = partition.is_exact || change < 2e-6 || stalled_count == 10 ||
                           get_remaining_work() < (iteration < 20 ? 4 : 40) * partition.pass_work;
      if (is_first || partition.is_exact || (iteration >= 3 && (is_last || change < 1e-3))) {
        result_.log_z = graph.log_z;
        marginals_ = graph.beliefs;
      }
      counter_.count_work(partition.pass_work);
      return !is_last;
    });
  }

  void tighten(UpperBound& bound, const Partition& partition, double max_iterations) {
    if (max_iterations < 1) return;
    double minimum = infinity;
    int iteration = 0;
    int stalled_count = 0;
    repeat_pass([&] {
      const double upper = bound.iterate();
      result_.log_z_upper = std::min(result_.log_z_upper, upper + rounding_margin(upper));
      stalled_count = upper < minimum - 2e-3 ? 0 : stalled_count + 1;
      minimum = std::min(minimum, upper);
      counter_.count_work(partition.pass_work);
      return upper > -infinity && ++iteration + 1 <= max_iterations && stalled_count < 6 &&
             get_remaining_work() >= 2 * partition.pass_work;
    });
  }

  // Reserves the work for one more pass. Without a time limit, it also stops if the effective sample size
  // stays very small or becomes very large.
  void sample(Sampler& sampler, const Partition& partition, double max_work) {
    const double trial_work = get_remaining_work() / 10;
    for (double work = 0; work < max_work && get_remaining_work() > partition.pass_work + 1e7 * is_timed();) {
      const double batch = partition.sample_work * static_cast<double>(sampler.draw_batch());
      work += batch;
      const double size = sampler.effective_size();
      if (size > sampled_.effective_size) sampled_ = {size, sampler.log_z(), sampler.marginals()};
      add_work(batch);
      if (!is_timed() && (size > 1e6 || (work > trial_work && size < 5))) return;
    }
  }

  void blend_samples() {
    const double size = sampled_.effective_size;
    const bool only_samples = options_.estimate == Estimate::sampling;
    if (result_.status == Status::exact || size == 0 || (size < min_effective_size && !only_samples)) return;
    const std::span<const double> sampled = sampled_.marginals.flat();
    const double weight = only_samples ? 1 : get_sample_weight(marginals_.flat(), sampled, size);
    for (Index i = 0; i < std::ssize(sampled); ++i)
      marginals_.flat()[i] = (1 - weight) * marginals_.flat()[i] + weight * sampled[i];
    const double difference = sampled_.log_z - *result_.log_z;
    *result_.log_z += difference * (only_samples ? 1 : 1 - 1 / std::max(1.0, size * difference * difference));
  }

  LabelTable to_model_marginals(const LabelTable& marginals) const {
    LabelTable table{LabelLayout(run_.model())};
    for (Variable v = 0; v < table.size(); ++v) {
      if (model_.is_fixed(v)) table[v][model_.labels(v)[0]] = 1;
    }
    for (int p = 0; p < std::ssize(order_.variables); ++p) {
      for (Label l = 0; l < order_.label_counts[p]; ++l)
        table[order_.variables[p]][model_.labels(order_.variables[p])[l]] = marginals[p][l];
    }
    return table;
  }

  const Run& run_;
  const ReducedModel& model_;
  const MiniBucketOptions& options_;
  double bytes_;
  WorkCounter counter_;
  IterationDriver driver_;
  Incumbent incumbent_;  // in elimination order and reduced labels, without the constant
  Order order_;
  OrderedTerms terms_;
  double start_;
  double entries_ = 0;  // the limit of the latest partition
  LabelTable marginals_;
  Sampled sampled_;
  Result result_{.stopped_by = Stop::iterations};
};

}  // namespace

Result refine(const Run& run, const MiniBucketOptions& options, double bytes) {
  const ReducedModel model(run);
  if (model.is_infeasible()) return {.status = Status::infeasible};
  throw_if_interrupted(run);
  return Refinement(run, model, options, bytes).solve();
}

}  // namespace factorloom::mini_bucket
