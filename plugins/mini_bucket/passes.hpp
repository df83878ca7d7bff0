#pragma once

#include "factorloom/elimination/message_store.hpp"
#include "partition.hpp"

namespace factorloom::mini_bucket {

/// Passes messages on a partition. Each cluster eliminates its variable at a temperature equal to its weight,
/// and each cluster of a split bucket has an additional term, its cost shift. Passes throw `Interrupted` if
/// the run must stop.
class Passes {
 public:
  /// The meaning of the weights and shifts within a split bucket.
  enum class Mode : std::uint8_t {
    bound,       ///< weights that sum to one and shifts that cancel, so that Hölder's inequality holds
    join_graph,  ///< weights of one, and belief propagation's messages on the bucket's variable as shifts
    clamped,     ///< shifts that allow one label only
  };
  /// Called on each split bucket when its inputs are ready, possibly on several threads.
  using Adjust = std::function<void(int bucket)>;

  Passes(const Run& run, OrderedTerms& terms, const Partition& partition);

  /// Sets equal weights, and clears the shifts and the replies.
  void restart(Mode mode);
  /// Sends messages to the roots, and returns the resulting value of log Z.
  double forward(const Adjust& adjust);
  /// Sends the replies, and computes the entropies and each variable's belief. The last `forward` must have
  /// returned a finite value.
  void backward(LabelTable& beliefs);

  /// Computes a cluster's unnormalized belief on the variables of its shift, from its current inputs and its
  /// last reply.
  void compute_shared_belief(int cluster, bool with_shift, std::span<double> belief);
  /// Adds the energy of each label of a cluster's variable, given the later `labels`, to `from_terms` for its
  /// terms and to `from_rest` for its messages and shift.
  void add_row(int cluster, Labels labels, double* from_terms, double* from_rest) const;

  const Partition& partition() const { return partition_; }
  std::span<double> shift(int cluster) {
    return std::span(shifts_).subspan(offsets_[cluster].shift, offsets_[cluster].shift_size);
  }

  std::vector<double> weights;    ///< by cluster
  std::vector<double> entropies;  ///< by cluster: of its variable, given its separator

 private:
  struct ClusterOffsets {
    Index message = 0;
    Index shift = 0;
    Index shift_size = 0;
  };

  std::span<const int> shift_variables(int cluster) const;
  std::span<double> sum_inputs(int cluster, bool with_shift, bool with_reply);
  void reply(int cluster, std::span<double> belief);
  void for_each_in_level(const std::vector<int>& level, const std::function<void(int)>& visit);

  const Run& run_;
  OrderedTerms& terms_;
  const Partition& partition_;
  Mode mode_ = Mode::bound;
  std::vector<ClusterOffsets> offsets_;
  std::vector<double> shifts_;
  MessageStore::Table memory_;
  double* messages_ = nullptr;
  double* replies_ = nullptr;  // beliefs on the separators as the parents write them, and then energies
  double* large_table_ = nullptr;
};

}  // namespace factorloom::mini_bucket
