#pragma once

#include <span>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// One mini-bucket: tables of a bucket that are joined with each other, but not with the rest.
struct MiniBucketPlan {
  std::vector<int> variables;  ///< ascending
  double entries = 1;
  std::vector<int> members;  ///< indices into the list of scopes
};

/// Partitions the tables of a bucket, given their ascending scopes. In order of decreasing size, each joins
/// the mini-bucket that it enlarges least, provided that this stays within `max_entries` or does not grow.
std::vector<MiniBucketPlan> split_bucket(std::span<const std::span<const int>> scopes,
                                         std::span<const Label> label_counts, double max_entries);

}  // namespace factorloom
