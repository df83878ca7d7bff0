#pragma once

#include "factorloom/run.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/domains.hpp"
#include "subproblems.hpp"

namespace factorloom::dual {

/// Propagates the hard constraints of counts and factors on the variables' domains, and undoes removals.
class Propagator {
 public:
  /// Starts with the labels of finite unaries, and with every constraint queued.
  Propagator(const Subproblems& subproblems, const Run& run);

  bool allows(Variable v, Label l) const {
    return domains_.states[get_flat_index(v, l)] != search::Domains::removed;
  }
  bool is_fixed(Variable v) const { return domains_.sizes[v] == 1; }
  Label find_first_label(Variable v) const {
    return domains_.find_open_label(get_flat_index(v, 0)) - get_flat_index(v, 0);
  }

  void remove(Variable v, Label l);
  void fix(Variable v, Label l);
  /// Removes the labels that counts and small factors exclude, and returns false on a contradiction.
  bool propagate_small_factors();
  /// Does the same for all factors; those without messages are only checked. Both return false if the run is
  /// interrupted.
  bool propagate();

  /// `undo(trail_size())` restores every label removed in between, and clears the queues.
  Index trail_size() const { return std::ssize(domains_.trail); }
  void undo(Index size);

  /// Returns a factor's `costs`, or zeros, with infinity for the removed labels. The rows are valid until the
  /// next call or propagation.
  Rows get_masked_rows(Factor f, Rows costs = {});
  /// Returns the number of labels examined so far.
  Index work() const { return static_cast<Index>(counter_.work_done() / work_per_label); }

 private:
  static constexpr double work_per_label = 64;  // in nanoseconds

  struct MemberCounts {
    Index assigned = 0;
    Index possible = 0;
  };

  int get_flat_index(Variable v, Label l) const {
    return static_cast<int>(subproblems_.graph.layout().offset(v)) + l;
  }
  void enqueue_factor(Factor f);
  void enqueue_neighbors();
  void revise(const Count& count, const MemberCounts& member_counts);
  void revise(Factor f);

  const Subproblems& subproblems_;
  WorkCounter counter_;
  search::Domains domains_;
  std::vector<MemberCounts> member_counts_;
  bool contradiction_ = false;

  std::vector<char> is_queued_;  // by factor
  std::vector<Variable> changed_;
  std::vector<int> tight_counts_;
  std::vector<Factor> cheap_queue_;
  std::deque<Factor> costly_queue_;

  std::vector<double> values_;
  std::vector<double> messages_;
  std::vector<const double*> rows_;
  std::vector<double*> out_;
  std::vector<Label> labels_;
};

}  // namespace factorloom::dual
