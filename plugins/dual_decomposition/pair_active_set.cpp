// The labelings of a pair are edges between the labels of its two variables, which are the nodes. An optimal
// active set is a forest, on which a Newton step takes linear time.
#include <numeric>

#include "active_set.hpp"

namespace factorloom::dual {

class ActiveSet::Forest {
 public:
  void reserve_nodes(Label max_label) {
    nodes_.resize(std::max<Index>(std::ssize(nodes_), 2 * (Index{max_label} + 1)));
  }

  /// Orders the edges from the leaves inwards, unless a cycle is left over.
  void peel(ActiveSet& active_set) {
    labels_ = active_set.labels_;
    const int ends = static_cast<int>(labels_.size());
    for (int end = 0; end < ends; ++end) node(end) = {};
    for (int end = 0; end < ends; ++end) {
      ++node(end).degree;
      node(end).ends ^= end;
    }
    int* leaves = leaves_.at_least(ends + 1);
    int found = 0;
    for (int end = 0; end < ends; ++end) {
      leaves[found] = end;
      found += node(end).degree == 1;
    }
    int peeled = 0;
    for (int next = 0; next < found; ++next) {
      const int end = leaves[next];
      if (std::exchange(node(end).degree, 0) == 0) continue;  // the last node of its tree
      leaves[peeled++] = end;
      Node& parent = node(end ^ 1);
      leaves[found] = parent.ends ^= end ^ 1;
      found += --parent.degree == 1;
    }
    if (2 * peeled < ends) return;
    unordered_atoms_.assign(active_set.atoms_.begin(), active_set.atoms_.end());
    unordered_labels_.assign(labels_.begin(), labels_.end());
    for (Index a = 0; a < peeled; ++a) {
      active_set.atoms_[a] = unordered_atoms_[leaves[a] / 2];
      active_set.atoms_[a].leaf = leaves[a] % 2;
      active_set.labels_[2 * a] = unordered_labels_[leaves[a] & ~1];
      active_set.labels_[2 * a + 1] = unordered_labels_[leaves[a] | 1];
    }
    active_set.is_peeled_ = true;
  }

  /// Computes the descending weight changes around the cycle, which leave the marginals unchanged.
  void compute_cycle_step(std::span<const Atom> atoms) {
    changes.assign(atoms.size(), 0);
    int first = 0;
    while (node(first).degree == 0 || node(first ^ 1).degree == 0) ++first;
    double slope = 0;
    for (int end = first; changes[end / 2] == 0; end = node(end ^ 1).ends ^ end ^ 1)
      slope += atoms[end / 2].score * (changes[end / 2] = end % 2 == 0 ? 1 : -1);
    for (double& change : changes) change = slope > 0 ? -change : change;
  }

  /// Computes the weight changes that make all scores equal, for a peeled active set.
  void compute_newton_step(const ActiveSet& active_set, double penalty) {
    labels_ = active_set.labels_;
    const std::span<const Atom> atoms = active_set.atoms_;
    const int edges = static_cast<int>(atoms.size());
    const auto leaf_end = [&](int a) { return 2 * a + atoms[a].leaf; };
    for (int a = 0; a < edges; ++a) node(leaf_end(a) ^ 1) = {};
    // The gradients at an edge's two nodes must rise by a common level less its score. That fixes them but
    // for a shift in each tree, between its two sides.
    trees_.clear();
    for (int a = edges - 1; a >= 0; --a) {
      const int side = atoms[a].leaf;
      Node& parent = node(leaf_end(a) ^ 1);
      if (parent.tree < 0) {
        parent.tree = static_cast<int>(trees_.size());
        trees_.emplace_back().sizes[1 - side] = 1;
      }
      const double rise = -atoms[a].score - parent.rise;
      node(leaf_end(a)) = {.tree = parent.tree, .rise = rise};
      trees_[parent.tree].sizes[side] += 1;
      trees_[parent.tree].rises[side] += rise;
    }
    // The two sides of a tree gain the same weight, and all trees together gain none.
    double gain = 0;
    double rate = 0;
    for (Tree& tree : trees_) {
      tree.inverse_size = 1 / (tree.sizes[0] + tree.sizes[1]);
      gain += (tree.sizes[1] * tree.rises[0] + tree.sizes[0] * tree.rises[1]) * tree.inverse_size;
      rate += tree.sizes[0] * tree.sizes[1] * tree.inverse_size;
    }
    const double common = -gain / rate;
    const double weight_per_rise = 1 / penalty;
    changes.resize(atoms.size());
    for (Tree& tree : trees_) {
      tree.shifts[0] = (tree.rises[1] - tree.rises[0] + tree.sizes[1] * common) * tree.inverse_size;
      tree.shifts[1] = common - tree.shifts[0];
    }
    for (int a = 0; a < edges; ++a) {
      const Node& leaf = node(leaf_end(a));
      const double rise = leaf.rise + trees_[leaf.tree].shifts[atoms[a].leaf];
      changes[a] = rise * weight_per_rise;
      node(leaf_end(a) ^ 1).rise -= rise;
    }
  }

  std::vector<double> changes;  ///< by edge

 private:
  struct Node {
    int degree = 0;
    int ends = 0;  // the exclusive or of the ends that meet here
    int tree = -1;
    double rise = 0;
  };
  struct Tree {
    double sizes[2] = {};  // by side
    double rises[2] = {};
    double shifts[2] = {};
    double inverse_size = 0;
  };

  // Edge a has the ends 2a and 2a + 1.
  Node& node(int end) { return nodes_[2 * labels_[end] + end % 2]; }

  Labels labels_;
  std::vector<Node> nodes_;
  Buffer<int> leaves_;
  std::vector<Atom> unordered_atoms_;
  std::vector<Label> unordered_labels_;
  std::vector<Tree> trees_;
};

// An active-set method: each blocked step drops a labeling.
void ActiveSet::balance_pair(const Objective& objective) {
  thread_local Forest thread_forest;
  Forest& forest = thread_forest;
  forest.reserve_nodes(std::ranges::max(labels_));
  for (bool done = false; !done && atoms_.size() > 1;) {
    if (!is_peeled_) forest.peel(*this);
    is_peeled_ ? forest.compute_newton_step(*this, objective.penalty) : forest.compute_cycle_step(atoms_);
    // A small penalty magnifies the rounding of the scores, which must not change the total weight.
    const double excess = std::accumulate(forest.changes.begin(), forest.changes.end(), 0.0);
    if (!std::isfinite(excess)) return;
    forest.changes[std::ranges::max_element(atoms_, {}, &Atom::weight) - atoms_.begin()] -= excess;
    double step = is_peeled_ ? 1 : infinity;
    Index blocking = -1;
    for (Index a = 0; a < std::ssize(atoms_); ++a) {
      if (forest.changes[a] < 0 && atoms_[a].weight < -step * forest.changes[a])
        std::tie(step, blocking) = std::pair(atoms_[a].weight / -forest.changes[a], a);
    }
    for (Index a = 0; a < std::ssize(atoms_); ++a) {
      const double change = a == blocking ? -atoms_[a].weight : step * forest.changes[a];
      atoms_[a].weight += change;
      for (const Index p : {0, 1}) {
        objective.marginals[p][labels_[2 * a + p]] += change;
        objective.gradient[p][labels_[2 * a + p]] += objective.penalty * change;
      }
    }
    done = blocking < 0;
    if (!done) drop_unused(2);
    rescore(objective);
  }
}

}  // namespace factorloom::dual
