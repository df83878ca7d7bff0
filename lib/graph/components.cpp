#include "factorloom/graph/components.hpp"

#include <boost/pending/disjoint_sets.hpp>

namespace factorloom {

struct DisjointSets::Storage : boost::disjoint_sets_with_storage<> {
  using disjoint_sets_with_storage::disjoint_sets_with_storage;
};

DisjointSets::DisjointSets(Index count) : storage_(std::make_unique<Storage>(count)) {}

DisjointSets::~DisjointSets() = default;

int DisjointSets::find(int element) { return static_cast<int>(storage_->find_set(element)); }

bool DisjointSets::merge(int first, int second) {
  const int first_root = find(first);
  const int second_root = find(second);
  if (first_root != second_root) storage_->link(first_root, second_root);
  return first_root != second_root;
}

Components find_components(const Model& model) {
  const Variable count = model.variable_count();
  DisjointSets sets(count);
  for (const Group& group : model.groups()) {
    group.scopes.for_each([&](Index, Scope scope) {
      for (std::size_t position = 1; position < scope.size(); ++position)
        sets.merge(scope[0], scope[position]);
    });
  }
  Components components{.indices = std::vector(count, -1)};
  for (Variable v = 0; v < count; ++v) {
    int& root_index = components.indices[sets.find(v)];
    if (root_index < 0) {
      root_index = static_cast<int>(components.sizes.size());
      components.sizes.push_back(0);
    }
    components.indices[v] = root_index;
    ++components.sizes[root_index];
  }
  return components;
}

}  // namespace factorloom
