#include "selector.hpp"

#include <algorithm>

#include "approximation.hpp"
#include "factorloom/error.hpp"
#include "proof.hpp"
#include "results.hpp"
#include "subproblems.hpp"
#include "sum_schedule.hpp"

namespace factorloom::portfolio {
namespace {

// An exact solver of more estimated nanoseconds may be interrupted, so an approximation runs before it.
constexpr double long_work = 2e9;
// Below this, no cheaper stage can save a noticeable time.
constexpr double instant_work = 1e6;
// With more pairs, asking the solvers that visit each pair takes longer than filtering.
constexpr Index max_examined_pairs = 1'000'000;
// On more variables, general search does not compete with a specialist.
constexpr Variable max_tiny_variables = 30;

bool is_sum_query(const Query& query) { return query.task == Task::marginals || query.task == Task::log_z; }

class Selector {
 public:
  Selector(const Registry& registry, const AutoOptions& options, const Run& run,
           std::vector<const SolverEntry*> excluded)
      : options_(options),
        run_(run),
        candidates_(std::make_shared<CandidateSet>(registry, run.query().task, excluded)),
        excluded_(std::move(excluded)),
        max_exact_work_(1e9 * options.exact_seconds),
        work_limit_(run.has_time_limit() ? 1e9 * std::max(run.seconds_left(), 1e-3) : max_exact_work_) {}

  Verdict select() {
    if (Candidate* specialist = find_specialist()) return plan_single(std::move(*specialist));
    if (auto proof = plan_irregular_map(candidates_, run_, max_exact_work_))
      return plan_exact(*std::move(proof));

    std::optional<Candidate> exact = find_exact();
    if (exact && (exact->verdict.work <= work_limit_ || (run_.has_time_limit() && !has_approximation())))
      return plan_exact(plan_search_before(*exact, candidates_, run_, max_exact_work_).value_or(*exact));
    const auto make_subsolver = [&](Index count) {
      const AutoOptions options{options_.exact_seconds / std::sqrt(static_cast<double>(count))};
      return std::make_shared<const Auto>(candidates_->registry(), options);
    };
    if (auto split = plan_by_components(run_, make_subsolver)) return *std::move(split);
    if (has_approximation()) return plan_approximate(std::move(exact));
    if (!exact) return Verdict::unsupported(candidates_->explain_rejections(run_));
    const double seconds = exact->verdict.work / 1e9;
    return Verdict::unsupported(
        fmt::format("only {} supports it, and needs {}; select it by name, or give a time limit",
                    exact->entry->name, seconds < 1e9 ? fmt::format("about {:.3g} s", seconds) : "years"));
  }

 private:
  bool has_approximation() const { return find_approximation(*candidates_, run_) != nullptr; }

  Candidate* find_specialist() const {
    if (count_filterable_pairs(run_.model()) > max_examined_pairs) {
      if (Candidate* filtering = candidates_->find(run_, &SolverTraits::filters_dense_pairs))
        return filtering;
    }
    if (run_.model().variable_count() <= max_tiny_variables) return nullptr;
    return candidates_->find(run_, &SolverTraits::is_specialist);
  }

  // Returns the exact solver of minimum work. It stops at one that is quick for the size of the model.
  std::optional<Candidate> find_exact() const {
    const Model& model = run_.model();
    const double quick_work =
        1e8 + 1000 * static_cast<double>(model.total_label_count() + model.factor_count());
    Candidate* best = nullptr;
    bool lacks_memory = false;
    for (Candidate& candidate : *candidates_) {
      const SolverTraits& traits = candidate.traits();
      if (best != nullptr && best->verdict.work <= quick_work) break;
      if (traits.exactness == Exactness::none || traits.exactness == Exactness::search) continue;
      if (traits.saves_memory && !lacks_memory) continue;
      const Verdict& verdict = candidates_->plan(candidate, run_).verdict;
      lacks_memory |= verdict.fit == Fit::unsupported && verdict.memory > 0;
      if (verdict.fit == Fit::exact && (best == nullptr || verdict.work < best->verdict.work))
        best = &candidate;
    }
    if (best == nullptr || (best->verdict.work > quick_work && has_smaller_relaxation(*best)))
      return std::nullopt;
    Candidate exact = *best;
    best->verdict.engine = nullptr;
    return exact;
  }

  // Where a polynomial method exists the relaxation is tight, and a dual method comes very close to the
  // optimum long before a method with far more memory ends.
  bool has_smaller_relaxation(const Candidate& exact) const {
    if (exact.traits().exactness != Exactness::polynomial || exact.verdict.memory <= 0x1p29) return false;
    const Candidate* first = find_approximation(*candidates_, run_);
    return first != nullptr && first->traits().bounds_energy &&
           4 * first->verdict.memory < exact.verdict.memory;
  }

  // If the engine rejects the problem after all, the selection is repeated: without that solver if it failed
  // on the problem that it was planned for.
  Verdict plan_single(Candidate selected) const {
    Verdict verdict = selected.verdict;
    verdict.reason = fmt::format("{}, as {}", selected.entry->name, verdict.reason);
    verdict.engine = [selected = std::move(selected), &registry = candidates_->registry(), options = options_,
                      excluded = excluded_, has_run = false](const Run& run) mutable {
      const bool is_first_run = !std::exchange(has_run, true);
      try {
        return selected.solver->solve(run, selected.verdict);
      } catch (const Refusal&) {
        std::vector<const SolverEntry*> now_excluded = excluded;
        if (is_first_run) now_excluded.push_back(selected.entry);
        const Verdict other = select_solvers(registry, options, run, std::move(now_excluded));
        if (other.fit == Fit::unsupported) throw;
        return other.engine(run);
      }
    };
    return verdict;
  }

  // A much cheaper approximation runs first if the exact solver may be interrupted. A search needs none.
  Verdict plan_exact(Candidate exact) const {
    const double work = exact.verdict.work;
    const bool is_long = work >= std::min(long_work, 1e8 * run_.seconds_left()) &&
                         exact.traits().exactness != Exactness::search;
    // Under a time limit, the approximation's fraction of the time bounds its cost.
    const double max_work = run_.has_time_limit() ? infinity : work / 20;
    const bool has_fallback = is_long && find_approximation(*candidates_, run_, max_work) != nullptr;
    Candidate* relaxation = find_cheap_relaxation(exact);
    Verdict verdict = plan_single(exact);
    if (!has_fallback && relaxation == nullptr) return verdict;

    verdict.reusable = false;
    verdict.engine = [candidates = candidates_, exact = std::move(exact), relaxation, has_fallback,
                      max_work](const Run& run) {
      if (is_sum_query(run.query())) return estimate_and_bound(*candidates, exact, run, exact.verdict.work);
      const Control control = run.nested(0.2);
      const Run first_stage(run.model(), run.query(), control);
      Result best = relaxation != nullptr
                        ? candidates->run_stage(*relaxation, first_stage,
                                                {.effort = Effort{.work = exact.verdict.work / 4}})
                        : Result();
      if (has_fallback && !is_proven(best) && (!best.has_answer() || run.has_time_limit()))
        merge_result(run, approximate(*candidates, first_stage, max_work), best);
      try_to_prove(*candidates, exact, run, best);
      return best;
    };
    return verdict;
  }

  // Returns an approximate solver whose bound may prove the optimum within a quarter of the exact solver's
  // work. On plain tables a search computes such a bound itself.
  Candidate* find_cheap_relaxation(const Candidate& exact) const {
    if (run_.query().task != Task::map || exact.verdict.work <= instant_work || !has_structured_factors())
      return nullptr;
    if (candidates_->ranks_above_exponential(exact)) return nullptr;
    Candidate* first = find_approximation(*candidates_, run_);
    if (first == nullptr || !first->traits().bounds_energy) return nullptr;
    // An anytime solver can stop after a fraction of its default work.
    const double min_work = first->verdict.work / (first->traits().is_anytime ? 12 : 1);
    return first->traits().is_specialist || min_work <= exact.verdict.work / 4 ? first : nullptr;
  }

  bool has_structured_factors() const {
    return std::ranges::any_of(run_.model().groups(), [](const Group& group) {
      return group.scopes.list() == nullptr || group.potential->as<Table>() == nullptr;
    });
  }

  Verdict plan_approximate(std::optional<Candidate> exact) const {
    const Candidate& first = *find_approximation(*candidates_, run_);
    Verdict verdict{
        .fit = Fit::approximate,
        .reason = fmt::format("no exact solver fits the limits; {} is the preferred approximation",
                              first.entry->name),
        .memory = first.verdict.memory,
        .work = first.verdict.work};
    verdict.engine = [candidates = candidates_, exact = std::move(exact), work_limit = work_limit_,
                      max_exact_work = max_exact_work_,
                      may_search = !first.traits().filters_dense_pairs ||
                                   count_filterable_pairs(run_.model()) == 0](const Run& run) {
      Result best = is_sum_query(run.query())
                        ? estimate_and_bound(*candidates, exact, run, work_limit)
                        : approximate_and_refine(*candidates, exact, run, max_exact_work, may_search);
      if (best.status == Status::unknown && !run.interrupted())
        best.message = fmt::format(
            "{} found no allowed labeling, and no solver can prove that there is none: {}",
            best.solver.empty() ? "the approximations" : best.solver, candidates->explain_rejections(run));
      return best;
    };
    return verdict;
  }

  static Result approximate_and_refine(CandidateSet& candidates, std::optional<Candidate> exact,
                                       const Run& run, double max_exact_work, bool may_search) {
    // An approximation can stop at any time, so a time limit rules out none.
    Result best = approximate(candidates, run, run.has_time_limit() ? infinity : 10 * max_exact_work);
    if (is_proven(best) || run.interrupted()) return best;
    std::optional<Candidate> search =
        may_search ? plan_final_search(candidates, run, max_exact_work) : std::nullopt;
    // Estimates err, so time that is left goes to an exact solver that was not far above the limit.
    if (run.has_time_limit() && !search && exact && exact->verdict.work < 8e9 * run.seconds_left())
      merge_result(run, candidates.run_stage(*exact, run), best);
    if (run.has_time_limit() && run.query().task == Task::map) {
      const Control control = run.nested(search ? 0.3 : 1);
      refine_labeling(candidates, Run(run.model(), run.query(), control), best);
    }
    if (search) try_to_prove(candidates, *std::move(search), run, best);
    return best;
  }

  const AutoOptions& options_;
  const Run& run_;
  std::shared_ptr<CandidateSet> candidates_;
  std::vector<const SolverEntry*> excluded_;
  double max_exact_work_;
  double work_limit_;
};

}  // namespace

Verdict select_solvers(const Registry& registry, const AutoOptions& options, const Run& run,
                       std::vector<const SolverEntry*> excluded) {
  return Selector(registry, options, run, std::move(excluded)).select();
}

}  // namespace factorloom::portfolio
