#pragma once

#include "factorloom/capabilities.hpp"
#include "factorloom/kernels/distance_transform.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// Describes the pairwise energy weight * min(d, truncation), where d is the absolute or squared difference
/// of the two labels. Potts is the linear one truncated at 1.
struct DistanceCost {
  static constexpr std::string_view id = "factorloom.distance";
  Norm norm = Norm::linear;
  double weight = 1;             ///< finite, of either sign
  double truncation = infinity;  ///< not negative

  double operator()(Label a, Label b) const { return weight * std::min(distance(norm, a - b), truncation); }
  /// Returns whether all pairs of unequal labels have the cost (*this)(0, 1).
  bool is_potts() const { return truncation <= 1; }
  bool operator==(const DistanceCost&) const = default;
};

/// A cost on the difference of two labels. Messages take time linear in the number of labels, except under
/// a negative weight, where only Potts does. For labels with several axes use `Deformation`.
class Distance final : public Offering<DistanceCost, MinMessages, SumMessages> {
 public:
  explicit Distance(const DistanceCost& cost);

  std::string name() const override;
  double energy(Index /*factor*/, Labels labels) const override { return (*this)(labels[0], labels[1]); }
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool may_forbid() const override { return false; }
  bool varies_by_factor() const override { return false; }
  double total_energy(const Group& group, Labels labeling) const override;

  void min_messages(const Tile& tile) const override { messages(Semiring::min, tile); }
  void sum_messages(const Tile& tile) const override { messages(Semiring::sum, tile); }

 private:
  void messages(Semiring semiring, const Tile& tile) const;
};

/// Returns the potential that costs `weight` if the labels differ.
Distance potts(double weight = 1);
/// Returns the potential weight * min(|a - b|, truncation).
Distance linear(double weight = 1, double truncation = infinity);
/// Returns the potential weight * min((a - b)^2, truncation).
Distance quadratic(double weight = 1, double truncation = infinity);

}  // namespace factorloom
