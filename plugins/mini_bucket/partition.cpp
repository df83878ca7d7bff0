#include "partition.hpp"

#include <algorithm>

#include "factorloom/elimination/bucket_split.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom::mini_bucket {
namespace {

// A term or a cluster's message in a bucket.
struct BucketEntry {
  int index = 0;
  bool is_term = false;
};

std::vector<Partition::Cluster> split(const Partition& partition, const OrderedTerms& terms,
                                      std::span<const BucketEntry> bucket_entries, double max_entries) {
  std::vector<std::span<const int>> scopes;
  scopes.reserve(bucket_entries.size());
  for (const auto [index, is_term] : bucket_entries)
    scopes.push_back(is_term ? terms.terms[index].variables : partition.clusters[index].separator());
  std::vector<Partition::Cluster> clusters;
  for (MiniBucketPlan& part : split_bucket(scopes, partition.label_counts, max_entries)) {
    Partition::Cluster cluster{.variables = std::move(part.variables), .entries = part.entries};
    for (const int member : part.members)
      (bucket_entries[member].is_term ? cluster.terms : cluster.children)
          .push_back(bucket_entries[member].index);
    clusters.push_back(std::move(cluster));
  }
  return clusters;
}

void find_shared_variables(Partition::Bucket& bucket, std::span<const Partition::Cluster> clusters,
                           std::span<const Label> counts) {
  constexpr Index max_shared_entries = 4096;
  bucket.shared_entries = 1;
  for (const int v : clusters[0].variables) {
    const auto has = [&](const Partition::Cluster& cluster) {
      return std::ranges::binary_search(cluster.variables, v);
    };
    const bool fits = bucket.shared.empty() || bucket.shared_entries * counts[v] <= max_shared_entries;
    if (!fits || !std::ranges::all_of(clusters, has)) continue;
    bucket.shared.push_back(v);
    bucket.shared_entries *= counts[v];
  }
}

}  // namespace

Partition::Partition(const OrderedTerms& terms, std::span<const Label> counts, double max_entries,
                     const Run& run)
    : label_counts(counts), buckets(counts.size()) {
  std::vector<std::vector<BucketEntry>> bucket_entries(counts.size());
  for (int t = 0; t < std::ssize(terms.terms); ++t) {
    const OrderedTerms::Term& term = terms.terms[t];
    if (!term.variables.empty()) bucket_entries[term.variables[0]].push_back({t, true});
  }
  std::vector<int> depths(counts.size());
  for (int v = 0; v < std::ssize(counts); ++v) {
    if (v % 256 == 255) throw_if_interrupted(run);
    std::vector<Cluster> new_clusters =
        split(*this, terms, std::exchange(bucket_entries[v], {}), max_entries);
    Bucket& bucket = buckets[v];
    bucket.first = static_cast<int>(clusters.size());
    bucket.end = bucket.first + static_cast<int>(new_clusters.size());
    if (bucket.is_split()) find_shared_variables(bucket, new_clusters, counts);
    is_exact &= !bucket.is_split();
    if (depths[v] == std::ssize(levels)) levels.emplace_back();
    levels[depths[v]].push_back(v);
    for (Cluster& cluster : new_clusters) {
      const double message = cluster.entries / counts[v];
      if (!cluster.separator().empty()) {
        const int next = cluster.separator()[0];
        bucket_entries[next].push_back({static_cast<int>(clusters.size()), false});
        depths[next] = std::max(depths[next], depths[v] + 1);
      }
      const auto width = static_cast<double>(cluster.variables.size());
      const auto children = static_cast<double>(cluster.children.size());
      const auto inputs = children + static_cast<double>(cluster.terms.size());
      largest = std::max(largest, cluster.entries);
      bytes +=
          16 * message + 8.0 * static_cast<double>(bucket.shared_entries) + 8 * counts[v] + 4 * width + 400;
      pass_work += (bucket.is_split() ? 1.5 : 1) *
                   (cluster.entries * (5 + children) + 2 * message + 2000 + 400 * inputs);
      sample_work += 25 + 12 * counts[v] + 8 * inputs + children * (2 * width + (message > 1e4 ? 40 : 0));
      clusters.push_back(std::move(cluster));
    }
  }
  bytes += 9 * largest;
}

}  // namespace factorloom::mini_bucket
