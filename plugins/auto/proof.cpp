#include "proof.hpp"

#include <algorithm>

#include "approximation.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/graph/arity.hpp"
#include "results.hpp"

namespace factorloom::portfolio {
namespace {

// These are values of `Verdict::work`, which for a search covers only its set-up.
constexpr double negligible_work = 1e6;
constexpr double small_model_work = 2e7;
constexpr double medium_model_work = 2e8;
constexpr double large_model_work = 2e9;

// Finding an elimination order for more variables can take longer than the search.
constexpr Variable max_ordered_variables = 2000;
// With more variables, the solvers for large sparse models come first.
constexpr Variable max_searched_variables = 50'000;

bool is_search(const SolverTraits& traits) { return traits.exactness == Exactness::search; }
bool is_elimination(const SolverTraits& traits) {
  return traits.exactness == Exactness::exponential && !traits.saves_memory;
}

std::optional<Candidate> plan_search(const CandidateSet& candidates, const Run& run, double max_work) {
  if (run.query().task != Task::map || (!run.has_time_limit() && max_work == 0)) return std::nullopt;
  return candidates.find(run, is_search, {.work = run.has_time_limit() ? infinity : max_work});
}

bool is_irregular(const Model& model) {
  return model.variable_count() <= max_searched_variables &&
         std::ranges::all_of(model.groups(), [](const Group& group) {
           return group.scopes.list() != nullptr &&
                  (group.potential->as<Table>() != nullptr ||
                   group.potential->as<SparsePattern>() != nullptr || get_max_arity(group) <= 2);
         });
}

bool has_table_per_factor(const Group& group) {
  const auto* table = group.potential->as<Table>();
  return table != nullptr && !table->is_shared();
}

// `plan_fallback` is called only if the search reaches its work limit.
Candidate add_fallback(Candidate search, const std::shared_ptr<CandidateSet>& candidates,
                       std::function<std::optional<Candidate>(const Run&)> plan_fallback) {
  search.verdict.engine = [search, candidates, plan_fallback = std::move(plan_fallback)](const Run& run) {
    Result best = search.solver->solve(run, search.verdict);
    if (is_proven(best) || run.interrupted() || best.stopped_by != Stop::converged) return best;
    if (auto fallback = plan_fallback(run)) try_to_prove(*candidates, *std::move(fallback), run, best);
    return best;
  };
  search.verdict.reusable = false;
  return search;
}

// Returns elimination if it takes at most `cheap_work`, and otherwise the search with elimination as its
// fallback.
Candidate plan_elimination_or_search(Candidate search, double cheap_work,
                                     const std::shared_ptr<CandidateSet>& candidates, const Run& run,
                                     double max_work) {
  if (auto elimination = candidates->find(run, is_elimination, {Effort::Goal::first_result})) {
    if (elimination->verdict.work <= negligible_work + cheap_work) return *std::move(elimination);
    if (elimination->verdict.work <= max_work) search.verdict.fit = Fit::exact;
  }
  return add_fallback(std::move(search), candidates, [candidates, max_work](const Run& current) {
    std::optional<Candidate> elimination = candidates->find(current, is_elimination, {});
    return elimination && elimination->verdict.work <= max_work ? elimination : std::nullopt;
  });
}

bool is_table(const Group& group) { return group.potential->as<Table>() != nullptr; }

bool has_large_moves(const Candidate& candidate) {
  return candidate.is_accepted() && candidate.traits().neighborhood == Neighborhood::large;
}

}  // namespace

std::optional<Candidate> plan_irregular_map(const std::shared_ptr<CandidateSet>& candidates, const Run& run,
                                            double max_work) {
  const Model& model = run.model();
  if (run.query().task != Task::map || !is_irregular(model)) return std::nullopt;
  for (Candidate& candidate : *candidates) {
    if (!candidates->ranks_above_exponential(candidate)) break;
    if (candidates->plan(candidate, run).is_accepted()) return std::nullopt;
  }
  std::optional<Candidate> search = plan_search(*candidates, run, max_work);
  if (!search) return std::nullopt;
  const double set_up_work = search->verdict.work;
  if (set_up_work > large_model_work && !std::ranges::all_of(model.groups(), has_table_per_factor))
    return std::nullopt;
  if (candidates->find(run, &SolverTraits::is_specialist) != nullptr) return std::nullopt;
  const auto exploits_structure = [](const SolverTraits& traits) {
    return traits.exactness == Exactness::polynomial || traits.neighborhood == Neighborhood::large;
  };
  if (set_up_work > medium_model_work && candidates->find(run, exploits_structure) != nullptr)
    return std::nullopt;
  if (model.variable_count() <= max_ordered_variables)
    return plan_elimination_or_search(*std::move(search), set_up_work / 4, candidates, run, max_work);
  // Presolve and a short search solve many large models.
  Candidate short_search = candidates->plan(*search, run, {.work = set_up_work / 8});
  short_search.verdict.fit = search->verdict.fit;
  return add_fallback(std::move(short_search), candidates, [=](const Run& current) {
    return plan_elimination_or_search(*search, 2 * set_up_work, candidates, current, max_work);
  });
}

std::optional<Candidate> plan_search_before(const Candidate& exact,
                                            const std::shared_ptr<CandidateSet>& candidates, const Run& run,
                                            double max_work) {
  if (!is_elimination(exact.traits()) || exact.verdict.work < small_model_work) return std::nullopt;
  std::optional<Candidate> search = plan_search(*candidates, run, std::min(max_work, 2 * exact.verdict.work));
  if (!search || 4 * search->verdict.work > exact.verdict.work) return std::nullopt;
  search->verdict.fit = Fit::exact;
  search->verdict.memory = std::max(search->verdict.memory, exact.verdict.memory);
  return add_fallback(*std::move(search), candidates, [exact](const Run&) { return exact; });
}

std::optional<Candidate> plan_final_search(CandidateSet& candidates, const Run& run, double max_work) {
  // Large moves leave a search little to gain. On structured factors it would also have to tabulate them.
  const bool has_moved = std::ranges::any_of(candidates, has_large_moves);
  const bool is_suitable =
      is_irregular(run.model()) && (!has_moved || std::ranges::all_of(run.model().groups(), is_table));
  std::optional<Candidate> search = plan_search(candidates, run, is_suitable ? max_work : max_work / 60);
  const double work_done = has_moved ? 0 : find_approximation(candidates, run)->verdict.work;
  const double max_set_up_work = run.has_time_limit() ? std::min(large_model_work, 2e8 * run.seconds_left())
                                 : is_suitable ? large_model_work
                                               : std::clamp(work_done, small_model_work, medium_model_work);
  return search && search->verdict.work <= max_set_up_work ? search : std::nullopt;
}

void try_to_prove(const CandidateSet& candidates, Candidate exact, const Run& run, Result& best) {
  if (is_proven(best)) return;
  if (const auto stop = run.interrupted(); stop && !best.solver.empty()) {
    best.stopped_by = *stop;
    return;
  }
  // The start only guides an exact solver, so its plan stays valid.
  exact.verdict.reusable = true;
  merge_result(run,
               candidates.run_stage(exact, run, {.start = run.query().task == Task::map ? &best : nullptr}),
               best);
}

}  // namespace factorloom::portfolio
