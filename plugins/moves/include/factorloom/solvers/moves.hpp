// Approximate MAP for pairwise models by large moves, each the best of its kind, found by a minimum cut
// (Boykov, Veksler and Zabih, 2001). Both solvers begin at `Query::start` if it is given, and never end above
// it.
#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct MoveOptions {
  /// The maximum number of cycles. A cycle tries every label, or every pair of labels, once. The solver stops
  /// earlier at a local optimum.
  Index max_cycles = 100;

  void read(OptionReader& reader);
};

/// Alpha-expansion: a move lets any set of variables switch to one label. Every factor must be a metric plus
/// unary terms.
class Expansion final : public Solver {
 public:
  explicit Expansion(const MoveOptions& options = {});
  std::string name() const override { return "expansion"; }

 private:
  Verdict plan(const Run& run) const override;

  MoveOptions options_;
};

/// Alpha-beta swap: a move reassigns the variables that have one of two labels. Every factor must be a
/// semi-metric: E(a, a) + E(b, b) <= E(a, b) + E(b, a).
class Swap final : public Solver {
 public:
  explicit Swap(const MoveOptions& options = {});
  std::string name() const override { return "swap"; }

 private:
  Verdict plan(const Run& run) const override;

  MoveOptions options_;
};

/// Registers expansion and swap.
void register_moves(Registry& registry);

}  // namespace factorloom
