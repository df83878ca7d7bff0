// The three algorithms that run on a `Passes` object. Each restarts it first.
#pragma once

#include "passes.hpp"

namespace factorloom::mini_bucket {

/// Tightens the upper bound on log Z by matching the clusters' beliefs and entropies (Liu and Ihler 2011).
class UpperBound {
 public:
  explicit UpperBound(Passes& passes);

  /// Returns an upper bound, which may be looser than an earlier one. The passes are then ready for sampling.
  double iterate();

 private:
  void match_beliefs(const Partition::Bucket& bucket);
  void match_entropies(const Partition::Bucket& bucket);

  Passes& passes_;
  LabelTable beliefs_;
  double last_ = infinity;
  double step_ = 1;
};

/// Belief propagation on the join graph of the clusters (Mateescu, Kask, Gogate and Dechter 2010).
class JoinGraph {
 public:
  explicit JoinGraph(Passes& passes);

  /// Returns the mean change of the beliefs. If `log_z` is then minus infinity, every labeling is forbidden.
  double iterate();

  double log_z = 0;
  LabelTable beliefs;

 private:
  void exchange(int variable);

  Passes& passes_;
  std::vector<std::vector<double>>
      incoming_;                    // by bucket: the energies that each cluster sends to its variable
  std::vector<double> overcounts_;  // by bucket: the part of log Z that its clusters overcount
  double damping_ = 0;
  double last_change_ = infinity;
};

/// Returns ln of the exact sum over the labelings that agree with `labels` on the variables of the split
/// buckets.
double compute_clamped_log_z(Passes& passes, Labels labels);

}  // namespace factorloom::mini_bucket
