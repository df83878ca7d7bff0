#include "clusters.hpp"

#include <algorithm>
#include <numeric>

namespace factorloom::pose {
namespace {

double get_squared_distance(const Descriptor& a, const Descriptor& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += (a[i] - b[i]) * (a[i] - b[i]);
  return total;
}

}  // namespace

Clusters::Clusters(std::span<const Descriptor> samples, std::span<const Index> seeds) {
  constexpr int rounds = 15;
  for (const Index seed : seeds) centers.push_back(samples[seed]);
  for (int round = 0; round < rounds; ++round) {
    std::vector<Descriptor> sums = centers;  // counted as one sample, so that no cluster is empty
    std::vector<double> counts(centers.size(), 1);
    for (const Descriptor& sample : samples) {
      const int cluster = find_nearest(sample);
      std::ranges::transform(sums[cluster], sample, sums[cluster].begin(), std::plus());
      ++counts[cluster];
    }
    for (std::size_t k = 0; k < sums.size(); ++k)
      std::ranges::transform(sums[k], centers[k].begin(), [&](double sum) { return sum / counts[k]; });
  }
}

int Clusters::find_nearest(const Descriptor& sample) const {
  std::pair best(infinity, 0);
  for (int k = 0; k < std::ssize(centers); ++k)
    best = std::min(best, {get_squared_distance(sample, centers[k]), k});
  return best.second;
}

std::vector<Index> choose_seeds(std::span<const Descriptor> samples, int count, bool paired, Random& random) {
  std::vector<Index> seeds;
  std::vector<double> distances(samples.size(), 1e12);
  while (std::ssize(seeds) < count) {
    Index seed = 0;
    if (paired && seeds.size() % 2 == 1) {
      seed = seeds.back() ^ 1;
    } else {
      double remaining = random.uniform() * std::reduce(distances.begin(), distances.end());
      while (seed + 1 < std::ssize(samples) && (remaining -= distances[seed]) > 0) ++seed;
    }
    seeds.push_back(seed);
    // Distances are not squared, so that rare poses do not take most of the seeds.
    for (std::size_t i = 0; i < samples.size(); ++i)
      distances[i] = std::min(distances[i], std::sqrt(get_squared_distance(samples[i], samples[seed])));
  }
  return seeds;
}

}  // namespace factorloom::pose
