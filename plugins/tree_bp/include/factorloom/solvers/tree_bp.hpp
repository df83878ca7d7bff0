#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

/// Min-sum and sum-product on a factor graph that is acyclic after parallel factors are merged. It computes
/// exact MAP, min-marginals, variable and factor marginals, log Z and samples, in time linear in the message
/// sizes.
class TreeBp final : public Solver {
 public:
  std::string name() const override { return "tree_bp"; }

 private:
  Verdict plan(const Run& run) const override;
};

void register_tree_bp(Registry& registry);

}  // namespace factorloom
