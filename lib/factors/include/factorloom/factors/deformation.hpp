#pragma once

#include <vector>

#include "factorloom/capabilities.hpp"
#include "factorloom/factors/best_reply.hpp"
#include "factorloom/kernels/distance_transform.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// Two parts with labels (type, axes...), connected at a joint. Its displacement along axis d is
///
///     x[d] = (second[d] + its offset[d]) - (first[d] + its offset[d]) - rest[d]
///
/// and the energy is bias + the sum of weights[d] * min(distance(x[d]), truncations[d]), with the spring of
/// the two parts' types.
struct Joint {
  struct Part {
    Shape axes;  ///< such as {rotations, height, width}
    Index types = 1;
    /// The integer offsets in cells from the part to the joint, indexed by [type][pose axes...][axis], for
    /// each axis that is not a pose axis. Empty if all are zero.
    std::vector<int> offsets;

    /// Returns the label space to pass to `Model::add_variable`.
    Shape labels() const { return types == 1 ? axes : Shape(types) * axes; }
  };
  struct Spring {
    std::vector<double> weights;  ///< per axis, or one for all; not negative
    std::vector<double> rest;     ///< per axis; empty if zero
    double bias = 0;              ///< `infinity` forbids this pair of types
  };

  Part first;
  Part second;
  /// One spring for all pairs of types, or one at [first type * second.types + second type].
  std::vector<Spring> springs;
  /// The number of leading axes, such as rotation and scale, on which the offsets depend.
  int pose_axes = 0;
  std::vector<bool> periodic;       ///< per axis; empty if none wraps around
  std::vector<double> truncations;  ///< per axis; empty if there are none
  Norm norm = Norm::quadratic;
};

/// The energy of a `Joint`. Min messages are distance transforms and sum messages separable convolutions, so
/// both cost about the number of labels times the number of types.
class Deformation final : public Offering<MinMessages, SumMessages, MapOracle, BestReply> {
 public:
  explicit Deformation(Joint joint);
  /// Creates the energy `weight` * distance between two points of one grid, as for optical flow.
  Deformation(const Shape& axes, double weight, Norm norm = Norm::quadratic);

  /// Returns the joint with its defaults expanded: one spring per pair of types, and one value per axis.
  const Joint& joint() const { return joint_; }

  std::string name() const override { return "deformation"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool varies_by_factor() const override { return false; }

  void min_messages(const Tile& tile) const override { messages(Semiring::min, tile); }
  void sum_messages(const Tile& tile) const override { messages(Semiring::sum, tile); }
  double minimise(const CostedFactor& problem, std::span<Label> best) const override;
  Label best_reply(const Question& question) const override;

 private:
  void messages(Semiring semiring, const Tile& tile) const;
  Joint joint_;
};

}  // namespace factorloom
