#include "algorithms.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/toolkit/unaries.hpp"
#include "table_kernels.hpp"

namespace factorloom::mini_bucket {
namespace {

// Normalizes a belief and replaces it by its negative logarithm, clamped to a finite value.
void to_energies(std::span<double> belief, double min_value) {
  const double total = std::max(min_belief, std::accumulate(belief.begin(), belief.end(), 0.0));
  for (double& value : belief) value = -std::log(std::max(min_value, value / total));
}

}  // namespace

UpperBound::UpperBound(Passes& passes)
    : passes_(passes), beliefs_(LabelLayout(passes.partition().label_counts)) {
  passes.restart(Passes::Mode::bound);
}

double UpperBound::iterate() {
  if (last_ < infinity) passes_.backward(beliefs_);
  const double bound = passes_.forward([&](int v) {
    match_beliefs(passes_.partition().buckets[v]);
    match_entropies(passes_.partition().buckets[v]);
  });
  if (bound > std::exchange(last_, bound)) step_ *= 0.6;
  return bound;
}

// Moves each cluster's belief toward their weighted geometric mean.
void UpperBound::match_beliefs(const Partition::Bucket& bucket) {
  const Index size = bucket.shared_entries;
  std::vector<double> energies((bucket.end - bucket.first) * size);
  std::vector<double> mean(size);
  for (int c = bucket.first; c < bucket.end; ++c) {
    const std::span local = std::span(energies).subspan((c - bucket.first) * size, size);
    passes_.compute_shared_belief(c, true, local);
    to_energies(local, 1e-20);
    for (Index i = 0; i < size; ++i) mean[i] += passes_.weights[c] * local[i];
  }
  for (int c = bucket.first; c < bucket.end; ++c) {
    const double* local = &energies[(c - bucket.first) * size];
    const std::span<double> shift = passes_.shift(c);
    for (Index i = 0; i < size; ++i) shift[i] += step_ * passes_.weights[c] * (mean[i] - local[i]);
  }
}

// The derivative of the bound by a cluster's weight is the cluster's entropy.
void UpperBound::match_entropies(const Partition::Bucket& bucket) {
  constexpr double min_weight = 1e-3;
  const std::span weights = std::span(passes_.weights).subspan(bucket.first, bucket.end - bucket.first);
  const double* entropies = &passes_.entropies[bucket.first];
  const double mean = std::inner_product(weights.begin(), weights.end(), entropies, 0.0);
  for (Index i = 0; i < std::ssize(weights); ++i)
    weights[i] =
        std::max(min_weight, weights[i] * std::exp(std::clamp(step_ * (mean - entropies[i]), -0.5, 0.5)));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
}

JoinGraph::JoinGraph(Passes& passes)
    : beliefs(LabelLayout(passes.partition().label_counts)),
      passes_(passes),
      incoming_(beliefs.size()),
      overcounts_(beliefs.size()) {
  passes.restart(Passes::Mode::join_graph);
}

double JoinGraph::iterate() {
  log_z = passes_.forward([&](int v) { exchange(v); });
  if (log_z == -infinity) return 0;
  log_z -= std::accumulate(overcounts_.begin(), overcounts_.end(), 0.0);
  LabelTable latest(beliefs.layout());
  passes_.backward(latest);
  double change = 0;
  for (Index i = 0; i < std::ssize(latest.flat()); ++i)
    change += std::abs(latest.flat()[i] - beliefs.flat()[i]);
  change /= 2.0 * std::max(1, beliefs.size());
  if (change > std::exchange(last_change_, change)) damping_ = 0.5;
  beliefs = std::move(latest);
  return change;
}

void JoinGraph::exchange(int variable) {
  const Partition::Bucket& bucket = passes_.partition().buckets[variable];
  const Index size = passes_.partition().label_counts[variable];
  std::vector<double>& incoming = incoming_[variable];
  incoming.resize((bucket.end - bucket.first) * size);
  std::vector<double> latest(size);
  std::vector<double> total(size);
  for (int c = bucket.first; c < bucket.end; ++c) {
    passes_.compute_shared_belief(c, false, latest);
    to_energies(latest, 1e-30);
    double* local = &incoming[(c - bucket.first) * size];
    for (Index l = 0; l < size; ++l) total[l] += local[l] = damping_ * local[l] + (1 - damping_) * latest[l];
  }
  for (int c = bucket.first; c < bucket.end; ++c) {
    for (Index l = 0; l < size; ++l) passes_.shift(c)[l] = total[l] - incoming[(c - bucket.first) * size + l];
  }
  overcounts_[variable] = -(bucket.end - bucket.first - 1) * combine(Semiring::sum, total);
}

double compute_clamped_log_z(Passes& passes, Labels labels) {
  passes.restart(Passes::Mode::clamped);
  return passes.forward([&](int v) {
    const Partition::Bucket& bucket = passes.partition().buckets[v];
    for (int c = bucket.first; c < bucket.end; ++c) {
      std::ranges::fill(passes.shift(c), infinity);
      passes.shift(c)[labels[v]] = 0;
    }
  });
}

}  // namespace factorloom::mini_bucket
