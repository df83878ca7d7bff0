#pragma once

#include <deque>

#include "convex_cost.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/run.hpp"
#include "factorloom/toolkit/factor_graph.hpp"
#include "weighted_table.hpp"

namespace factorloom::dual {

using Factor = FactorGraph::Factor;
using Edge = FactorGraph::Edge;
/// Costs for each position of a factor.
using Rows = std::span<const double* const>;

/// How the solver handles a factor.
enum class Role : std::uint8_t {
  small,    ///< Its messages are computed for one position at a time.
  large,    ///< Its messages are computed all at once.
  oracle,   ///< It has no messages.
  counted,  ///< Counts replace it.
};

/// A convex cost on how many of some (variable, label) pairs hold. A convex cardinality factor is one count,
/// and an all-different factor is one for each column; neither changes the linear relaxation.
struct Count {
  Index first = 0;  ///< of its members
  Index size = 0;
  ConvexCost cost;
};

struct Member {
  Variable variable = 0;
  Label label = 0;
  int count = 0;
};

/// A model split into unaries, factors and counts. The model must outlive it.
class Subproblems {
 public:
  /// Confines the cardinality factor of one group to a part of its cost.
  struct CostRestriction {
    int group;
    const ConvexCost* cost;
  };

  /// Throws `Interrupted` if the run must stop.
  explicit Subproblems(const Run& run, CostRestriction restriction = {-1, nullptr});
  /// Estimates the bytes for these and for the solver's state. Throws `Refusal` if a factor has no min
  /// messages, no oracle and no cut encoding, and is too large to enumerate.
  static double estimate_memory_bytes(const Model& model);

  Role role(Factor f) const { return roles_[f]; }
  std::span<const Label> label_counts(Factor f) const {
    return std::span(edge_labels_).subspan(graph.first_edge(f), graph.scope(f).size());
  }
  /// Returns whether the factor may exclude labelings that the individual counts allow.
  bool may_forbid(Factor f) const { return may_forbid_[f] != 0; }
  /// Returns null unless the factor is a convexity factor without length costs.
  const Convexity* single_run(Factor f) const { return single_runs_.empty() ? nullptr : single_runs_[f]; }
  std::span<const Member> get_members(const Count& count) const {
    return std::span(members).subspan(count.first, count.size);
  }
  /// Returns the indices of the members on one label of a variable, or on all its labels.
  std::span<const int> get_member_indices(Variable v, Label l) const {
    return get_member_range(graph.layout().offset(v) + l, 1);
  }
  std::span<const int> get_member_indices(Variable v) const {
    return get_member_range(graph.layout().offset(v), graph.layout().label_count(v));
  }

  double energy(Factor f, Labels labels) const {
    const WeightedTable& pair = pairs_[f];
    if (pair.energies == nullptr) return graph.energy(f, labels);
    return pair.weight * pair.energies[Index{labels[0]} * label_counts(f)[1] + labels[1]];
  }
  /// Writes the costs of a variable's labels from its unaries and its small factors, given the other labels.
  void compute_local_costs(Labels labeling, Variable v, std::span<double> costs) const;
  /// Implements `MinMessages` for the roles that have messages.
  void compute_messages(Factor f, Rows in, std::span<double* const> out) const;
  /// Computes the message to one position of a small factor.
  void compute_message(Factor f, Rows in, Index position, double* out) const;
  /// Implements `MapOracle` for every role.
  double minimise(Factor f, Rows costs, std::span<Label> best) const;

  FactorGraph graph;
  /// The unaries, including the evidence and the single-label costs of all-different factors.
  LabelTable unaries;
  double constant = 0;
  std::vector<Count> counts;
  std::vector<Member> members;
  /// The factors that are neither small nor counted.
  std::vector<Factor> high_arity_factors;

 private:
  Role choose_role(Factor f);
  bool add_cardinality(Factor f);
  void add_columns(Factor f, const AllDifferent& potential);
  void find_pair_table(Factor f, std::vector<Factor>& last_tabulated);
  std::span<const int> get_member_range(Index first, Index labels) const {
    if (members.empty()) return {};
    return by_label_.arcs().subspan(by_label_.offset(first),
                                    by_label_.offset(first + labels) - by_label_.offset(first));
  }

  CostRestriction restriction_;
  std::vector<Role> roles_;
  std::vector<Label> edge_labels_;
  std::vector<char> may_forbid_;
  std::vector<const Convexity*> single_runs_;  // by factor; empty if there are none
  std::vector<WeightedTable> pairs_;           // by factor; without energies if it is not read as one
  std::deque<std::vector<double>> tabulated_;
  CsrGraph<int> by_label_;  // the member indices, by flat label index
};

}  // namespace factorloom::dual
