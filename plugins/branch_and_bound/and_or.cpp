#include "and_or.hpp"

#include <algorithm>

namespace factorloom::search::bnb {
namespace {

constexpr Index entries_per_line = 4;

}  // namespace

AndOrSearch::AndOrSearch(const PseudoTree& tree, const MiniBuckets& buckets, double tolerance, double memory)
    : tree_(tree),
      buckets_(buckets),
      tolerance_(tolerance),
      memory_(memory),
      frames_(tree.size()),
      labels_(tree.size()),
      cache_(1024, Entry()) {
  // The ordering is narrow enough for collision-free keys. Keys increase with the variable index.
  std::uint64_t next_key = 1;
  for (int v = 0; v < tree.size(); ++v) {
    const std::vector<int>& context = tree.contexts[v];
    if (buckets.is_exact(v)) continue;
    frames_[v].reduced_costs.resize(tree.label_counts[v]);
    std::ranges::reverse(frames_[v].children);
    if (context.empty()) continue;
    frames_[context[0]].children.push_back(v);
    if (context.size() > tree.contexts[context[0]].size()) continue;
    std::uint64_t keys = 1;
    for (const int ancestor : context) keys *= tree.label_counts[ancestor];
    frames_[v].first_key = std::exchange(next_key, next_key + keys);
  }
}

// Returns the entry with this key, or else the one to evict: an empty one, or the deepest in the tree.
AndOrSearch::Entry* AndOrSearch::find_entry(std::uint64_t key) {
  const auto lines = static_cast<std::uint64_t>(cache_.size() / entries_per_line);
  Entry* const line =
      &cache_[static_cast<Index>((key * 0x9e3779b97f4a7c15 >> 32) * lines >> 32) * entries_per_line];
  Entry* victim = line;
  for (Entry* entry = line; entry < line + entries_per_line; ++entry) {
    if (entry->key == key) return entry;
    victim = entry->key < victim->key ? entry : victim;
  }
  return victim;
}

void AndOrSearch::store_entry(Entry entry) {
  Entry* slot = find_entry(entry.key);
  stored_ += slot->key == 0 ? 1 : 0;
  *slot = entry;
  if (3 * stored_ < cache_.size() || 5.0 * sizeof(Entry) * static_cast<double>(cache_.size()) > memory_)
    return;
  const Buffer<Entry> old = std::exchange(cache_, Buffer<Entry>(4 * cache_.size(), Entry()));
  for (const Entry& kept : old) {
    if (kept.key != 0) *find_entry(kept.key) = kept;
  }
}

// Returns the subtree's value or a sufficient bound, if the cache has one.
std::optional<double> AndOrSearch::look_up(int v, double budget) {
  Frame& frame = frames_[v];
  frame.known_bound = 0;
  if (frame.first_key == 0) return std::nullopt;
  frame.key = 0;
  for (const int ancestor : tree_.contexts[v])
    frame.key = frame.key * tree_.label_counts[ancestor] + labels_[ancestor];
  frame.key += frame.first_key;
  const Entry& entry = *find_entry(frame.key);
  if (entry.key != frame.key) return std::nullopt;
  if (std::signbit(entry.value) || entry.value >= budget) return std::abs(entry.value);
  frame.known_bound = entry.value;
  return std::nullopt;
}

void AndOrSearch::open_frame(int v, double budget, WorkCounter& counter) {
  Frame& frame = frames_[v];
  frame.budget = budget;
  frame.minimum = infinity;
  frame.best = -1;
  frame.next_child = -1;
  current_ = v;
  counter.add_work(buckets_.compute_reduced_costs(v, labels_.data(), frame.reduced_costs.data()) +
                   (frame.first_key != 0 ? 80 : 20));
}

bool AndOrSearch::take_next_label(int v) {
  Frame& frame = frames_[v];
  const auto next = std::ranges::min_element(frame.reduced_costs);
  if (std::max(*next, frame.known_bound) >= frame.budget) {
    if (frame.best < 0) frame.minimum = std::max(frame.budget, std::min(frame.minimum, *next));
    return false;
  }
  labels_[v] = static_cast<Label>(next - frame.reduced_costs.begin());
  frame.sum = std::exchange(*next, infinity);
  frame.next_child = 0;
  return true;
}

void AndOrSearch::receive_value(int parent, int child, double value) {
  Frame& frame = frames_[parent];
  frames_[child].value = value;
  const bool is_within_budget = value < frame.budget - frame.sum;
  frame.sum += value;
  frame.next_child = is_within_budget ? frame.next_child + 1 : -1;
  if (!is_within_budget && frame.best < 0) frame.minimum = std::min(frame.minimum, frame.sum);
  current_ = parent;
}

void AndOrSearch::start(double budget) {
  top_ = tree_.size() - 1;
  first_budget_ = budget;
}

std::optional<double> AndOrSearch::resume(double work, WorkCounter& counter) {
  if (first_budget_ >= 0) {
    frames_[top_].known_bound = 0;
    open_frame(top_, std::exchange(first_budget_, -1), counter);
  }
  while (counter.work_done() < work) {
    const int v = current_;
    Frame& frame = frames_[v];
    if (frame.next_child == std::ssize(frame.children)) {
      frame.best = labels_[v];
      frame.minimum = frame.sum;
      frame.budget = frame.sum - tolerance_;
      for (const int child : frame.children) frames_[child].best_value = frames_[child].value;
      frame.next_child = -1;
    } else if (frame.next_child >= 0) {
      const int child = frame.children[frame.next_child];
      const double budget = frame.budget - frame.sum;
      const std::optional<double> cached = look_up(child, budget);
      cached ? receive_value(v, child, *cached) : open_frame(child, budget, counter);
    } else if (!take_next_label(v)) {
      if (v == top_) return frame.minimum;
      if (frame.first_key != 0) store_entry({frame.key, frame.best >= 0 ? -frame.minimum : frame.minimum});
      receive_value(tree_.contexts[v][0], v, frame.minimum);
    }
  }
  return std::nullopt;
}

// Solves each subtree again with its known value as the budget, which the cache makes fast.
std::vector<Label> AndOrSearch::decode_labeling(WorkCounter& counter) {
  labels_.back() = frames_.back().best;
  for (int v = tree_.size() - 2; v >= 0; --v) {
    if (buckets_.is_exact(v)) continue;
    top_ = v;
    frames_[v].best = -1;
    for (double margin = 1e-9 * (1 + frames_[v].best_value); frames_[v].best < 0; margin *= 1000) {
      first_budget_ = frames_[v].best_value + margin;
      resume(infinity, counter);
    }
    labels_[v] = frames_[v].best;
  }
  return buckets_.complete_labeling(labels_);
}

}  // namespace factorloom::search::bnb
