#pragma once

#include "backtracking.hpp"
#include "decomposition_search.hpp"
#include "resources.hpp"
#include "tree_search.hpp"

namespace factorloom::search::bnb {

/// Runs all subsolvers on one connected network, in rounds. They exchange results only between rounds, so the
/// result does not depend on the thread count. Successful subsolvers get more of the work.
class Portfolio {
 public:
  /// The fraction of the memory that the portfolio leaves unused.
  static constexpr double reserved_memory_fraction = 0.15;

  /// The dual must outlive this object, and may improve between rounds.
  Portfolio(std::shared_ptr<const Stage> root, const Dual& dual, const SearchResources& resources);

  /// Runs one round of about `work` nanoseconds. It updates `best` before it throws `Interrupted`.
  void advance(double work, OptimalityTolerance tolerance, EliteSolution& best, WorkCounter& counter);
  /// Returns the maximum of the subsolvers' bounds.
  double bound() const;
  /// Returns the estimated remaining work of backtracking, as a multiple of the portfolio's work so far.
  double estimate_backtracking_horizon() const;
  double elimination_work() const { return decomposition_->elimination_work(); }

 private:
  enum class Role : std::uint8_t {
    tree_search,
    decomposition,
    subregions,
    backtracking,
    annealing,
    tabu,
    neighborhoods
  };
  static constexpr int role_count = 7;
  struct Entry {
    Role role;
    std::unique_ptr<Subsolver> subsolver;
    double credit = 0;
  };

  void add_subsolvers();
  void share_open_nodes();
  double get_tree_bound() const;
  double compute_weight(Role role, double best_energy) const;
  double compute_backtracking_weight(double best_energy) const;

  std::shared_ptr<const Stage> root_;
  const Dual& dual_;
  SearchResources resources_;
  std::vector<Entry> entries_;
  std::vector<TreeSearch*> searches_;
  DecompositionSearch* decomposition_ = nullptr;
  const Subsolver* subregions_ = nullptr;
  const Backtracking* backtracking_ = nullptr;
  double work_done_ = 0;
  double last_improvements_[role_count] = {};  // by role: the work done at its last improvement
};

}  // namespace factorloom::search::bnb
