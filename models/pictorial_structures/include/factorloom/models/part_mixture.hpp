// Flexible mixtures of parts (Yang and Ramanan 2011).
#pragma once

#include "factorloom/factors/deformation.hpp"
#include "factorloom/model.hpp"
#include "factorloom/pose/filter_bank.hpp"
#include "factorloom/pose/weights.hpp"

namespace factorloom::pose {

/// A joint, or a point on the link to its parent.
struct Part {
  int parent = -1;   ///< an earlier part; -1 for the first
  int joint = 0;     ///< the part lies on the link to this joint
  double along = 1;  ///< the interpolation weight: 1 at the joint, and 0 at the joint's parent
  int mirror = -1;   ///< the part that it becomes in a mirror, if the skeleton is symmetric
};

/// Returns the parts of a skeleton, each after its parent.
std::vector<Part> get_parts(const Skeleton& skeleton);

/// The type and cell of a part.
struct Placement {
  int type = 0;
  Cell cell;
};

/// Each part has a position and one of several types, which stand for its orientation and foreshortening. The
/// energy adds, for each part and its type,
///
///     filter . patch + pair[parent's type] + the sum over x and y of (stiffness * d^2 + pull * d)
///
/// where d = position - parent's position - anchor, in cells. So it is linear in `weights`.
struct PartMixture {
  /// The four weights of a spring.
  enum Term : std::uint8_t { stiffness_x, stiffness_y, pull_x, pull_y, term_count };

  Skeleton skeleton;
  std::vector<Part> parts;
  int types = 1;
  Window window;
  double height = 150;         ///< the person height of the model, in pixels
  std::vector<Point> anchors;  ///< indexed by `kind`
  std::vector<bool> allowed;   ///< whether a pair of types is allowed, indexed by `pair`
  std::vector<float> weights;  ///< the filters, then the springs, then the pairs
  double threshold = 0;        ///< a score that few false positives reach

  int part_count() const { return static_cast<int>(parts.size()); }
  Index kind(int part, int type) const { return Index{part} * types + type; }
  Index kind_count() const { return kind(part_count(), 0); }
  Index pair(int part, int type, int parent_type) const { return kind(part, type) * types + parent_type; }
  /// Returns the type in the mirror image. The types of a central part are exchanged in pairs.
  int mirror_type(int part, int type) const { return parts[part].mirror == part ? type ^ 1 : type; }

  /// These return offsets into `weights`.
  Index get_filter_offset(int part, int type) const { return kind(part, type) * window.size(); }
  Index get_spring_offset(int part, int type) const {
    return get_filter_offset(part_count(), 0) + kind(part, type) * term_count;
  }
  Index get_pair_offset(int part, int type, int parent_type) const {
    return get_spring_offset(part_count(), 0) + pair(part, type, parent_type);
  }
  Index weight_count() const { return get_pair_offset(part_count(), 0, 0); }
  std::span<const float> filters() const {
    return std::span(weights).first(get_filter_offset(part_count(), 0));
  }

  /// These convert between joint positions and part positions.
  std::vector<Point> get_part_positions(const Pose& pose) const;
  Pose get_pose(std::span<const Point> positions) const;

  /// Returns the springs from a part's parent to the part. The axes are (y, x), and their extents are not
  /// set.
  Joint joint(int part) const;
  /// Returns `joint(part)` for every part after the first.
  std::vector<Joint> joints() const;

  Weights to_weights() const;
  /// Throws unless the entries are consistent.
  static PartMixture from_weights(const Weights& weights);
};

/// Returns a model with one variable per part and the labels (type, y, x). It borrows `unaries`, which is in
/// C order over (part, type, y, x).
Model make_part_model(const PartMixture& mixture, std::vector<Joint> joints, const Shape& grid,
                      std::span<const float> unaries);

std::vector<Placement> get_placements(Labels labels, const Shape& grid);

}  // namespace factorloom::pose
