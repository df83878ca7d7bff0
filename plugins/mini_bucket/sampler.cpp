#include "sampler.hpp"

#include <algorithm>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::mini_bucket {
namespace {

// Adds weight * the distribution that is proportional to exp(-energies / weight).
void add_tempered(std::span<double> energies, double weight, double* mixture) {
  const double minimum = std::ranges::min(energies);
  double sum = 0;
  for (double& value : energies) sum += value = value == minimum ? 1 : std::exp((minimum - value) / weight);
  for (Index l = 0; l < std::ssize(energies); ++l) mixture[l] += weight / sum * energies[l];
}

}  // namespace

Sampler::Sampler(const Passes& passes, double constant, std::uint64_t seed, Incumbent& incumbent)
    : passes_(passes),
      constant_(constant),
      seed_(seed),
      totals_(LabelLayout(passes.partition().label_counts)),
      incumbent_(incumbent) {
  for (const Label count : passes.partition().label_counts)
    max_label_count_ = std::max(max_label_count_, count);
  std::vector<Label> labels(totals_.size());
  const double energy = draw(nullptr, labels).energy;
  incumbent.update(labels, energy);
}

// If `random` is null, it takes the best label of each variable, even if all are forbidden.
Sampler::Draw Sampler::draw(Random* random, std::span<Label> labels) const {
  const Partition& partition = passes_.partition();
  std::vector<double> scratch(5 * Index{max_label_count_});
  Draw drawn;
  double probability = 1;
  for (int v = static_cast<int>(labels.size()) - 1; v >= 0; --v) {
    const Index count = partition.label_counts[v];
    double* const terms = scratch.data();
    double* const all = terms + count;
    double* const mixture = all + count;
    double* const local_terms = mixture + count;
    double* const local = local_terms + count;
    std::fill_n(terms, 3 * count, 0);
    for (int c = partition.buckets[v].first; c < partition.buckets[v].end; ++c) {
      std::fill_n(local_terms, 2 * count, 0);
      passes_.add_row(c, labels, local_terms, local);
      for (Index l = 0; l < count; ++l) {
        terms[l] += local_terms[l];
        all[l] += local[l] += local_terms[l];
      }
      if (random != nullptr) add_tempered(std::span(local, count), passes_.weights[c], mixture);
    }
    Label chosen = best_label(std::span(all, count));
    if (random != nullptr) {
      // A label that any cluster forbids is in no allowed labeling.
      double sum = 0;
      for (Index l = 0; l < count; ++l) sum += mixture[l] = all[l] < infinity ? mixture[l] : 0;
      if (sum == 0) return {.energy = infinity};
      double remaining = random->uniform() * sum;
      for (Label l = 0; l < count && remaining >= 0; remaining -= mixture[l++]) {
        if (mixture[l] > 0) chosen = l;
      }
      probability *= mixture[chosen] / sum;
      if (probability < 1e-100) drawn.log_probability += std::log(std::exchange(probability, 1));
    }
    labels[v] = chosen;
    drawn.energy += terms[chosen];
  }
  drawn.log_probability += std::log(probability);
  return drawn;
}

Index Sampler::draw_batch() {
  const double work = passes_.partition().sample_work;
  const Index size = totals_.size();
  const auto count = static_cast<Index>(std::clamp(4e6 / work, 4.0, 1024.0));
  std::vector<Label> labels(count * size);
  std::vector<Draw> draws(count);
  parallel_for(count, 1 + count / 32, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      Random random(seed_, drawn_ + i);
      draws[i] = draw(&random, std::span(labels).subspan(i * size, size));
    }
  });
  for (Index i = 0; i < count; ++i) record(draws[i], std::span(labels).subspan(i * size, size));
  drawn_ += count;
  return count;
}

void Sampler::record(const Draw& drawn, Labels labels) {
  if (drawn.energy == infinity) return;
  incumbent_.update(labels, drawn.energy);
  const double log_weight = -drawn.energy - drawn.log_probability;
  if (log_weight > scale_) {
    const double factor = std::exp(std::exchange(scale_, log_weight) - log_weight);
    total_ *= factor;
    total_squares_ *= factor * factor;
    for (double& value : totals_.flat()) value *= factor;
  }
  const double weight = std::exp(log_weight - scale_);
  total_ += weight;
  total_squares_ += weight * weight;
  for (Variable v = 0; v < totals_.size(); ++v) totals_[v][labels[v]] += weight;
}

LabelTable Sampler::marginals() const {
  LabelTable marginals = totals_;
  for (double& value : marginals.flat()) value /= total_;
  return marginals;
}

}  // namespace factorloom::mini_bucket
