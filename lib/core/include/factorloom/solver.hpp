#pragma once

#include <functional>
#include <memory>
#include <string>

#include "factorloom/run.hpp"

namespace factorloom {

/// Runs the inference that a verdict describes, and returns the members that the task needs, the status and
/// the reason for stopping. The framework then recomputes energies from labels, marks a forbidden labeling
/// `unknown` (or `infeasible`, if its status was exact), and marks a MAP result `exact` if its bound closes
/// the gap.
using Engine = std::function<Result(const Run&)>;

enum class Fit : std::uint8_t { exact, approximate, unsupported };

std::string_view to_string(Fit fit);

/// A solver's plan for a problem: whether it applies, its estimated cost, and the function that runs it.
struct Verdict {
  Fit fit = Fit::unsupported;
  std::string reason;
  double memory = 0;  ///< estimated peak bytes, beyond the model
  double work = 0;    ///< estimated nanoseconds on one core, counted from the problem and not measured
  /// It may hold the results of planning, but allocates its large memory only when called.
  Engine engine;
  /// True if the engine may be called again after the unaries, the evidence or the start have changed.
  bool reusable = false;
  /// The state of the model that was planned for. The framework sets this and the next member.
  Revision revision{};
  /// True if the engine solves a rescaled and shifted copy of the model, on which the status is decided.
  bool is_normalized = false;

  static Verdict unsupported(std::string reason) { return {.reason = std::move(reason)}; }
};

/// Returns whether the engine of a verdict that has already run may serve `run`, whose query has the same
/// task.
bool is_reusable(const Verdict& verdict, const Run& run);

/// An engine that builds `State(run, arguments...)` on its first call, keeps it, and serves every call with
/// `state.solve(run)`.
template <class State, class... Arguments>
Engine engine_with(Arguments... arguments) {
  return [state = std::shared_ptr<State>(), arguments...](const Run& run) mutable {
    if (!state) state = std::make_shared<State>(run, arguments...);
    return state->solve(run);
  };
}

class Prepared;

/// An inference method with its options. It has no state of its own, so it can serve several threads.
class Solver {
 public:
  virtual ~Solver() = default;
  virtual std::string name() const = 0;

  /// Returns whether the solver is exact, approximate or unsupported, and why. A plan that exceeds the memory
  /// limit is unsupported.
  Verdict check(const Model& model, const Query& query = {}, const Control& control = {}) const;
  /// Throws `Refusal` if the problem is unsupported. Infeasibility and non-convergence are results.
  Result solve(const Model& model, const Query& query = {}, const Control& control = {}) const;
  /// For repeated solves. The result refers to the model and this solver, and throws once either is
  /// destroyed.
  Prepared prepare(const Model& model, Query query = {}, Control control = {}) const&;
  Prepared prepare(const Model&& model, Query query = {}, Control control = {}) const& = delete;
  Prepared prepare(const Model& model, Query query = {}, Control control = {}) const&& = delete;

  /// `check` and `solve` in two steps, for solvers that run other solvers. If the model has changed since
  /// `check`, `solve` plans again.
  Verdict check(const Run& run) const;
  Result solve(const Run& run, const Verdict& verdict) const;

 private:
  friend class Prepared;
  friend Verdict plan_normalized(const Solver& solver, const Run& run);
  Verdict check_without_normalizing(const Run& run) const;

  /// The one method that a new solver implements. It must be quick, above all when it rejects a large model.
  /// Throwing `Refusal` is the same as returning `Verdict::unsupported`.
  virtual Verdict plan(const Run& run) const = 0;

  LifetimeToken lifetime_;
};

/// Solves one model repeatedly, and keeps the solver's layout, messages and scratch memory between solves.
/// Every solve sees the current state of the model: its edits, the contents of its borrowed arrays, or
/// another model that was assigned to it. An object must not be used from two threads at once.
class Prepared {
 public:
  /// Shares ownership of the solver. `Solver::prepare` refers to it instead.
  Prepared(std::shared_ptr<const Solver> solver, const Model& model, Query query = {}, Control control = {});
  Prepared(std::shared_ptr<const Solver>, const Model&&, Query = {}, Control = {}) = delete;

  /// Solves the current query. Throws `Error` if the model or the solver has been destroyed.
  Result solve();
  /// Replaces the evidence of the current query, and solves it.
  Result solve(Evidence evidence);

  /// The next solves use this query. New evidence or a new start keeps the plan; anything else replans.
  void set_query(Query query);
  /// The next solves use this seed.
  void set_seed(std::uint64_t seed) { control_.seed = seed; }
  const Query& query() const { return query_; }

 private:
  std::shared_ptr<const Solver> solver_;
  std::weak_ptr<const void> solver_lifetime_;
  const Model* model_;
  std::weak_ptr<const void> model_lifetime_;
  Query query_;
  Control control_;
  Verdict verdict_;
  std::shared_ptr<RevisionCache> layouts_ = std::make_shared<RevisionCache>();
};

/// Returns a size as in "1.5 GB".
std::string format_bytes(double bytes);

}  // namespace factorloom
