#pragma once

#include "factorloom/elimination/message_store.hpp"
#include "factorloom/elimination/ordered_terms.hpp"
#include "factorloom/elimination/steps.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom {

/// Thrown when likelihoods leave the range of a double. The same work in `Algebra::log_sum` cannot fail.
struct OutOfRange {};

/// The tables and messages of one query on a clique tree. Methods may throw `Interrupted` and `OutOfRange`.
class Elimination {
 public:
  Elimination(const Run& run, const ReducedModel& model, const CliqueTree& tree,
              std::span<const EliminationStep> steps, Algebra algebra);

  /// Sends messages toward the roots, and returns the minimum energy or -log Z. Variables from
  /// `first_minimized` on are eliminated by minimization, which requires an algebra of energies.
  double collect(int first_minimized);

  /// After `collect`, computes the energy of each label of `variable` up to a constant, with the earlier
  /// variables eliminated and the later ones fixed to `labels`. Variables have the tree's indices.
  void conditional(int variable, std::span<const Label> labels, std::vector<double>& energies) const;

  /// After `collect`, runs the backward pass and frees the messages. It writes the marginals of the tree's
  /// variables, or their min-marginals minus the minimum energy, and `factor_marginals` unless that is empty.
  void distribute(LabelTable& marginals, std::vector<std::vector<double>>& factor_marginals);

 private:
  MessageStore::Table allocate_message(int clique);
  void send(int clique, Algebra algebra);
  void reply(int clique, LabelTable& marginals, std::vector<std::vector<double>>& factor_marginals);
  void collect_inputs(int clique);
  double run_contraction(Algebra algebra, int clique);
  double rescale(int clique, double best);
  void normalize(std::span<double> belief) const;

  const Run& run_;
  const ReducedModel& model_;
  const CliqueTree& tree_;
  std::span<const EliminationStep> steps_;  // the remaining steps
  Algebra algebra_;
  WorkCounter counter_;
  OrderedTerms terms_;
  LargeVector<double> joint_;  // factor marginals, laid out as the terms
  long double constant_ = 0;   // the energy subtracted from tables and messages
  MessageStore store_;
  // Each is first the message from a clique to its parent, and later the reply.
  std::vector<MessageStore::Table> messages_;
  std::vector<double> scales_;  // of the messages toward the roots
  std::vector<double> belief_;
  std::vector<MessageStore::Table> replies_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

}  // namespace factorloom
