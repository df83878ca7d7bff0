#pragma once

#include <optional>

#include "mini_buckets.hpp"

namespace factorloom::search::bnb {

/// Depth-first AND/OR search (Marinescu and Dechter 2009) that minimizes the total reduced cost. Subtrees are
/// solved independently. Their values, or bounds on them, are cached by context across searches.
class AndOrSearch {
 public:
  /// `tree` and `buckets` must outlive this object. Within a subtree, improvements below `tolerance` are
  /// ignored. `memory` limits the cache, in bytes.
  AndOrSearch(const PseudoTree& tree, const MiniBuckets& buckets, double tolerance, double memory);

  /// Starts a search for a total reduced cost below `budget`.
  void start(double budget);
  /// Continues until the counter reaches `work`, and returns nothing if the search is unfinished. A result
  /// below the budget is the minimum reduced cost, and any other result is a lower bound on it.
  std::optional<double> resume(double work, WorkCounter& counter);
  /// Returns a labeling of the network that attains the last result, which must be below the budget.
  std::vector<Label> decode_labeling(WorkCounter& counter);

 private:
  struct Entry {
    std::uint64_t key = 0;  // 0 if the entry is empty
    double value = 0;       // with the sign bit set, minus the exact value; otherwise a lower bound
  };
  // A variable is on the search path at most once, so it has a fixed stack frame.
  struct Frame {
    std::vector<int> children;          // without the exact ones
    std::vector<double> reduced_costs;  // infinite for the labels that have been tried
    std::uint64_t first_key = 0;        // 0 if its context cannot recur
    std::uint64_t key = 0;
    double budget = 0;  // decreases with each solution
    double known_bound = 0;
    double minimum = 0;     // over the labels tried: the minimum value, or else the minimum bound
    double sum = 0;         // for the current label
    double value = 0;       // as last returned to the parent
    double best_value = 0;  // the same, under the parent's best label
    Label best = -1;
    Index next_child = 0;
  };

  std::optional<double> look_up(int v, double budget);
  void open_frame(int v, double budget, WorkCounter& counter);
  bool take_next_label(int v);
  void receive_value(int parent, int child, double value);
  Entry* find_entry(std::uint64_t key);
  void store_entry(Entry entry);

  const PseudoTree& tree_;
  const MiniBuckets& buckets_;
  double tolerance_;
  double memory_;
  std::vector<Frame> frames_;
  std::vector<Label> labels_;
  int top_ = 0;  // of the subtree being searched
  int current_ = 0;
  double first_budget_ = -1;  // of a search that has not started
  Buffer<Entry> cache_;
  Index stored_ = 0;
};

}  // namespace factorloom::search::bnb
