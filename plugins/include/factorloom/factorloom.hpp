// The model, the general factors and the solvers by name. Link factorloom::solvers.
#pragma once

#include "factorloom/error.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/deformation.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/factors/lambda.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/registry.hpp"

namespace factorloom {

/// Adds every built-in solver to a registry of your own.
void register_solvers(Registry& registry);
/// Returns a registry that holds only the built-in solvers.
const Registry& builtin_solvers();

/// Solves a query with `auto`: exactly where that fits the limits, and otherwise approximately.
Result solve(const Model& model, const Query& query = {}, const Control& control = {});
/// With a built-in solver, given as "name" or "name:key=value,...".
Result solve(const Model& model, std::string_view solver, const Query& query = {},
             const Control& control = {});

/// For repeated solves with a built-in solver, which the result owns.
Prepared prepare(const Model& model, std::string_view solver = "auto", Query query = {},
                 Control control = {});
Prepared prepare(const Model&& model, std::string_view solver = "auto", Query query = {},
                 Control control = {}) = delete;

}  // namespace factorloom
