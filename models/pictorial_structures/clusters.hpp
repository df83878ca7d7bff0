#pragma once

#include <span>
#include <vector>

#include "factorloom/kernels/random.hpp"

namespace factorloom::pose {

using Descriptor = std::vector<double>;

/// k-means clustering.
struct Clusters {
  /// Initializes the centers with the samples at the indices `seeds`.
  Clusters(std::span<const Descriptor> samples, std::span<const Index> seeds);

  int find_nearest(const Descriptor& sample) const;

  std::vector<Descriptor> centers;
};

/// Returns k-means++ seeds. If `paired` is set, samples 2i and 2i + 1 are mirror images, and the seeds and
/// clusters form such pairs too.
std::vector<Index> choose_seeds(std::span<const Descriptor> samples, int count, bool paired, Random& random);

}  // namespace factorloom::pose
