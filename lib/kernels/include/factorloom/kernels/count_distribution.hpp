#pragma once

#include <span>
#include <vector>

#include "factorloom/kernels/counting.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// The distribution of the number of independent binary variables that are on, computed by a tree of
/// convolutions (Tarlow et al., "Fast exact inference for recursive cardinality models", 2012).
///
/// Negligible probabilities are dropped, which leaves O(sqrt n) of them at a node over n variables. Direct
/// convolution then takes O(k log k) in all, and unlike an FFT it keeps the relative accuracy of the tails.
class CountDistribution {
 public:
  /// `probabilities` must not be empty. Probabilities of counts below `negligible` are dropped.
  explicit CountDistribution(std::vector<OffOn> probabilities, double negligible = 1e-40);

  double probability(Index count) const;
  /// Sets out[p] to the expectation of values[number of variables other than p that are on]. Both spans have
  /// one finite entry per variable.
  void expect_without_each(std::span<const double> values, std::span<double> out) const;

 private:
  /// The range [first, first + size) of the counts whose probabilities a node stores.
  struct Window {
    Index first = 0;
    Index size = 0;
  };
  /// Node i covers the nodes 2i and 2i + 1 of the level below.
  struct Level {
    std::vector<Window> windows;
    LargeVector<double> probabilities;
    Index stride = 0;  // exceeds every window's size

    Level(Index nodes, Index max_size)
        : windows(nodes), probabilities(nodes * (max_size + 1)), stride(max_size + 1) {}
    Index size() const { return std::ssize(windows); }
    std::span<const double> operator[](Index node) const {
      return std::span(probabilities).subspan(node * stride, windows[node].size);
    }
    /// Sets the window of `node` to [first, first + size) without its negligible tails.
    void trim(Index node, Index first, Index size, double negligible);
  };

  std::span<const OffOn> leaf(Index node) const;
  static Level merge_pairs(const Level& below, double negligible);

  std::vector<OffOn> variables_;
  std::vector<Level> levels_;  // leaves first
};

}  // namespace factorloom
