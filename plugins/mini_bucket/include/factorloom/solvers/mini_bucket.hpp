#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct MiniBucketOptions {
  enum class Estimate : std::uint8_t {
    blend,       ///< the join-graph estimate, shrunk toward the samples if they differ significantly
    join_graph,  ///< belief propagation between the mini-buckets
    sampling,    ///< importance sampling from the upper bound
  };
  Estimate estimate = Estimate::blend;
  /// The maximum table size of a mini-bucket. With 0 it increases while time and memory allow.
  Index entries = 0;
  /// The work limit in estimated seconds on one core. It applies only if there is no time limit.
  double seconds = 10;

  void read(OptionReader& reader);
};

/// Approximates marginals and log Z by splitting the buckets of variable elimination. Weighted mini-buckets
/// (Liu and Ihler 2011) bound log Z from above, and an exact sum with the split variables clamped bounds it
/// from below. The bounds are deterministic, and they and the estimates improve with time. The result is
/// exact if no bucket is split.
class MiniBucket final : public Solver {
 public:
  explicit MiniBucket(const MiniBucketOptions& options = {});
  std::string name() const override { return "mini_bucket"; }

 private:
  Verdict plan(const Run& run) const override;
  MiniBucketOptions options_;
};

void register_mini_bucket(Registry& registry);

}  // namespace factorloom
