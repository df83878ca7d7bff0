#pragma once

#include <vector>

#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// A cost on the number of variables of the scope that take one label. Create it with `cardinality`,
/// `count_between` or `parity`; solvers find it with `as<Cardinality>()`.
///
/// For k variables, MAP and min messages take O(k log k), and sum messages O(k log k) for each range of
/// O(sqrt k) counts with significant weight. All operations of a parity take O(k). Concave costs on binary
/// variables have a cut encoding with k edges per breakpoint, up to `max_cut_edges`.
class Cardinality final : public Offering<MinMessages, SumMessages, ExpectedEnergy, MapOracle, CutEncoding> {
 public:
  static constexpr std::string_view id = "factorloom.cardinality";
  static constexpr Index max_cut_edges = Index{1} << 24;
  enum class Kind : std::uint8_t { table, range, parity };

  Kind kind() const { return kind_; }
  /// Returns the label that is counted.
  Label label() const { return label_; }
  /// Returns the energy if `count` variables take the label, for every kind.
  double cost(Index count) const;
  /// Returns `weight` * `cost(count)` for the counts from 0 to `arity`.
  std::vector<double> weighted_costs(double weight, Index arity) const;

  /// Returns the energy by count, for `Kind::table`.
  const std::vector<double>& costs() const { return costs_; }
  /// These return the inclusive bounds of a `Kind::range`.
  Index at_least() const { return at_least_; }
  Index at_most() const { return at_most_; }
  /// Returns whether a `Kind::parity` requires an odd count.
  bool odd() const { return odd_; }
  /// Returns the energy of the counts that violate a range or a parity.
  double violation_cost() const { return violation_cost_; }

  std::string name() const override;
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool varies_by_factor() const override { return false; }
  bool may_forbid() const override { return may_forbid_; }

  void min_messages(const Tile& tile) const override { messages(Semiring::min, tile); }
  void sum_messages(const Tile& tile) const override { messages(Semiring::sum, tile); }
  void expected_energy(const Tile& tile) const override;
  double minimise(const CostedFactor& problem, std::span<Label> best) const override;
  bool encode_cut(Index factor, double weight, Index arity, CutTerms& terms) const override;

 private:
  friend Cardinality cardinality(std::vector<double> costs, Label label);
  friend Cardinality count_between(Index at_least, Index at_most, Label label, double violation_cost);
  friend Cardinality parity(bool odd, Label label, double violation_cost);

  Cardinality(Kind kind, Label label, double violation_cost);
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : Offering::find(capability_id);
  }
  void messages(Semiring semiring, const Tile& tile) const;

  Kind kind_;
  Label label_;
  double violation_cost_;
  bool may_forbid_;
  bool odd_ = false;
  Index at_least_ = 0;
  Index at_most_ = 0;
  std::vector<double> costs_;
};

/// costs[c] is the energy if c variables take `label`. A scope of k variables needs k + 1 costs.
Cardinality cardinality(std::vector<double> costs, Label label = 1);
/// Requires [at_least, at_most] variables to take `label`. Scopes may differ in size.
Cardinality count_between(Index at_least, Index at_most, Label label = 1, double violation_cost = infinity);
/// Requires an even or an odd number of variables to take `label`. Scopes may differ in size.
Cardinality parity(bool odd = false, Label label = 1, double violation_cost = infinity);

}  // namespace factorloom
