// Compares solvers and factors with enumeration, without a test framework. kit.hpp wraps this for doctest.
#pragma once

#include "factorloom/solver.hpp"
#include "factorloom/testing/families.hpp"

namespace factorloom::testing {

struct ConformanceReport {
  /// Each message names the family, the seed, the task and the mismatch.
  std::vector<std::string> failures;
  Index exact = 0;
  Index approximate = 0;
  Index refused = 0;
};

/// Solves every task on one model per seed, with and without evidence, and again through `prepare`. An exact
/// result must match enumeration, an approximate one must be consistent and have valid bounds, and a
/// rejection must give a reason. The same checks apply after each of a random sequence of edits under a
/// `Prepared`, and to MAP after all energies are scaled and shifted.
ConformanceReport check_solver(const Solver& solver, const Family& family, Index seeds = 20,
                               Index first_seed = 0);
/// Returns `check_solver` for each of `solvers`, and enumerates each model only once.
std::vector<ConformanceReport> check_solvers(std::span<const Solver* const> solvers, const Family& family,
                                             Index seeds = 20, Index first_seed = 0);

/// Checks that MAP gives the same labeling and status after all energies are multiplied by a power of two,
/// which rounds nothing, and after a constant is added. Returns the failures.
std::vector<std::string> check_invariance(const Solver& solver, const Family& family, Index seeds = 20,
                                          Index first_seed = 0);

struct FactorCheck {
  Index factors = 1;  ///< the factor indices are sampled from [0, factors)
  Index trials = 30;
  std::uint64_t seed = 0;
};

/// Compares each operation of `potential` with the enumeration of its energy on a scope with `label_counts`,
/// under random weights and costs that include ties and infinities. Returns the failures.
std::vector<std::string> check_factor(const Potential& potential, const std::vector<Label>& label_counts,
                                      const FactorCheck& options = {});

}  // namespace factorloom::testing
