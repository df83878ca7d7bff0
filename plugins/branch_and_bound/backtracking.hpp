#pragma once

#include <optional>

#include "core_bound.hpp"
#include "factorloom/search/subsolver.hpp"

namespace factorloom::search::bnb {

/// Depth-first search with forward checking and a core-based lower bound. Its nodes cost far less than those
/// of `TreeSearch`, so it is faster where the relaxation is weak: on constraints, clauses and cliques.
class Backtracking final : public Subsolver {
 public:
  /// Returns whether the network is small, few of its table entries are neither zero nor forbidden, and the
  /// search needs at most a twentieth of `memory` bytes.
  static bool is_applicable(const CostFunctionNetwork& network, double memory);

  /// The network must outlive this object.
  explicit Backtracking(const CostFunctionNetwork& network) : network_(network) {}

  void advance(TimeSlice& time_slice) override;
  double bound() const override { return bound_; }
  bool is_useful() const override { return bound_ < infinity; }
  /// Returns the estimated remaining work, extrapolated from the fraction of the tree that is closed.
  double estimate_remaining_work() const {
    return closed_fraction_ > 0 ? work_since_restart_ * std::abs(1 / closed_fraction_ - 1) : infinity;
  }

 private:
  struct Choice {
    int label = 0;
    Index trail_size = 0;
    Index old_unaries_size = 0;
    double remaining_fraction = 0;  // of the tree: the branch that removes the label
  };

  bool has_bound(double cutoff) const { return cores_ && cutoff < infinity; }
  void initialize(WorkCounter& counter);
  void step(TimeSlice& time_slice);
  bool remove(int label);
  bool propagate();
  bool prune(double cutoff);
  double estimate_label_cost(int label, double max_cost);
  int choose_variable(double cutoff);
  void branch(int v, const TimeSlice& time_slice);
  void undo(const Choice& choice);
  void backtrack();
  void restart();

  const CostFunctionNetwork& network_;
  std::optional<Nogoods> nogoods_;
  std::optional<CoreBound> cores_;  // if any cost is neither zero nor forbidden
  double largest_soft_cost_ = 0;
  Domains domains_;
  std::vector<double> unaries_;
  std::vector<int> queue_;  // variables with one label left, which is not assigned yet
  std::vector<std::pair<int, double>> old_unaries_;
  std::vector<Choice> choices_;
  double bound_ = -infinity;

  std::vector<double> conflict_counts_;  // by variable: the number of conflicts that involved it
  bool had_cutoff_ = false;
  Index dead_ends_ = 0;
  Index next_restart_ = 100;  // in dead ends, while there is no cutoff
  double fraction_ = 1;       // of the tree, below the current node
  double closed_fraction_ = 0;
  double work_since_restart_ = 0;
};

}  // namespace factorloom::search::bnb
