#include "factorloom/testing/conformance.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "model_variants.hpp"
#include "result_checker.hpp"

namespace factorloom::testing {
namespace {

Evidence random_evidence(const Model& model, Random& random) {
  Evidence evidence;
  for (const Variable v : random_scope(model, random.between(0, 2), random)) {
    evidence.push_back({v, random.below(model.label_count(v))});
  }
  return evidence;
}

Query random_query(const Model& model, Task task, Random& random) {
  Query query{.task = task, .evidence = random_evidence(model, random)};
  if (task == Task::samples) query.count = 400;
  if (task == Task::m_best) query.count = random.between(1, 12);
  if (task == Task::marginal_map) query.variables = random_scope(model, random.between(1, 3), random);
  if (task == Task::marginals)
    query.factor_marginals = random.chance(0.3) && estimate_factor_marginal_bytes(model) < 1e6;
  if (task == Task::map && random.chance(0.3)) {
    for (const Label count : model.label_counts()) query.start.push_back(random.below(count));
  }
  return query;
}

// Returns whether the status is proven, which an exact verdict requires.
bool check_status(const Verdict& verdict, const Result& result) {
  const bool is_proven = result.status == Status::exact || result.status == Status::infeasible;
  require(verdict.fit != Fit::exact || is_proven, "its verdict is exact, but the status is {}",
          to_string(result.status));
  return is_proven;
}

void require_rejection(const Solver& solver, const Model& model, const Query& query) {
  try {
    solver.solve(model, query);
  } catch (const Refusal&) {
    return;
  }
  fail("it solved a problem for which its verdict is unsupported");
}

Model randomize_unaries(Model model, Random& random) {
  if (!model.unaries().empty()) EnergySource(random).set_unaries(model, Block(model.unaries().front().block));
  return model;
}

// Solves the query of `first`, and then reuses the `Prepared` for the evidence and the unaries of `second`.
void check_query(const Solver& solver, ResultChecker& first, ResultChecker& second, std::uint64_t seed,
                 ConformanceReport& report) {
  const Verdict verdict = solver.check(first.model(), first.query());
  require(!verdict.reason.empty(), "its verdict gives no reason");
  if (verdict.fit == Fit::unsupported) {
    ++report.refused;
    return require_rejection(solver, first.model(), first.query());
  }
  Model model = first.model();
  Prepared prepared = solver.prepare(model, first.query(), {.seed = seed});
  const Result result = prepared.solve();
  ++(check_status(verdict, result) ? report.exact : report.approximate);
  first.check(result);

  if (!model.unaries().empty()) {
    const Unaries& other = second.model().unaries().front();
    model.set_unaries(other.block, other.energies);
  }
  try {
    second.check(prepared.solve(second.query().evidence));
  } catch (const Refusal&) {
    require_rejection(solver, model, second.query());
  } catch (const Error& error) {
    fail("on a second solve with new evidence and unaries, {}", error.what());
  }
}

// Runs `check(solver index)` for each solver, and records the errors as failures.
template <class Check>
void record_failures(std::span<const Solver* const> solvers, std::string_view test_case,
                     std::vector<ConformanceReport>& reports, const Check& check) {
  for (std::size_t s = 0; s < solvers.size(); ++s) {
    try {
      check(s);
    } catch (const Error& error) {
      reports[s].failures.push_back(fmt::format("{} on {}: {}", solvers[s]->name(), test_case, error.what()));
    }
  }
}

// Edits one model at random under a `Prepared` of each solver, and checks each solve against a rebuilt model.
void check_edits(std::span<const Solver* const> solvers, const Family& family, Index seed,
                 std::vector<ConformanceReport>& reports) {
  constexpr int edit_count = 4;
  Random random(seed, 100);
  ModelEditor editor(family, random);
  Query query;
  std::vector<Prepared> prepared;
  for (const Solver* solver : solvers) prepared.push_back(solver->prepare(editor.model()));
  std::string edits = "no edit";
  for (int step = 0; step <= edit_count; ++step) {
    const bool is_replaced = step > 0 && random.chance(0.15);
    if (step > 0) edits = (step > 1 ? edits + ", " : "") + (is_replaced ? editor.replace() : editor.edit());
    const Task task = step > 0 && random.chance(0.8) ? query.task
                      : random.chance(0.5)           ? Task::map
                                                     : static_cast<Task>(random.below(7));
    if (step == 0 || is_replaced || task != query.task) query = random_query(editor.model(), task, random);
    const Model rebuilt = rebuild_model(editor.model());
    Oracle oracle(rebuilt);
    ResultChecker checker(oracle, query);
    const std::uint64_t solver_seed = random.next();
    const std::string test_case =
        fmt::format("'{}', seed {}, {} after {}", family.name, seed, to_string(task), edits);
    record_failures(solvers, test_case, reports, [&](std::size_t s) {
      prepared[s].set_query(query);
      prepared[s].set_seed(solver_seed);
      try {
        checker.check(prepared[s].solve());
      } catch (const Refusal&) {
        require_rejection(*solvers[s], rebuilt, query);
      }
    });
  }
}

// Solves a scaled and shifted model, and checks the result in the units of the original.
void check_scaling(std::span<const Solver* const> solvers, const Family& family, Index seed,
                   std::vector<ConformanceReport>& reports) {
  Random random(seed, 101);
  const Model model = family.make(random);
  const double multiplier = std::array{1.0, 1e-11, 1e-3, 1e11, 1e-60, 1e60}[random.below(6)];
  const double constant = multiplier == 1 || random.chance(0.3) ? (random.chance(0.5) ? 1e11 : -1e15) : 0;
  Model changed = rebuild_model(model, multiplier);
  changed.add_constant(multiplier * constant);
  const Query query = random_query(model, Task::map, random);
  Oracle oracle(model);
  ResultChecker checker(oracle, query);
  const std::string test_case =
      fmt::format("'{}', seed {}, map of {:g} * (energy + {:g})", family.name, seed, multiplier, constant);
  record_failures(solvers, test_case, reports, [&](std::size_t s) {
    const Verdict verdict = solvers[s]->check(changed, query);
    if (verdict.fit == Fit::unsupported) return;
    Result result = solvers[s]->solve(changed, query);
    check_status(verdict, result);
    result.energy = result.has_answer() ? model.energy(result.labels) : infinity;
    result.lower_bound = result.lower_bound / multiplier - constant - 1e-14 * std::abs(constant);
    checker.check(result);
  });
}

}  // namespace

std::vector<ConformanceReport> check_solvers(std::span<const Solver* const> solvers, const Family& family,
                                             Index seeds, Index first_seed) {
  std::vector<ConformanceReport> reports(solvers.size());
  for (Index seed = first_seed; seed < first_seed + seeds; ++seed) {
    Random model_random(seed);
    const Model model = family.make(model_random);
    const Model changed = randomize_unaries(model, model_random);
    Oracle oracles[] = {Oracle(model), Oracle(changed)};
    for (const Task task : {Task::map, Task::marginals, Task::log_z, Task::min_marginals, Task::samples,
                            Task::m_best, Task::marginal_map}) {
      Random random(seed, static_cast<int>(task));
      Query query = random_query(model, task, random);
      ResultChecker first(oracles[0], query);
      const std::uint64_t solver_seed = random.next();
      query.evidence = random_evidence(model, random);
      ResultChecker second(oracles[model.unaries().empty() ? 0 : 1], query);
      record_failures(
          solvers, fmt::format("'{}', seed {}, {}", family.name, seed, to_string(task)), reports,
          [&](std::size_t s) { check_query(*solvers[s], first, second, solver_seed, reports[s]); });
    }
    check_edits(solvers, family, seed, reports);
    check_scaling(solvers, family, seed, reports);
  }
  return reports;
}

ConformanceReport check_solver(const Solver& solver, const Family& family, Index seeds, Index first_seed) {
  return check_solvers(std::array{&solver}, family, seeds, first_seed).front();
}

}  // namespace factorloom::testing
