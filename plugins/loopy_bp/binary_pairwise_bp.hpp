#pragma once

#include "binary_edges.hpp"
#include "binary_kernels.hpp"
#include "factorloom/label_table.hpp"

namespace factorloom {

/// Sum-product for binary models with pairwise factors, such as Ising models. A message or a belief is the
/// likelihood ratio of label 1 to label 0, so an update needs no exponential or logarithm.
class BinaryPairwiseBp {
 public:
  explicit BinaryPairwiseBp(BinaryEdges edges);

  /// Sets the unaries and keeps the current messages. Returns the energy that `free_energy` omits, which is
  /// infinite if a variable has no allowed label.
  double start(const LabelTable& unaries);
  /// Updates every message once, and returns the maximum change as an energy.
  double sweep(bool sequential, double damping);
  /// Returns the Bethe free energy.
  double free_energy() const;
  /// Returns the marginals in the storage of `unaries`, which must be those passed to `start`.
  LabelTable marginals(LabelTable unaries) const;

 private:
  EdgeRange rows(Index first, Index end) const;
  template <class Visit>
  void for_each_chunk_by_color(const Visit& visit) const;

  BinaryEdges edges_;
  mutable Buffer<double> messages_[2];
  Buffer<double> beliefs_;
  Buffer<double> previous_beliefs_;  // of the parallel schedule
  bool has_messages_ = false;
};

}  // namespace factorloom
