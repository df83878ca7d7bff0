#pragma once

#include <vector>

#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// The variables that take one label form a single run, in the order of the scope. Scopes may differ in
/// size. Solvers find it with `as<Convexity>()`.
///
/// Messages and MAP take O(k) for k variables; with length costs, O(k) times the longest allowed run.
class Convexity final : public Offering<MinMessages, SumMessages, ExpectedEnergy, MapOracle> {
 public:
  static constexpr std::string_view id = "factorloom.convexity";

  struct Options {
    Label label = 1;
    bool allow_empty = true;  ///< whether the run may be empty
    /// If given, length_costs[n] is the energy of a run of n >= 0 variables. Longer runs are forbidden.
    std::vector<double> length_costs;
  };

  explicit Convexity(Options options);

  Label label() const { return options_.label; }
  bool allows_empty() const { return options_.allow_empty; }
  const std::vector<double>& length_costs() const { return options_.length_costs; }
  /// Returns the energy of a single run of `length` variables, which may be zero.
  double run_cost(Index length) const;

  std::string name() const override { return "convexity"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool varies_by_factor() const override { return false; }

  void min_messages(const Tile& tile) const override;
  void sum_messages(const Tile& tile) const override;
  void expected_energy(const Tile& tile) const override;
  double minimise(const CostedFactor& problem, std::span<Label> best) const override;

 private:
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : Offering::find(capability_id);
  }

  Options options_;
};

/// Creates the potential, as in `convexity()` or `convexity({.label = 2, .allow_empty = false})`.
inline Convexity convexity(Convexity::Options options = {}) { return Convexity(std::move(options)); }

}  // namespace factorloom
