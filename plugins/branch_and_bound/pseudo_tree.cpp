#include "pseudo_tree.hpp"

#include <algorithm>
#include <utility>

namespace factorloom::search::bnb {

PseudoTree::PseudoTree(const CliqueTree& tree)
    : originals(tree.size()), positions(tree.size()), label_counts(tree.size()), contexts(tree.size()) {
  std::vector<int> sizes(size(), 1);
  for (int c = 0; c < size(); ++c) {
    for (const int child : tree.cliques[c].children) sizes[c] += sizes[child];
  }
  positions[tree.originals.back()] = size() - 1;
  for (int c = size() - 1; c >= 0; --c) {
    const int position = positions[tree.originals[c]];
    originals[position] = tree.originals[c];
    label_counts[position] = tree.label_counts[c];
    for (const int ancestor : tree.cliques[c].separator())
      contexts[position].push_back(positions[tree.originals[ancestor]]);
    std::vector<int> children = tree.cliques[c].children;
    std::ranges::sort(children, {}, [&](int child) { return std::pair(sizes[child], child); });
    for (int next = position - 1; const int child : children)
      positions[tree.originals[child]] = std::exchange(next, next - sizes[child]);
  }
}

}  // namespace factorloom::search::bnb
