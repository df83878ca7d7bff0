#pragma once

#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/label_table.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom {

/// The adjacency of a `FactorGraph`. It refers to no potential, and depends on the weights only through which
/// of them are zero.
struct FactorTopology {
  struct Source {
    Index index = 0;  ///< of the factor within its group
    int group = 0;
  };
  /// One of the parallel factors that a merged factor sums.
  struct Summand {
    Source source;
    Index first_position = 0;  ///< in `summand_positions`
  };

  /// The arguments are those of `FactorGraph`. Calls `check_planning_deadline`.
  explicit FactorTopology(const Model& model, double max_merged_entries = most_enumerated,
                          bool (*filter)(const Group&) = nullptr);

  LargeVector<Source> sources;             ///< by factor
  CsrGraph<Variable> scopes;               ///< by factor; the index of an arc is its edge
  LargeVector<std::int32_t> edge_factors;  ///< by edge
  CsrGraph<std::int32_t> incident_edges;   ///< by variable
  CsrGraph<Summand> summands;              ///< by merged factor
  LargeVector<int> summand_positions;      ///< of each summand's variables in the merged scope
};

/// Returns whether a factor of two or more variables has weight zero. If none has, the topology depends on
/// the structure of the model alone, and `Run::get_layout` may keep it.
bool has_zero_weight(const Model& model);

/// The factors of two or more variables, as a bipartite graph in flat arrays. The rest of the energy comes
/// from unaries.hpp. Factors of weight zero are omitted, and parallel factors, which have the same variables,
/// are merged. The model must outlive the graph.
class FactorGraph {
 public:
  /// An edge connects a factor to one position of its scope. The edges of a factor are consecutive.
  using Edge = std::int32_t;
  using Factor = std::int32_t;

  /// Selects the groups to include. Null includes all.
  using GroupFilter = bool (*)(const Group&);

  /// Parallel factors are merged only if their table has at most `max_merged_entries`.
  explicit FactorGraph(const Model& model, double max_merged_entries = most_enumerated,
                       GroupFilter filter = nullptr);
  /// Binds a topology of this model to its current potentials and weights.
  FactorGraph(const Model& model, std::shared_ptr<const FactorTopology> topology);
  /// Returns the size of the graph in bytes. Throws `Refusal` if an `Edge` cannot index all edges.
  static double memory(const Model& model, GroupFilter filter = nullptr);

  const LabelLayout& layout() const { return layout_; }
  Variable variable_count() const { return layout_.variable_count(); }
  Factor factor_count() const { return static_cast<Factor>(topology_->sources.size()); }
  Edge edge_count() const { return topology_->scopes.arc_count(); }

  Edge first_edge(Factor f) const { return topology_->scopes.offset(f); }
  Scope scope(Factor f) const { return topology_->scopes[f]; }
  std::span<const Edge> edges_of(Variable v) const { return topology_->incident_edges[v]; }
  Variable variable_of(Edge e) const { return topology_->scopes.arcs()[e]; }
  Factor factor_of(Edge e) const { return topology_->edge_factors[e]; }

  /// The index of the factor's group in the model. Merged factors form one more group after those.
  int group(Factor f) const { return topology_->sources[f].group; }
  /// The index of the factor within its group.
  Index number(Factor f) const { return topology_->sources[f].index; }
  double weight(Factor f) const {
    return group(f) < std::ssize(*groups_) ? (*groups_)[group(f)].weight(number(f)) : 1;
  }
  const Operations& operations(Factor f) const { return operations_[group(f)]; }
  /// Returns the weighted energy for the labels of the factor's scope.
  double energy(Factor f, Labels labels) const {
    return weight(f) * operations(f).potential().energy(number(f), labels);
  }

 private:
  std::shared_ptr<const FactorTopology> topology_;
  const std::vector<Group>* groups_;
  LabelLayout layout_;
  std::vector<Operations> operations_;
  std::shared_ptr<const Potential> merged_;
};

}  // namespace factorloom
