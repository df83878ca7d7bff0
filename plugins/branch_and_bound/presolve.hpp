#pragma once

#include "presolve_model.hpp"

namespace factorloom::search::bnb {

/// Larger tables tighten the relaxation, and make each sweep slower.
inline constexpr int default_table_limit = 32;

struct PresolveOptions {
  int table_limit = 0;  ///< The maximum size of a table from elimination, unless it replaces larger ones.
  bool merge_factors = false;  ///< Also merges subsumed scopes among the tables that do not change.
  Labels hint;                 ///< A labeling to map to the presolved network, or empty.
};

/// Returns a smaller network with the same minimum energy. It removes forbidden, unsupported and dominated
/// labels, fixed variables, subsumed tables, and variables that another determines or that are cheap to
/// eliminate. `costs` and `constant` replace those of the network.
PresolveResult presolve(const CostFunctionNetwork& network, std::vector<double> costs, double constant,
                        const PresolveOptions& options, WorkCounter& counter);

}  // namespace factorloom::search::bnb
