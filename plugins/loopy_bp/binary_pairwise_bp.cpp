#include "binary_pairwise_bp.hpp"

#include <algorithm>
#include <atomic>

#include "factorloom/kernels/parallel.hpp"

namespace factorloom {
namespace {

// A field clamped to this value still outweighs all edges of its variable by a factor of e^100.
constexpr double max_field = BinaryEdges::max_strength + 100;

}  // namespace

BinaryPairwiseBp::BinaryPairwiseBp(BinaryEdges edges)
    : edges_(std::move(edges)), beliefs_(edges_.nodes.size()) {
  for (Buffer<double>& messages : messages_) {
    messages = Buffer<double>(edges_.affinities.size());
    parallel_for(messages.size(), 32 * edges_per_task,
                 [&](Index first, Index end) { std::fill_n(&messages[first], end - first, 1); });
  }
}

EdgeRange BinaryPairwiseBp::rows(Index first, Index end) const {
  return {end - first,
          {&edges_.ends[0][first], &edges_.ends[1][first]},
          &edges_.affinities[first],
          {&messages_[0][first], &messages_[1][first]}};
}

template <class Visit>
void BinaryPairwiseBp::for_each_chunk_by_color(const Visit& visit) const {
  Index start = 0;
  for (const Index stop : edges_.color_ends) {
    parallel_for(stop - start, edges_per_task,
                 [&](Index first, Index end) { visit(rows(start + first, start + end)); });
    start = stop;
  }
}

double BinaryPairwiseBp::start(const LabelTable& unaries) {
  const double omitted_energy = parallel_sum(unaries.size(), edges_per_task, [&](Index first, Index end) {
    double sum = 0;
    for (auto v = static_cast<Variable>(first); v < end; ++v) {
      const double zero = unaries[v][0];
      const double one = unaries[v][1] + edges_.nodes[v].field;
      beliefs_[v] = zero == one ? 0 : std::clamp(one - zero, -max_field, max_field);
      sum += zero <= one ? zero : one - beliefs_[v];
    }
    to_likelihoods(&beliefs_[first], end - first);
    return sum;
  });
  if (std::exchange(has_messages_, true)) {
    for_each_chunk_by_color([&](const EdgeRange& edges) {
      for (const int end : {0, 1}) {
        for (Index i = 0; i < edges.size; ++i) beliefs_[edges.ends[end][i]] *= edges.messages[end][i];
      }
    });
  }
  return edges_.constant + omitted_energy;
}

double BinaryPairwiseBp::sweep(bool sequential, double damping) {
  if (!sequential) std::ranges::copy(beliefs_, previous_beliefs_.at_least(beliefs_.size()));
  const double* from = sequential ? beliefs_.data() : previous_beliefs_.data();
  std::atomic<double> largest = 1;
  for_each_chunk_by_color([&](const EdgeRange& edges) {
    const double ratio = update_binary_messages(edges, from, damping, beliefs_.data());
    for (double seen = largest; seen < ratio && !largest.compare_exchange_weak(seen, ratio);) {
    }
  });
  return std::log(largest);
}

// Sums the free energies of the edges, and subtracts that of each variable (degree - 1) times.
double BinaryPairwiseBp::free_energy() const {
  const auto sum_edge_terms = [&](Index first, Index end) {
    return sum_edge_log_z(rows(first, end), beliefs_.data());
  };
  const auto variable_terms = [&](Index first, Index end) {
    double sum = 0;
    for (Index v = first; v < end; ++v) sum += (1 - edges_.nodes[v].degree) * std::log(1 + beliefs_[v]);
    return sum;
  };
  return -parallel_sum(edges_.affinities.size(), edges_per_task, sum_edge_terms) -
         parallel_sum(beliefs_.size(), edges_per_task, variable_terms);
}

LabelTable BinaryPairwiseBp::marginals(LabelTable unaries) const {
  parallel_for(unaries.size(), edges_per_task, [&](Index first, Index end) {
    for (auto v = static_cast<Variable>(first); v < end; ++v) {
      const std::span<double> row = unaries[v];
      const double zero = row[0] < infinity ? 1 : 0;
      const double one = row[1] < infinity ? beliefs_[v] : 0;
      row[0] = zero / (zero + one);
      row[1] = one / (zero + one);
    }
  });
  return unaries;
}

}  // namespace factorloom
