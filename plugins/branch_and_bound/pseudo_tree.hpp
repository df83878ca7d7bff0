#pragma once

#include "factorloom/elimination/clique_tree.hpp"

namespace factorloom::search::bnb {

/// The elimination tree of a connected network. Variables are renumbered so that each subtree is a range that
/// ends at its root; going down from the last variable meets the smaller subtrees first.
struct PseudoTree {
  explicit PseudoTree(const CliqueTree& tree);
  int size() const { return static_cast<int>(label_counts.size()); }

  std::vector<int> originals;  ///< The network's index of each variable.
  std::vector<int> positions;  ///< The inverse permutation.
  std::vector<Label> label_counts;
  /// The ancestors that share a factor with the subtree, ascending, so the parent is the first.
  std::vector<std::vector<int>> contexts;
};

}  // namespace factorloom::search::bnb
