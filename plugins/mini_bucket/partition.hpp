#pragma once

#include "factorloom/elimination/ordered_terms.hpp"

namespace factorloom::mini_bucket {

/// The approximate number of passes in one round of estimation and bounding.
inline constexpr double passes_per_round = 35;
/// The largest limit on the entries of a cluster.
inline constexpr double max_cluster_entries = 1 << 26;

/// A partition of each variable's bucket into clusters of limited size, each of which sends a separate
/// message. Variables are indexed in elimination order.
struct Partition {
  struct Cluster {
    std::vector<int> variables;  ///< ascending, so the bucket's variable is first
    std::vector<int> terms;
    std::vector<int> children;
    double entries = 1;

    std::span<const int> separator() const { return std::span(variables).subspan(1); }
  };
  struct Bucket {
    int first = 0;  ///< the range of its clusters
    int end = 0;
    std::vector<int> shared;  ///< if it is split, variables that all its clusters contain; ascending
    Index shared_entries = 0;

    bool is_split() const { return end - first > 1; }
  };

  /// A term with more than `max_entries` entries gets a cluster of its size. Throws `Interrupted` if the run
  /// must stop.
  Partition(const OrderedTerms& terms, std::span<const Label> counts, double max_entries, const Run& run);

  Index message_size(int cluster) const {
    return static_cast<Index>(clusters[cluster].entries) / label_counts[clusters[cluster].variables[0]];
  }

  std::span<const Label> label_counts;
  std::vector<Cluster> clusters;
  std::vector<Bucket> buckets;  ///< one for each variable
  /// The buckets by height in the tree. The buckets of one level are independent.
  std::vector<std::vector<int>> levels;
  bool is_exact = true;    ///< no bucket is split
  double largest = 1;      ///< the entries of the largest cluster
  double bytes = 0;        ///< of the partition and its messages
  double pass_work = 0;    ///< nanoseconds for one pass to the roots and back
  double sample_work = 0;  ///< nanoseconds to draw one labeling
};

}  // namespace factorloom::mini_bucket
