#pragma once

#include "factorloom/run.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/toolkit/factor_graph.hpp"
#include "message_kernels.hpp"

namespace factorloom {

/// The messages from factors to variables, and the beliefs that are their sums.
///
/// Factors of one color share no variable. Within a color, factors of one group and shape form batches, whose
/// messages are computed in SIMD lanes. Batches run in parallel.
class MessageBatches {
 public:
  /// Uses up to `table_budget` bytes for packed tables. Throws `Interrupted` if the time limit ends.
  MessageBatches(const Run& run, Semiring semiring, double table_budget);

  /// Sets the unaries, and keeps the finite entries of the current messages as a warm start.
  void start(LabelTable unaries);
  /// Updates every message once, unless the run is interrupted. Returns the largest change.
  double sweep(const Run& run, bool sequential, double damping);
  /// Returns the Bethe free energy, without the model's constant.
  double free_energy() const;

  const FactorGraph& graph() const { return graph_; }
  /// The beliefs are energies, up to a constant per variable.
  const LabelTable& beliefs() const { return beliefs_; }

  /// An index of the messages by edge.
  class EdgeMessages {
   public:
    explicit EdgeMessages(const MessageBatches& state);
    /// The message from the factor to the variable.
    double outgoing(FactorGraph::Edge e, Label label) const {
      return rows_[e].first[label * rows_[e].stride];
    }
    /// The message from the variable to the factor.
    double incoming(FactorGraph::Edge e, Label label) const {
      const double belief = state_.beliefs_[state_.graph_.variable_of(e)][label];
      return belief < infinity ? belief - outgoing(e, label) : infinity;
    }

   private:
    struct Row {
      const double* first = nullptr;
      Index stride = 0;
    };
    const MessageBatches& state_;
    std::vector<Row> rows_;
  };

 private:
  struct Batch {
    std::vector<FactorGraph::Factor> factors;
    std::vector<Label> label_counts;
    Index max_lanes = 1;
    Index values = 0;  // the number of message entries
    Index first_message = 0;
    Index first_offset = 0;
    std::vector<Index> indices;  // this and the next member are empty if there are packed tables
    std::vector<double> weights;
    std::unique_ptr<PackedTables> tables;
  };
  struct Rows {
    double* in;
    double* out;
  };

  void form_batches();
  void prepare(Batch& batch, bool with_tables);
  RowLayout layout(const Batch& batch) const {
    return {batch.label_counts, std::ssize(batch.factors), belief_offsets_.data() + batch.first_offset};
  }
  // Computes the new messages to the first `positions` positions, in thread-local scratch memory.
  Rows compute(const Batch& batch, Index positions) const;
  template <class Visit>
  void for_each_batch_by_color(const Visit& visit);

  Semiring semiring_;
  FactorGraph graph_;
  std::vector<Batch> batches_;
  std::vector<Index> color_ends_;
  Buffer<Index> belief_offsets_;
  Buffer<double> messages_;
  LabelTable unaries_;
  LabelTable beliefs_;
  LabelTable next_beliefs_;  // of the parallel schedule
  double cap_ = infinity;
  bool has_messages_ = false;
};

}  // namespace factorloom
