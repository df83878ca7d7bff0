#include "dual_ascent.hpp"

#include <algorithm>

#include "factorloom/analysis/cost_quantum.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::trws {
namespace {

// Convergence is measured over ten iterations.
constexpr Index passes_per_window = 20;

class DualAscent {
 public:
  DualAscent(const Run& run, Backend& backend, const TrwsOptions& options)
      : run_(run), backend_(backend), options_(options), current_(run.model().variable_count()) {}

  Result solve() {
    const std::optional<UnaryBound> unary_bound = backend_.load(run_, current_);
    Stop stop = run_.interrupted().value_or(Stop::finished);
    if (unary_bound) {
      unary_minimum_ = unary_bound->minimum + constant_;
      incumbent_.raise_bound(unary_bound->bound + constant_);
      stop =
          IterationDriver(run_, {.solver = "trws", .incumbent = &incumbent_}).run([&] { return iterate(); });
    }
    if (stop != Stop::time && stop != Stop::cancelled && !incumbent_.is_proven()) round_up_bound();
    if (pass_count_ == 0) {
      apply_evidence(current_);
      incumbent_.update(current_, run_.model().energy(current_));
      if (load_start()) incumbent_.update(proposal_, run_.model().energy(proposal_));
    }
    Result result = make_result(std::move(incumbent_), stop, (pass_count_ + 1) / 2);
    apply_evidence(result.labels);
    return result;
  }

 private:
  // Runs a forward and a backward pass, unless there is a reason to stop after the first.
  IterationOutcome iterate() {
    if (pass_count_ == 0) {
      run_pass(current_, false);
      energy_ = run_.model().energy(current_);
      incumbent_.update(current_, energy_);
      if (load_start()) merge_proposal();  // region by region, so the result is no worse than the start
      proposal_.resize(current_.size());
    }
    std::optional<Stop> stop;
    do {
      stop = find_stop();
      const bool exact_bound =
          stop ? has_time_for_exact_pass() : is_nearly_closed() && pass_count_ >= next_exact_pass_;
      const bool decodes = stop || exact_bound || pass_count_ >= last_decoding_pass_ + passes_per_labeling_;
      run_pass(decodes ? proposal_ : std::span<Label>(), exact_bound);
      if (decodes) {
        last_decoding_pass_ = pass_count_ - 1;
        merge_proposal();
      }
      if (exact_bound) next_exact_pass_ = pass_count_ + pass_count_ / 2 + passes_per_window;
    } while (!stop && !incumbent_.is_proven() && pass_count_ % 2 != 0);
    return {.stop = stop};
  }

  // Throws `Interrupted` if the pass does not finish.
  void run_pass(std::span<Label> decoded, bool exact_bound) {
    const double start_seconds = run_.seconds();
    const std::optional<double> bound = backend_.sweep(run_, decoded, exact_bound);
    if (!bound) throw Interrupted{run_.interrupted().value_or(Stop::time)};
    min_pass_seconds_ = std::min(min_pass_seconds_, run_.seconds() - start_seconds);
    if (exact_bound || backend_.get_exact_pass_cost() == 0) {
      variable_bound_ = std::max(variable_bound_, *bound);
      incumbent_.raise_bound(*bound + constant_);
    }
    estimated_bound_ = std::max(estimated_bound_, *bound + constant_);
    history_.push_back({estimated_bound_, energy_});
    ++pass_count_;
  }

  void merge_proposal() {
    const auto [change, differing_count] = backend_.merge(current_, proposal_);
    merge_cost_ = backend_.estimate_merge_cost(differing_count);
    // Merging gets about a fifth of the time. An odd period alternates between the directions, whose
    // labelings have different errors.
    passes_per_labeling_ = std::clamp<Index>(std::lround(5 * merge_cost_), 3, 15) | 1;
    // A change that is much larger than the sum would cause cancellation.
    const bool is_small = energy_ < infinity && std::abs(change) < std::abs(energy_ - constant_) / 2;
    energy_ = is_small ? energy_ + change : run_.model().energy(current_);
    incumbent_.update(current_, energy_);
  }

  // Without the constant, every energy is a multiple of the cost quantum.
  void round_up_bound() {
    if (const double quantum = get_cost_quantum(run_.model());
        quantum > 0 && std::isfinite(variable_bound_ / quantum))
      incumbent_.raise_bound(std::ceil(variable_bound_ / quantum) * quantum + constant_);
  }

  void apply_evidence(std::span<Label> labels) const {
    for (const auto [variable, label] : run_.query().evidence) labels[variable] = label;
  }

  // Copies `Query::start` to `proposal_`, and returns false if there is none.
  bool load_start() {
    if (run_.query().start.empty()) return false;
    proposal_ = run_.query().start;
    apply_evidence(proposal_);
    return true;
  }

  // Returns whether an exact pass is likely to prove the incumbent optimal.
  bool is_nearly_closed() const {
    if (energy_ == infinity) return false;
    const double gap = energy_ - estimated_bound_ - 1e-6 * std::abs(energy_ - unary_minimum_);
    return gap <= 0 || (gap <= run_.scale().unit && gap <= get_cost_quantum(run_.model()));
  }

  double estimate_remaining_seconds(bool exact_bound) const {
    return min_pass_seconds_ * ((exact_bound ? backend_.get_exact_pass_cost() : 0) + 2 * merge_cost_ + 3);
  }
  bool has_time_for_exact_pass() const {
    return estimate_remaining_seconds(true) < run_.control().time_limit / 2;
  }

  // Returns a reason for which the next pass is the last.
  std::optional<Stop> find_stop() const {
    if ((pass_count_ + 1) / 2 >= options_.iterations) return Stop::iterations;
    if (pass_count_ > 1 && run_.seconds_left() < estimate_remaining_seconds(has_time_for_exact_pass()))
      return Stop::time;
    if (pass_count_ <= passes_per_window) return std::nullopt;

    const double scale = std::abs(estimated_bound_ - unary_minimum_);
    const double gap = energy_ < infinity ? std::max(energy_ - estimated_bound_, 1e-9 * scale) : scale;
    if (energy_ < infinity && gap < options_.relative_gap * scale) return Stop::finished;
    const PassRecord& before = history_[pass_count_ - 1 - passes_per_window];
    const double progress =
        estimated_bound_ - before.estimated_bound + (energy_ < before.energy ? before.energy - energy_ : 0);
    if (options_.tolerance > 0 && progress <= options_.tolerance * gap) return Stop::converged;
    return std::nullopt;
  }

  struct PassRecord {
    double estimated_bound;
    double energy;
  };

  const Run& run_;
  Backend& backend_;
  const TrwsOptions& options_;
  const double constant_ = constant_energy(run_.model());
  Incumbent incumbent_{run_.scale(), [this] { return get_cost_quantum(run_.model()); }};
  std::vector<Label> current_;  // has the energy of the incumbent, but also accepts ties
  std::vector<Label> proposal_;
  double energy_ = infinity;            // of `current_`
  double unary_minimum_ = 0;            // with the constant
  double variable_bound_ = -infinity;   // from exact passes, without the constant
  double estimated_bound_ = -infinity;  // from passes in low precision
  std::vector<PassRecord> history_;
  Index pass_count_ = 0;
  Index last_decoding_pass_ = 0;
  Index passes_per_labeling_ = 3;
  Index next_exact_pass_ = 0;
  double min_pass_seconds_ = infinity;
  double merge_cost_ = 0;  // of the last merge, in passes
};

}  // namespace

Result run_dual_ascent(const Run& run, Backend& backend, const TrwsOptions& options) {
  return DualAscent(run, backend, options).solve();
}

}  // namespace factorloom::trws
