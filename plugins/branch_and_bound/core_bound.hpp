#pragma once

#include "factorloom/search/nogoods.hpp"

namespace factorloom::search::bnb {

/// Computes a lower bound from cores, which are sets of costs of which every labeling incurs at least one.
/// Each core adds its minimum cost to the bound and subtracts it from all its members. Cores are found by
/// assuming that no further cost is incurred, and propagating to a conflict (Li, Manya and Planes 2005).
class CoreBound {
 public:
  /// `nogoods` must outlive this object. `compute_bound` changes their costs and restores them.
  explicit CoreBound(Nogoods& nogoods);

  /// Returns a lower bound, and stops early once that reaches `cutoff`. `unaries` must include the nogoods
  /// that have one open label.
  double compute_bound(const Domains& domains, std::span<const double> unaries, double cutoff);
  /// Returns a lower bound on what an open label adds to the last bound, which must be below the cutoff.
  double get_reduced_cost(int label) const { return reduced_costs_[label]; }
  /// Returns whether propagation left the label available at no further cost, under the same condition.
  bool is_promising(int label) const { return assumed_.states[label] != Domains::removed; }

 private:
  static constexpr int unary_reason = -1;
  static constexpr int assumption_reason = -2;
  static constexpr double max_work = 5e6;  // for one bound, so that time limits hold

  bool can_continue() const { return bound_ < cutoff_ && nogoods_.work < max_work; }
  void initialize(std::span<const double> unaries);
  void extract_clique_cores();
  void propagate_units();
  void probe_labels();
  bool all_labels_fail(int v);
  void remove_label(int label, int reason);
  int propagate(int label);
  void explain_conflict(int v);
  void relax_core();
  void lower_reduced_cost(int label, double amount);

  Nogoods& nogoods_;
  const CostFunctionNetwork& network_;
  Index words_;
  std::vector<std::uint64_t> conflicts_;  // by label: a bit for each label that conflicts with it

  const Domains* domains_ = nullptr;
  Domains assumed_;  // with the labels of positive reduced cost removed
  std::vector<double> reduced_costs_;
  double bound_ = 0;
  double cutoff_ = 0;
  double negligible_ = 0;  // smaller costs count as zero, since their cores gain too little
  std::vector<int> free_;
  std::vector<int> reasons_;  // by label that the assumptions remove: a nogood, or one of the constants above
  std::vector<int> queue_;
  std::vector<std::pair<int, double>> old_costs_;

  std::vector<int> core_labels_;
  std::vector<int> core_nogoods_;
  std::vector<Index> explained_;  // by variable: the last explanation that it was part of
  Index explanations_ = 0;
  std::vector<std::uint64_t> unit_labels_;
  std::vector<std::uint64_t> candidates_;
};

}  // namespace factorloom::search::bnb
