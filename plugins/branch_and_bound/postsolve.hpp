#pragma once

#include "factorloom/potential.hpp"

namespace factorloom::search::bnb {

/// Maps a labeling of a presolved network to a labeling of the original network with the same energy. All
/// variables and labels that it stores have their original indices.
class Postsolve {
 public:
  explicit Postsolve(int old_size = 0) : old_size_(old_size) {}

  /// Records the next variable of the presolved network, with the labels that it has left.
  void keep(int variable, Labels labels);
  /// Records a variable that was removed. Its neighbors must follow, and then its best label for each of
  /// their labelings.
  void remove(int variable, int neighbor_count);
  void add_neighbor(int variable, Labels labels);
  void add_best_label(Label label) { removals_.push_back(label); }

  int old_variable(int v) const { return variables_[v]; }
  Label old_label(int v, Label label) const { return labels_[label_offsets_[v] + label]; }
  std::vector<Label> expand(Labels presolved) const;
  int size() const { return static_cast<int>(variables_.size()); }
  double estimate_memory_bytes() const;

 private:
  int old_size_;
  std::vector<int> variables_;
  std::vector<int> label_offsets_;
  std::vector<Label> labels_;
  std::vector<int> removals_;  // as they were recorded, each list after its length
  std::vector<int> removal_offsets_;
};

}  // namespace factorloom::search::bnb
