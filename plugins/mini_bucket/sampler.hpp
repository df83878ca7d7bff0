#pragma once

#include "factorloom/kernels/random.hpp"
#include "passes.hpp"

namespace factorloom::mini_bucket {

/// Importance sampling from passes that hold an upper bound. Each variable is drawn from the mixture of its
/// clusters' conditionals, so that no weight exceeds the bound (Liu, Fisher and Ihler 2015).
class Sampler {
 public:
  /// `constant` is the energy that the terms omit. `incumbent` receives every sample and the greedy labeling
  /// of the messages, with energies that omit it too. It must outlive the sampler.
  Sampler(const Passes& passes, double constant, std::uint64_t seed, Incumbent& incumbent);

  /// Draws a batch of samples that takes a few milliseconds, and returns its size.
  Index draw_batch();

  /// The effective sample size of all batches so far.
  double effective_size() const { return total_ > 0 ? total_ * total_ / total_squares_ : 0; }
  /// These two require a positive effective sample size.
  double log_z() const { return scale_ + std::log(total_ / static_cast<double>(drawn_)) - constant_; }
  LabelTable marginals() const;

 private:
  struct Draw {
    double energy = 0;
    double log_probability = 0;
  };

  Draw draw(Random* random, std::span<Label> labels) const;
  void record(const Draw& drawn, Labels labels);

  const Passes& passes_;
  double constant_;
  std::uint64_t seed_;
  Label max_label_count_ = 1;
  Index drawn_ = 0;
  double scale_ = -infinity;  // weights are relative to exp(scale)
  double total_ = 0;
  double total_squares_ = 0;
  LabelTable totals_;
  Incumbent& incumbent_;
};

}  // namespace factorloom::mini_bucket
