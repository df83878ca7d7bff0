#pragma once

#include <vector>

#include "factorloom/kernels/counting.hpp"

namespace factorloom {

/// Computes the expected cost of a count of independent binary variables for each variable in order, while
/// the preceding variables receive new probabilities.
///
/// It traverses the leaves of a tree of convolutions. Each node on the current path stores the expected cost
/// as a function of its count, evaluated on demand. A sweep over k variables takes O(k log k), and up to
/// O(k^1.5) if it moves the count by a constant fraction of k.
class CountSweep {
 public:
  /// `costs` has one more entry than `probabilities`, and all are finite.
  CountSweep(std::vector<double> costs, std::span<const OffOn> probabilities);

  /// Returns the expected cost for each state of the current variable.
  OffOn expected_costs();
  /// Sets the probabilities of the current variable and moves to the next, which must exist.
  void advance(OffOn probabilities);

 private:
  /// The probabilities of the counts from `first` on. All others are negligible.
  struct Distribution {
    Index first = 0;
    std::vector<double> probabilities{1};
  };
  /// Node i of level h covers 2^h variables from i * 2^h on.
  struct Level {
    std::vector<Distribution> right_siblings;  // the initial distribution of each odd node
    Distribution left_sibling;                 // the distribution of the last completed even node
    std::vector<double> costs;                 // by the count of the node on the path; valid in [begin, end)
    Index begin = 0;
    Index end = 0;
  };

  Distribution convolve(const Distribution& a, const Distribution& b);
  Distribution build_subtree(Index height, Index node, std::span<const OffOn> probabilities);
  void compute_costs(Index height, Index begin, Index end);

  std::vector<Level> levels_;  // from the leaves to the root
  Index position_ = 0;
  std::vector<double> reversed_;
};

}  // namespace factorloom
