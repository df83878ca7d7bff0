// The conformance tests, for use inside a doctest TEST_CASE.
#pragma once

#include <doctest/doctest.h>

#include "factorloom/registry.hpp"
#include "factorloom/testing/conformance.hpp"

namespace factorloom::testing {

inline void check_no_failures(const std::vector<std::string>& failures) {
  constexpr std::size_t max_reported = 3;
  for (std::size_t i = 0; i < failures.size() && i < max_reported; ++i) FAIL_CHECK(failures[i]);
  CHECK(failures.size() == 0);
}

/// Fails the test unless every operation of the potential agrees with its energy.
inline void test_factor(const Potential& potential, const std::vector<Label>& label_counts,
                        const FactorCheck& options = {}) {
  check_no_failures(check_factor(potential, label_counts, options));
}

/// Fails the test unless `solvers` conform on all `families`. Returns the number of queries that each solved.
inline std::vector<Index> test_solvers(std::span<const Solver* const> solvers,
                                       const std::vector<Family>& families, Index seeds,
                                       Index first_seed = 0) {
  std::vector<Index> solved_counts(solvers.size());
  for (const Family& family : families) {
    const std::vector<ConformanceReport> reports = check_solvers(solvers, family, seeds, first_seed);
    for (std::size_t s = 0; s < solvers.size(); ++s) {
      check_no_failures(reports[s].failures);
      solved_counts[s] += reports[s].exact + reports[s].approximate;
    }
  }
  return solved_counts;
}

/// Calls `test_solvers` for solvers that the caller owns.
inline std::vector<Index> test_solvers(std::span<const std::unique_ptr<Solver>> solvers,
                                       const std::vector<Family>& families, Index seeds,
                                       Index first_seed = 0) {
  std::vector<const Solver*> pointers;
  for (const auto& solver : solvers) pointers.push_back(solver.get());
  return test_solvers(pointers, families, seeds, first_seed);
}

/// Calls `test_solvers` for one solver.
inline Index test_solver(const Solver& solver, const std::vector<Family>& families = builtin_families(),
                         Index seeds = 20) {
  return test_solvers(std::array{&solver}, families, seeds).front();
}

/// Calls `test_solvers` for every solver of `registry`.
inline void test_solvers(const Registry& registry, const std::vector<Family>& families = builtin_families(),
                         Index seeds = 20) {
  std::vector<std::unique_ptr<Solver>> solvers;
  for (const SolverEntry& entry : registry.solvers()) solvers.push_back(registry.solver(entry.name));
  test_solvers(solvers, families, seeds);
}

}  // namespace factorloom::testing
