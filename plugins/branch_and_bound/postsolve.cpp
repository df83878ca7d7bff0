#include "postsolve.hpp"

#include <algorithm>

namespace factorloom::search::bnb {

void Postsolve::keep(int variable, Labels labels) {
  variables_.push_back(variable);
  label_offsets_.push_back(static_cast<int>(labels_.size()));
  for (const Label label : labels) labels_.push_back(label);
}

void Postsolve::remove(int variable, int neighbor_count) {
  removal_offsets_.push_back(static_cast<int>(removals_.size()));
  removals_.push_back(variable);
  removals_.push_back(neighbor_count);
}

void Postsolve::add_neighbor(int variable, Labels labels) {
  removals_.push_back(variable);
  removals_.push_back(static_cast<int>(labels.size()));
  for (const Label label : labels) removals_.push_back(label);
}

std::vector<Label> Postsolve::expand(Labels presolved) const {
  std::vector<Label> old(old_size_);
  for (int v = 0; v < size(); ++v) old[variables_[v]] = old_label(v, presolved[v]);
  for (Index r = std::ssize(removal_offsets_) - 1; r >= 0; --r) {
    const int* record = &removals_[removal_offsets_[r]];
    const int* next = record + 2;
    Index at = 0;
    for (int i = 0; i < record[1]; ++i) {
      const std::span domain(next + 2, next[1]);
      at = at * next[1] + (std::ranges::lower_bound(domain, old[next[0]]) - domain.begin());
      next += 2 + next[1];
    }
    old[record[0]] = next[at];
  }
  return old;
}

double Postsolve::estimate_memory_bytes() const {
  return 4.0 * static_cast<double>(2 * variables_.size() + labels_.size() + removals_.capacity() +
                                   removal_offsets_.size());
}

}  // namespace factorloom::search::bnb
