#pragma once

#include <functional>
#include <string>
#include <vector>

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"

namespace factorloom {

/// When a solver's results are exact, and at what cost.
enum class Exactness : std::uint8_t {
  polynomial,   ///< on the models for which its verdict says so, in polynomial time
  exponential,  ///< on any model, in exponential time that its verdict estimates
  search,       ///< on any model, after a search of unknown length; its verdict estimates only the set-up
  none,         ///< its verdict is never exact, though a bound may still prove its result
};

/// How much of a labeling one improving move can change.
enum class Neighborhood : std::uint8_t { none, single_variable, large };

/// What `auto` requests from one run of a solver.
struct Effort {
  enum class Goal : std::uint8_t {
    standard,      ///< what the solver does by default, within `work`
    first_result,  ///< a result soon, since another stage follows
    refinement,    ///< use the time limit to improve on a known result
    log_z_bounds,  ///< bounds on log Z that hold despite rounding
  };
  Goal goal = Goal::standard;
  double work = infinity;          ///< the budget in estimated nanoseconds, or infinity for no preference
  double default_work = infinity;  ///< `Verdict::work` under the default options, if it is known
};

/// What a solver offers. `auto` schedules solvers by these traits and by their verdicts alone. The defaults
/// suit any solver: it is then asked for its verdict on every problem.
struct SolverTraits {
  /// The tasks that it may accept. Empty stands for all.
  std::vector<Task> tasks{};
  Exactness exactness = Exactness::polynomial;

  bool bounds_energy = false;       ///< it gives `Result::lower_bound`
  bool bounds_log_z_below = false;  ///< it gives `Result::log_z_lower`
  bool bounds_log_z_above = false;  ///< it gives `Result::log_z_upper`
  /// Its result keeps improving with more work, which `get_options` grants.
  bool is_anytime = false;
  Neighborhood neighborhood = Neighborhood::none;

  /// It accepts one narrow class of models, on which it outperforms the general solvers.
  bool is_specialist = false;
  /// It is a slower form of another exact solver, for use when that one exceeds the memory limit.
  bool saves_memory = false;
  /// It expands higher-order factors into tables or pairwise terms.
  bool expands_factors = false;
  /// It filters all-pairs Gaussian and field factors, and does not visit each pair.
  bool filters_dense_pairs = false;
  /// It propagates hard constraints, and so finds an allowed labeling where local methods do not.
  bool propagates_constraints = false;

  /// Returns the options, as "key=value,...", that match an effort. Null always uses the defaults.
  std::function<std::string(const Effort&)> get_options{};
  /// If set, returns a labeling of a pairwise model that is at least as good as two given ones.
  std::function<std::vector<Label>(const Model&, Labels, Labels, const Control&)> fuse{};
};

}  // namespace factorloom
