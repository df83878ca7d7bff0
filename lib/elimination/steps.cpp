#include "factorloom/elimination/steps.hpp"

#include <algorithm>

namespace factorloom {
namespace {

// Returns the fraction of a chain to leave after the next checkpoint. With s checkpoints and t repetitions of
// the forward pass, binomial(s + t, t) steps can be reversed.
double get_fraction_after_checkpoint(double length, double slots) {
  if (slots < 1) return 0;
  double repeats = 1;
  for (double reversible_length = slots + 1; reversible_length < length;
       reversible_length *= (slots + repeats) / repeats)
    ++repeats;
  return slots / (slots + repeats);
}

// A virtual clique, with the last index, is the parent of all roots.
class CheckpointPlanner {
 public:
  // Checkpoints are chosen to stay within `target` entries, and the plan fails if it exceeds `limit`.
  CheckpointPlanner(const CliqueTree& tree, double target, double limit)
      : tree_(tree),
        target_(target),
        limit_(limit),
        parents_(tree.size() + 1, tree.size() + 1),
        sizes_(tree.size() + 1),
        received_(tree.size() + 1),
        needed_(tree.size() + 1) {
    for (int c = 0; c < tree.size(); ++c) {
      const std::span<const int> separator = tree.cliques[c].separator();
      parents_[c] = separator.empty() ? tree.size() : separator[0];
      sizes_[c] = separator.empty() ? 0 : tree.message_entries(c);
      received_[parents_[c]] += sizes_[c];
    }
  }

  std::optional<EliminationSteps> plan() {
    return reverse(0, tree_.size() + 1) ? std::optional(std::move(steps_)) : std::nullopt;
  }

 private:
  // Schedules the replies of the cliques in [first, end). All messages that cross the ends of the range are
  // in memory: those from earlier cliques, and the replies from later ones.
  bool reverse(int first, int end) {
    const std::size_t max_steps = 64 * parents_.size();
    while (end - first > 1 && get_peak_without_checkpoints(first, end) > limit_) {
      const int middle = choose_checkpoint(first, end);
      advance(first, middle, end);
      if (peak_ > limit_ || steps_.size() > max_steps || !reverse(middle, end)) return false;
      end = middle;
    }
    for (int c = first; c < end; ++c) {
      if (parents_[c] < end) send(c);
    }
    for (int c = std::min(end, tree_.size()) - 1; c >= first; --c) {
      steps_.push_back({EliminationStep::reply, c});
      peak_ = std::max(peak_, live_entries_ + received_[c]);
      live_entries_ -= sizes_[c];
    }
    return peak_ <= limit_;
  }

  double get_peak_without_checkpoints(int first, int end) const {
    double live_entries = live_entries_;
    for (int c = first; c < end; ++c) live_entries += parents_[c] < end ? sizes_[c] : 0;
    double peak = live_entries;
    for (int c = end - 1; c >= first; live_entries -= sizes_[c--])
      peak = std::max(peak, live_entries + received_[c]);
    return peak;
  }

  int choose_checkpoint(int first, int end) const {
    double total = 0;
    double largest = 1;
    double reserve = 0;
    double available = target_ - live_entries_;
    for (int c = first; c < end; ++c) {
      (parents_[c] < end ? total : available) += sizes_[c];
      largest = std::max(largest, sizes_[c]);
      reserve = std::max(reserve, 2 * received_[c] + sizes_[c]);
    }
    available -= reserve;
    const double later = std::max(
        available, total * get_fraction_after_checkpoint(total / largest, std::floor(available / largest)));
    int middle = end - 1;
    for (double taken = received_[middle]; middle > first + 1 && taken + received_[middle - 1] <= later;)
      taken += received_[--middle];
    return middle;
  }

  // Schedules the messages from [first, middle) to [middle, end), and releases all others.
  void advance(int first, int middle, int end) {
    for (int c = middle - 1; c >= first; --c)
      needed_[c] = parents_[c] < middle ? needed_[parents_[c]] : parents_[c] < end;
    for (int c = first; c < middle; ++c) {
      if (!needed_[c]) continue;
      send(c);
      for (const int child : tree_.cliques[c].children) {
        if (child < first) continue;
        steps_.push_back({EliminationStep::release, child});
        live_entries_ -= sizes_[child];
      }
    }
  }

  void send(int c) {
    steps_.push_back({EliminationStep::send, c});
    peak_ = std::max(peak_, live_entries_ += sizes_[c]);
  }

  const CliqueTree& tree_;
  double target_;
  double limit_;
  std::vector<int> parents_;
  std::vector<double> sizes_;     // of each clique's message
  std::vector<double> received_;  // the total size of its children's messages
  std::vector<bool> needed_;
  EliminationSteps steps_;
  double live_entries_ = 0;
  double peak_ = 0;
};

}  // namespace

EliminationSteps make_single_pass_steps(const CliqueTree& tree, Task task) {
  EliminationSteps steps;
  steps.reserve(2 * tree.cliques.size());
  for (int c = 0; c < tree.size(); ++c) {
    steps.push_back({EliminationStep::send, c});
    if (task != Task::log_z) continue;
    for (const int child : tree.cliques[c].children) steps.push_back({EliminationStep::release, child});
  }
  for (int c = tree.size() - 1; c >= 0 && (task == Task::marginals || task == Task::min_marginals); --c)
    steps.push_back({EliminationStep::reply, c});
  return steps;
}

std::optional<EliminationSteps> make_checkpointed_steps(const CliqueTree& tree, Task task,
                                                        double max_entries) {
  const auto roots =
      std::ranges::count_if(tree.cliques, [](const auto& clique) { return clique.separator().empty(); });
  if (tree.peak_entries(Task::log_z) - static_cast<double>(roots) > max_entries) return std::nullopt;
  if (task == Task::log_z) return make_single_pass_steps(tree, task);
  for (const double fraction : {1.0, 0.8, 0.6, 0.4}) {
    if (auto steps = CheckpointPlanner(tree, fraction * max_entries, max_entries).plan()) return steps;
  }
  return std::nullopt;
}

double estimate_step_work(const CliqueTree& tree, const EliminationSteps& steps) {
  double work = 0;
  for (const auto [kind, clique] : steps) {
    const double passes = kind == EliminationStep::reply ? 2 : kind == EliminationStep::send ? 1 : 0;
    work += passes * (work_per_entry * tree.cliques[clique].entries + 1000);
  }
  return work;
}

// The subtree with the highest peak memory beyond its message comes first (Sethi and Ullman 1970).
std::vector<Variable> get_depth_first_order(const CliqueTree& tree) {
  std::vector<std::vector<int>> children(tree.size());
  std::vector<double> extra_peak(tree.size());
  std::vector<int> stack;
  for (int c = 0; c < tree.size(); ++c) {
    children[c] = tree.cliques[c].children;
    std::ranges::stable_sort(children[c], std::greater(), [&](int child) { return extra_peak[child]; });
    const double message_size = tree.message_entries(c);
    double live_entries = 0;
    for (const int child : children[c]) {
      live_entries += tree.message_entries(child);
      extra_peak[c] =
          std::max({extra_peak[c], live_entries + extra_peak[child] - message_size, live_entries});
    }
    if (tree.cliques[c].separator().empty()) stack.push_back(c);
  }
  std::vector<Variable> order;
  while (!stack.empty()) {
    const int c = stack.back();
    stack.pop_back();
    order.push_back(tree.originals[c]);
    stack.insert(stack.end(), children[c].begin(), children[c].end());
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace factorloom
