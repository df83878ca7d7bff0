#pragma once

#include "factorloom/solver.hpp"

namespace factorloom {

class Registry;

/// Exact MAP for pairwise costs that are convex in the difference of ordered labels, by one minimum cut in a
/// graph with a node for each step from a label to the next (Ishikawa, 2003). More generally it accepts every
/// table that is submodular in the order of the labels: E(a, b) + E(a + 1, b + 1) <= E(a, b + 1) + E(a + 1,
/// b).
///
/// A linear cost becomes one edge per label, and a quadratic one an edge per pair of labels.
class Ishikawa final : public Solver {
 public:
  std::string name() const override { return "ishikawa"; }

 private:
  Verdict plan(const Run& run) const override;
};

void register_ishikawa(Registry& registry);

}  // namespace factorloom
