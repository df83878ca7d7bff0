#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct JunctionTreeOptions {
  /// The work of the search for an elimination order, as a fraction of the work that the best order so far
  /// needs.
  double search_share = 0.2;

  void read(OptionReader& reader);
};

/// Variable elimination on a clique tree. It is exact for every task. Time and memory are exponential in the
/// width of the order that it finds after evidence and forbidden labels are removed.
class JunctionTree final : public Solver {
 public:
  explicit JunctionTree(const JunctionTreeOptions& options = {});
  std::string name() const override { return "junction_tree"; }

 private:
  Verdict plan(const Run& run) const override;
  JunctionTreeOptions options_;
};

void register_junction_tree(Registry& registry);

}  // namespace factorloom
