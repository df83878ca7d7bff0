#pragma once

#include "factorloom/solvers/branch_and_bound.hpp"

namespace factorloom::search::bnb {

/// The deterministic time of a round, in nanoseconds, from which its tasks run in parallel.
inline constexpr double min_parallel_work = 1e6;

/// The options and limits of the search on one component.
struct SearchResources {
  const Run* run = nullptr;
  BranchAndBoundOptions options;
  double memory = 0;    ///< in bytes
  int table_limit = 0;  ///< the `PresolveOptions::table_limit` that produced the component
};

}  // namespace factorloom::search::bnb
