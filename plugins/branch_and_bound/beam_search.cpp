#include "beam_search.hpp"

#include <algorithm>
#include <bit>

#include "factorloom/kernels/random.hpp"

namespace factorloom::search::bnb {
namespace {

std::uint64_t hash_label(int variable, Label label) {
  return Random(std::uint64_t{static_cast<unsigned>(variable)} << 32 | label).next();
}

}  // namespace

BeamSearch::BeamSearch(const PseudoTree& tree, const MiniBuckets& buckets, double work, double memory)
    : tree_(tree), buckets_(buckets), expiring_(tree.size()), labels_(tree.size()) {
  std::vector<bool> is_in_context(tree.size());
  double work_per_state = 1;
  for (int v = 0; v < tree.size(); ++v) {
    if (buckets.is_exact(v)) continue;
    pending_.push_back(v);
    work_per_state += 100 + 30 * tree.label_counts[v] + 0.05 * tree.size();
    if (!is_in_context[v]) expiring_[v].push_back(v);
    for (const int ancestor : tree.contexts[v]) {
      if (!is_in_context[ancestor]) expiring_[v].push_back(ancestor);
      is_in_context[ancestor] = true;
    }
  }
  const double bytes_per_state = 8.0 * tree.size() + 64.0 * std::ranges::max(tree.label_counts);
  width_ = 1 + static_cast<Index>(std::min(work / work_per_state, memory / bytes_per_state));
}

bool BeamSearch::step(double gap, WorkCounter& counter) {
  if (pending_.empty()) return false;
  const int v = pending_.back();
  pending_.pop_back();
  const Index size = tree_.size();
  const bool is_label_in_context = expiring_[v].empty() || expiring_[v][0] != v;
  std::vector<double> reduced_costs(tree_.label_counts[v]);
  candidates_.clear();
  for (int s = 0; s < std::ssize(states_); ++s) {
    const Label* labels = &labels_[s * size];
    counter.add_work(buckets_.compute_reduced_costs(v, labels, reduced_costs.data()) +
                     30.0 * tree_.label_counts[v] + 0.05 * tree_.size());
    std::uint64_t hash = states_[s].hash;
    for (const int other : expiring_[v]) hash ^= other != v ? hash_label(other, labels[other]) : 0;
    for (Label l = 0; l < tree_.label_counts[v]; ++l) {
      const double reduced_cost = states_[s].reduced_cost + reduced_costs[l];
      if (reduced_cost < gap)
        candidates_.push_back({reduced_cost, hash ^ (is_label_in_context ? hash_label(v, l) : 0), s, l});
    }
  }
  keep_best_candidates();
  next_labels_.resize(states_.size() * size);
  for (Index s = 0; s < std::ssize(states_); ++s) {
    std::copy_n(labels_.begin() + states_[s].parent * size + v, size - v,
                next_labels_.begin() + s * size + v);
    next_labels_[s * size + v] = states_[s].label;
  }
  std::swap(labels_, next_labels_);
  return !states_.empty();
}

void BeamSearch::keep_best_candidates() {
  slots_.assign(std::bit_ceil(2 * candidates_.size()), -1);
  states_.clear();
  for (const State& candidate : candidates_) {
    std::size_t at = candidate.hash % slots_.size();
    while (slots_[at] >= 0 && states_[slots_[at]].hash != candidate.hash) at = (at + 1) & (slots_.size() - 1);
    if (slots_[at] < 0) {
      slots_[at] = static_cast<int>(states_.size());
      states_.push_back(candidate);
    } else if (candidate.reduced_cost < states_[slots_[at]].reduced_cost) {
      states_[slots_[at]] = candidate;
    }
  }
  if (std::ssize(states_) <= width_) return;
  std::ranges::nth_element(states_, states_.begin() + width_, {}, &State::reduced_cost);
  states_.resize(width_);
}

std::vector<Label> BeamSearch::decode_labeling() const {
  if (states_.empty()) return {};
  // No context remains after the last variable, so all states have been merged into one.
  return buckets_.complete_labeling({labels_.begin(), labels_.begin() + tree_.size()});
}

}  // namespace factorloom::search::bnb
