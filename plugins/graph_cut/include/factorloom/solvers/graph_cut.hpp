#pragma once

#include "factorloom/solver.hpp"

namespace factorloom {

class Registry;

/// Exact MAP by one minimum cut, for binary models whose factors are submodular on at most three variables or
/// offer a `CutEncoding`, possibly after flipping the labels of some variables. A rejection names the factor.
/// After a change of unaries or evidence, a `Prepared` solve starts from the previous flow.
class GraphCut final : public Solver {
 public:
  std::string name() const override { return "graph_cut"; }

 private:
  Verdict plan(const Run& run) const override;
};

/// Registers graph_cut and qpbo.
void register_graph_cut(Registry& registry);

}  // namespace factorloom
