// The prefix tree of a list of patterns, and the forward-backward algorithm on it.
//
// A listed labeling is a path from the root to a leaf. Every other labeling leaves the trie at exactly one
// node, by a label in a gap between that node's children, and is unconstrained afterward. The unlisted
// labelings are therefore summed directly, since subtracting the listed ones from the total would cancel.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// Nodes are indexed by depth and then in lexicographic order, so leaf i is pattern i.
class PatternTrie {
 public:
  /// `patterns` must be sorted and distinct.
  PatternTrie(Index arity, std::span<const Label> patterns);

  Index size() const { return std::ssize(labels_); }
  /// Returns the first node at `depth`, which is in [0, arity + 1].
  Index first_at(Index depth) const { return first_at_[depth]; }
  Label label(Index node) const { return labels_[node]; }
  /// The children of an inner node end where those of the next begin.
  Index first_child(Index node) const { return first_child_[node]; }
  /// Returns the child of an inner node for `label`, or -1 if there is none.
  Index child(Index node, Label label) const {
    const auto end = labels_.begin() + first_child(node + 1);
    const auto found = std::lower_bound(labels_.begin() + first_child(node), end, label);
    return found != end && *found == label ? found - labels_.begin() : -1;
  }

  /// Calls `visit(begin, end)` for each range of the labels below `count` that no child of the node has.
  template <class Visit>
  void for_each_gap(Index node, Label count, Visit&& visit) const {
    Label begin = 0;
    for (Index child = first_child(node); child < first_child(node + 1); ++child) {
      if (begin < label(child)) visit(begin, label(child));
      begin = label(child) + 1;
    }
    if (begin < count) visit(begin, count);
  }

 private:
  std::vector<Index> first_at_;
  std::vector<Label> labels_;
  std::vector<std::int32_t> first_child_;
};

template <Semiring semiring>
struct EnergySemiring {
  static constexpr double zero = infinity;
  static constexpr double one = 0;
  static double plus(double a, double b) { return combine(semiring, a, b); }
  static double times(double a, double b) { return a + b; }
};

struct ProbabilitySemiring {
  static constexpr double zero = 0;
  static constexpr double one = 1;
  static double plus(double a, double b) { return a + b; }
  static double times(double a, double b) { return a * b; }
};

/// Sums over ranges of a row, or adds to ranges of it, without subtraction. A range that touches an end of
/// the row takes constant time, and any other logarithmic time.
template <class Ring>
class RangeSums {
 public:
  void reset(Label size) {
    size_ = size;
    values_.assign(4 * (Index{size} + 1), Ring::zero);
  }

  /// Loads `row` for calls of `sum`.
  void read(const double* row, Label size) {
    reset(size);
    std::copy_n(row, size, &tree(size));
    for (Index i = size - 1; i > 0; --i) tree(i) = Ring::plus(tree(2 * i), tree(2 * i + 1));
    for (Index l = 0; l < size; ++l) prefix(l + 1) = Ring::plus(prefix(l), row[l]);
    for (Index l = size - 1; l >= 0; --l) suffix(l) = Ring::plus(suffix(l + 1), row[l]);
  }
  double sum(Label begin, Label end) {
    double total = Ring::zero;
    cover(begin, end, [&](double part) { total = Ring::plus(total, part); });
    return total;
  }

  /// Adds `value` to the range [begin, end). Call `reset` first.
  void add(Label begin, Label end, double value) {
    cover(begin, end, [&](double& part) { part = Ring::plus(part, value); });
  }
  /// Adds the accumulated values of `add` to `row`.
  void add_to(double* row) {
    for (Index i = 2; i < 2 * size_; ++i) tree(i) = Ring::plus(tree(i), tree(i / 2));
    for (Index l = size_ - 1; l > 0; --l) prefix(l) = Ring::plus(prefix(l), prefix(l + 1));
    for (Index l = 0; l < size_; ++l) {
      row[l] = Ring::plus(Ring::plus(row[l], tree(size_ + l)), Ring::plus(prefix(l + 1), suffix(l)));
      suffix(l + 1) = Ring::plus(suffix(l + 1), suffix(l));
    }
  }

 private:
  double& prefix(Index label) { return values_[label]; }
  double& suffix(Index label) { return values_[size_ + 1 + label]; }
  double& tree(Index node) { return values_[2 * (size_ + 1) + node]; }

  template <class Visit>
  void cover(Index begin, Index end, Visit&& visit) {
    if (begin == 0) return visit(prefix(end));
    if (end == size_) return visit(suffix(begin));
    for (begin += size_, end += size_; begin < end; begin /= 2, end /= 2) {
      if (begin % 2 == 1) visit(tree(begin++));
      if (end % 2 == 1) visit(tree(--end));
    }
  }

  Index size_ = 0;
  std::vector<double> values_;
};

/// Sums, in a semiring, over the labelings of a scope: each has the product of its labels' values and of its
/// pattern's value, or the default. The rows of all positions follow each other in `in` and `out`.
template <class Ring>
class TrieSums {
 public:
  TrieSums(const PatternTrie& trie, std::span<const Label> label_counts)
      : trie_(trie),
        counts_(label_counts),
        arity_(std::ssize(label_counts)),
        values_(trie.size()),
        unlisted_(arity_ + 1) {}

  /// Returns the values of the patterns, which the caller sets before `backward`.
  std::span<double> leaves() { return std::span(values_).subspan(trie_.first_at(arity_)); }
  /// After `backward`, these return the sum over the later positions from `node`, and for labelings that have
  /// left the trie before `depth`.
  double suffix_sum(Index node) const { return values_[node]; }
  double unlisted_suffix_sum(Index depth) const { return unlisted_[depth]; }

  void backward(std::span<const double> in, double default_value) {
    unlisted_[arity_] = default_value;
    const double* row = in.data() + in.size();
    for (Index depth = arity_ - 1; depth >= 0; --depth) {
      row -= counts_[depth];
      const double unlisted_suffix = unlisted_[depth + 1];
      if (unlisted_suffix != Ring::zero) ranges_.read(row, counts_[depth]);
      unlisted_[depth] = unlisted_suffix == Ring::zero
                             ? unlisted_suffix
                             : Ring::times(ranges_.sum(0, counts_[depth]), unlisted_suffix);
      for (Index node = trie_.first_at(depth); node < trie_.first_at(depth + 1); ++node) {
        double total = unlisted_suffix == Ring::zero
                           ? unlisted_suffix
                           : Ring::times(sum_gaps(node, counts_[depth]), unlisted_suffix);
        for (Index child = trie_.first_child(node); child < trie_.first_child(node + 1); ++child) {
          total = Ring::plus(total, Ring::times(row[trie_.label(child)], values_[child]));
        }
        values_[node] = total;
      }
    }
  }

  /// Writes the sum for each label of each position, without that position's value. Overwrites the leaves.
  void messages(std::span<const double> in, double default_value, std::span<double> out) {
    backward(in, default_value);
    values_[0] = Ring::one;  // from here on, a visited node holds the product along its path
    double unlisted_prefix =
        Ring::zero;  // the sum over the earlier positions, for labelings that have left the tree
    for (Index depth = 0, offset = 0; depth < arity_; offset += counts_[depth++]) {
      const Label count = counts_[depth];
      const double* row = &in[offset];
      double* message = &out[offset];
      std::fill_n(message, count, Ring::zero);
      const bool may_leave = default_value != Ring::zero;
      if (may_leave) {
        ranges_.reset(count);
        ranges_.add(0, count, unlisted_prefix);
      }
      for (Index node = trie_.first_at(depth); node < trie_.first_at(depth + 1); ++node) {
        const double path = values_[node];
        if (may_leave)
          trie_.for_each_gap(node, count, [&](Label begin, Label end) { ranges_.add(begin, end, path); });
        for (Index child = trie_.first_child(node); child < trie_.first_child(node + 1); ++child) {
          const Label label = trie_.label(child);
          message[label] = Ring::plus(message[label], Ring::times(path, values_[child]));
          values_[child] = Ring::times(path, row[label]);
        }
      }
      if (!may_leave) continue;
      outside_.assign(count, Ring::zero);
      ranges_.add_to(outside_.data());
      unlisted_prefix = Ring::zero;
      for (Label l = 0; l < count; ++l) {
        message[l] = Ring::plus(message[l], Ring::times(outside_[l], unlisted_[depth + 1]));
        unlisted_prefix = Ring::plus(unlisted_prefix, Ring::times(outside_[l], row[l]));
      }
    }
  }

 private:
  double sum_gaps(Index node, Label count) {
    double total = Ring::zero;
    trie_.for_each_gap(node, count,
                       [&](Label begin, Label end) { total = Ring::plus(total, ranges_.sum(begin, end)); });
    return total;
  }

  const PatternTrie& trie_;
  std::span<const Label> counts_;
  Index arity_;
  std::vector<double> values_;  // by node
  std::vector<double> unlisted_;
  std::vector<double> outside_;  // by label: the earlier positions, for labelings outside the tree after it
  RangeSums<Ring> ranges_;
};

}  // namespace factorloom
