#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// A bucket queue of nodes. Levels are positive.
class LevelQueue {
 public:
  bool empty() const { return max_level_ == 0; }
  void reserve_levels(int level) {
    if (level > std::ssize(nodes_)) nodes_.resize(2 * Index{level});
  }
  void add(int level, std::int32_t node) {
    nodes_[level].push_back(node);
    min_level_ = std::min(min_level_, level);
    max_level_ = std::max(max_level_, level);
  }
  /// These call `visit(level, nodes)` until the queue is empty. `visit` may add nodes to levels that are not
  /// yet popped.
  template <class Visit>
  void pop_ascending(Visit&& visit) {
    for (int level = min_level_; level <= max_level_; ++level) pop_level(level, visit);
    reset_range();
  }
  template <class Visit>
  void pop_descending(Visit&& visit) {
    for (int level = max_level_; level >= min_level_; --level) pop_level(level, visit);
    reset_range();
  }
  /// Pops only the minimum level, which may be empty.
  template <class Visit>
  void pop_min_level(Visit&& visit) {
    pop_level(min_level_, visit);
    if (++min_level_ > max_level_) reset_range();
  }

 private:
  template <class Visit>
  void pop_level(int level, Visit& visit) {
    if (nodes_[level].empty()) return;
    visit(level, std::span<const std::int32_t>(nodes_[level]));
    nodes_[level].clear();
  }
  void reset_range() {
    min_level_ = std::numeric_limits<int>::max();
    max_level_ = 0;
  }

  std::vector<std::vector<std::int32_t>> nodes_;
  int min_level_ = std::numeric_limits<int>::max();
  int max_level_ = 0;
};

}  // namespace factorloom
