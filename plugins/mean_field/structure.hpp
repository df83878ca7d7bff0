#pragma once

#include <optional>
#include <vector>

#include "factorloom/factors/gaussian.hpp"
#include "factorloom/solvers/mean_field.hpp"
#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom::mean_field {

/// One direction of a Gaussian group, stored with the region that receives its messages.
struct KernelArc {
  const GaussianPairs* factor = nullptr;
  const AllPairs* pairs = nullptr;
  Index group = 0;
  int from = 0;      ///< the side of the kernel that sends
  Index source = 0;  ///< the region on that side
};

/// The blocks that are updated patch by patch: those with kernels, and grids that have only stencils. They
/// are indexed in the order of their variables.
struct Regions {
  /// Throws `Refusal` if blocks with kernels overlap.
  explicit Regions(const Model& model);

  Index size() const { return std::ssize(blocks); }

  std::vector<Block> blocks;
  CsrGraph<KernelArc> within;   ///< by region: the kernels within it
  CsrGraph<KernelArc> between;  ///< by receiving region: the kernels from other regions
};

/// Returns whether the group has factors of two or more variables that are not filtered.
bool is_sparse(const Group& group);

/// Variables that are updated at once.
struct Stage {
  std::vector<Index> regions;              ///< the regions with variables in this stage
  std::vector<Variable> scalar_variables;  ///< its variables outside the regions
  std::vector<Variable> connected;         ///< its variables that have sparse factors
};

/// The update schedule of a model's variables. It does not depend on the unaries or the evidence.
struct Structure {
  Structure(const Model& model, MeanFieldOptions::Schedule requested);

  /// Returns whether every variable is in a region, and all factors are kernels within regions.
  bool is_purely_dense() const;

  MeanFieldOptions::Schedule schedule;
  LabelLayout layout;
  Regions regions;
  std::optional<FactorGraph> graph;  ///< of the sparse groups, if there are any
  std::vector<Stage> stages;
  std::vector<std::int32_t> variable_stages;  ///< by variable; empty if there is no graph
  std::vector<bool> is_split;                 ///< by region: whether it is in several stages
};

}  // namespace factorloom::mean_field
