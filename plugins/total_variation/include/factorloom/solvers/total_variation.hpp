#pragma once

#include "factorloom/solver.hpp"

namespace factorloom {

/// The energy (label - targets[factor])^2 of one variable. It needs no table, whatever the label count.
class SquaredError final : public Potential {
 public:
  static constexpr std::string_view id = "factorloom.squared_error";

  /// Throws unless all targets are finite.
  explicit SquaredError(std::vector<float> targets);

  std::span<const float> targets() const { return targets_; }

  std::string name() const override { return "squared error"; }
  double energy(Index factor, Labels labels) const override {
    const double error = labels[0] - double{targets_[factor]};
    return error * error;
  }
  double total_energy(const Group& group, Labels labeling) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  bool may_forbid() const override { return false; }
  std::optional<std::uint64_t> refresh() const override { return 0; }

 private:
  const void* find(std::string_view requested) const override { return requested == id ? this : nullptr; }

  std::vector<float> targets_;
};

/// Exact MAP for one grid with convex unaries or `SquaredError` factors, and an untruncated linear cost
/// between neighbors. It solves one binary model of the grid's size for each bit of the labels.
class TotalVariation final : public Solver {
 public:
  using BinarySolver = std::function<Result(const Model&, const Query&)>;

  /// `solve_binary` replaces `graph_cut` for the binary models, and must then apply the limits itself.
  explicit TotalVariation(BinarySolver solve_binary = nullptr) : solve_binary_(std::move(solve_binary)) {}
  std::string name() const override { return "total_variation"; }

 private:
  Verdict plan(const Run& run) const override;

  BinarySolver solve_binary_;
};

}  // namespace factorloom
