#pragma once

#include <optional>

#include "factorloom/registry.hpp"

namespace factorloom::portfolio {

/// A solver and its verdict on one problem.
struct Candidate {
  const SolverEntry* entry = nullptr;
  std::shared_ptr<const Solver> solver;  ///< null until it is planned
  Verdict verdict;

  const SolverTraits& traits() const { return entry->traits; }
  bool is_accepted() const { return verdict.fit != Fit::unsupported; }
};

/// How one stage differs from the run that it is part of.
struct Stage {
  double time_fraction = 1;        ///< of the time that is left
  std::optional<Effort> effort{};  ///< empty for the default options
  const Result* start = nullptr;   ///< its labeling, if it has one, replaces `Query::start`
};

/// The solvers that may take part in one problem, in descending precedence. Each is planned on first use, so
/// a solver that no stage reaches costs nothing.
class CandidateSet {
 public:
  using Filter = std::function<bool(const SolverTraits&)>;

  /// Takes the solvers that have a positive precedence, support the task and are not excluded. The registry
  /// must outlive the set.
  CandidateSet(const Registry& registry, Task task, std::span<const SolverEntry* const> excluded = {});

  auto begin() { return candidates_.begin(); }
  auto end() { return candidates_.end(); }
  const Registry& registry() const { return *registry_; }

  /// Returns whether a solver precedes all exponential ones. Such a solver is the fastest wherever it
  /// applies.
  bool ranks_above_exponential(const Candidate& candidate) const;

  /// Plans a member with its default options unless that is done, and returns it.
  Candidate& plan(Candidate& candidate, const Run& run) const;
  /// Returns a new plan of the same solver for this effort.
  Candidate plan(const Candidate& candidate, const Run& run, Effort effort) const;
  /// Returns the first member that passes the filter and accepts the problem, or null.
  Candidate* find(const Run& run, const Filter& filter);
  /// Returns a new plan, for this effort, of the first member that passes the filter and accepts it.
  std::optional<Candidate> find(const Run& run, const Filter& filter, const Effort& effort) const;

  /// Runs a candidate as a stage of `run`, and then releases its engine. It is planned again if the stage
  /// needs that. A rejection gives an `unknown` result without a solver name.
  Result run_stage(Candidate& candidate, const Run& run, const Stage& stage = {}) const;

  /// Returns why the members that were planned reject the problem, and what to try.
  std::string explain_rejections(const Run& run) const;

 private:
  const Registry* registry_;
  std::vector<Candidate> candidates_;
};

}  // namespace factorloom::portfolio
