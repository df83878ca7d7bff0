#pragma once

#include <algorithm>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom::assignment {

/// An indexed 4-ary min-heap that holds each node at most once.
class Heap {
 public:
  struct Item {
    double key = 0;
    int node = 0;
  };

  /// Allows nodes below `count`.
  void reserve(Index count) {
    if (count > std::ssize(positions_)) positions_.resize(count, -1);
  }
  bool empty() const { return items_.empty(); }
  const Item& top() const { return items_.front(); }

  /// Inserts a node, or decreases its key.
  void push(int node, double key) {
    int position = positions_[node];
    if (position < 0) {
      position = static_cast<int>(items_.size());
      items_.emplace_back();
    }
    for (; position > 0 && items_[(position - 1) / 4].key > key; position = (position - 1) / 4) {
      store(position, items_[(position - 1) / 4]);
    }
    store(position, {key, node});
  }

  Item pop() {
    const Item result = items_.front();
    const Item last = items_.back();
    const int size = static_cast<int>(items_.size()) - 1;
    int position = 0;
    for (int first = 1; first < size; first = 4 * position + 1) {
      int child = first;
      double min_key = items_[first].key;
      for (int k = first + 1; k < std::min(first + 4, size); ++k) {
        child = items_[k].key < min_key ? k : child;
        min_key = std::min(min_key, items_[k].key);
      }
      if (min_key >= last.key) break;
      store(position, items_[child]);
      position = child;
    }
    store(position, last);
    items_.pop_back();
    positions_[result.node] = -1;
    return result;
  }

  void clear() {
    for (const Item& item : items_) positions_[item.node] = -1;
    items_.clear();
  }

 private:
  void store(int position, Item item) {
    items_[position] = item;
    positions_[item.node] = position;
  }

  std::vector<Item> items_;
  std::vector<int> positions_;
};

}  // namespace factorloom::assignment
