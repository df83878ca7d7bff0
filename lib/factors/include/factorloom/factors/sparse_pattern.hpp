#pragma once

#include <memory>
#include <vector>

#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

class PatternTrie;

/// Each listed labeling of the scope has its own energy, and all others have a default energy, which may be
/// lower or higher. Messages and MAP take time linear in the list. Solvers find it with
/// `as<SparsePattern>()`.
class SparsePattern final : public Offering<MinMessages, SumMessages, ExpectedEnergy, MapOracle> {
 public:
  static constexpr std::string_view id = "factorloom.sparse_pattern";

  /// `patterns` holds `arity` labels for each cost. A pattern may be listed again only with the same cost.
  SparsePattern(Index arity, std::vector<Label> patterns, std::vector<double> costs, double default_cost);

  Index arity() const { return arity_; }
  /// Returns the number of distinct patterns, which are stored in lexicographic order.
  Index pattern_count() const { return std::ssize(costs_); }
  Labels pattern(Index i) const { return Labels(patterns_).subspan(i * arity_, arity_); }
  const std::vector<double>& costs() const { return costs_; }
  double default_cost() const { return default_cost_; }

  std::string name() const override { return "sparse pattern"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool varies_by_factor() const override { return false; }
  bool may_forbid() const override { return may_forbid_; }

  void min_messages(const Tile& tile) const override;
  void sum_messages(const Tile& tile) const override;
  void expected_energy(const Tile& tile) const override;
  double minimise(const CostedFactor& problem, std::span<Label> best) const override;

 private:
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : Offering::find(capability_id);
  }

  Index arity_;
  std::vector<Label> patterns_;
  std::vector<double> costs_;
  double default_cost_;
  bool may_forbid_ = false;
  double min_cost_ = infinity;  // over the finite costs, including the default
  double max_cost_ = -infinity;
  std::shared_ptr<const PatternTrie> trie_;
};

struct Pattern {
  std::vector<Label> labels;
  double cost = 0;
};

/// Creates the potential, as in `sparse_pattern({{{0, 0, 0}, -1}, {{1, 1, 1}, -2}}, 0)`. `patterns` must not
/// be empty. With an infinite `default_cost`, only the listed labelings are allowed.
SparsePattern sparse_pattern(const std::vector<Pattern>& patterns, double default_cost = infinity);

}  // namespace factorloom
