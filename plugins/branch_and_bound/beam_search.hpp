#pragma once

#include "mini_buckets.hpp"

namespace factorloom::search::bnb {

/// Beam search from the root of the pseudo tree. It keeps the partial labelings of minimum reduced cost, and
/// merges those that agree on the contexts of all remaining variables.
class BeamSearch {
 public:
  /// The tree and the buckets must outlive this object.
  BeamSearch(const PseudoTree& tree, const MiniBuckets& buckets, double work, double memory);

  /// Labels the next variable, and returns whether the search continues. It prunes states whose reduced cost
  /// reaches `gap`.
  bool step(double gap, WorkCounter& counter);
  /// Returns a labeling of the network, or an empty vector if all states were pruned.
  std::vector<Label> decode_labeling() const;

 private:
  struct State {
    double reduced_cost = 0;
    std::uint64_t hash = 0;  // of the labels in the contexts of the remaining variables
    int parent = 0;
    Label label = 0;
  };

  void keep_best_candidates();

  const PseudoTree& tree_;
  const MiniBuckets& buckets_;
  std::vector<int> pending_;                // the variables still to label, the next one last
  std::vector<std::vector<int>> expiring_;  // by variable: the variables that are in no later context
  Index width_ = 1;
  std::vector<State> states_{1};
  std::vector<State> candidates_;
  std::vector<Label> labels_;  // a row for each state
  std::vector<Label> next_labels_;
  std::vector<int> slots_;
};

}  // namespace factorloom::search::bnb
