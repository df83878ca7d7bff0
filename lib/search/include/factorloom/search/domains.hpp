#pragma once

#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom::search {

/// The domains of all variables during constraint propagation, with a trail for backtracking. A label is
/// identified by its flat index, which counts the labels of all variables in order.
struct Domains {
  /// The sum of the states of up to three labels is at least `removed` if one is removed, and otherwise
  /// counts the open ones. Only unit propagation distinguishes `assigned` from `open`.
  enum State : std::uint8_t { assigned = 0, open = 1, removed = 4 };
  struct Change {
    Variable variable;
    int label;
  };

  /// Removes an open label of a variable, and returns the remaining domain size.
  Label remove(Variable variable, int label) {
    trail.push_back({variable, label});
    states[label] = removed;
    return --sizes[variable];
  }
  /// Marks the only open label of a variable as assigned.
  void assign(Variable variable, int label) {
    trail.push_back({variable, label});
    states[label] = assigned;
  }
  /// Reverts the latest changes until `trail_size` remain.
  void undo(Index trail_size) {
    for (; std::ssize(trail) > trail_size; trail.pop_back()) {
      const auto [variable, label] = trail.back();
      sizes[variable] += states[label] == removed ? 1 : 0;
      states[label] = open;
    }
  }
  /// Returns the first open label at or after `label`. One must exist.
  int find_open_label(int label) const {
    while (states[label] != open) ++label;
    return label;
  }

  std::vector<State> states;  ///< by flat label index
  std::vector<Label> sizes;   ///< by variable: the number of labels that are not removed
  std::vector<Change> trail{};
};

}  // namespace factorloom::search
