// Matching a structure to score maps.
#pragma once

#include "factorloom/models/parts/structure.hpp"
#include "factorloom/models/solve_function.hpp"

namespace factorloom::parts {

/// The score of each part at each cell of a grid. A score is a log-likelihood ratio: higher is better, and
/// minus infinity means that the part cannot be visible there.
struct ScoreMaps {
  /// The shape is (parts, scales, rotations, height, width), without the axes that the structure lacks.
  /// Rotation r of R is the angle 360 r / R, and scale s is first_scale * scale_step^s.
  Array scores;
  double stride = 1;               ///< pixels from one cell to the next
  std::array<double, 2> origin{};  ///< (x, y) of the first cell, in pixels
  double first_scale = 1;
  double scale_step = 1.25;
};

/// Forbids each part within `radius` pixels of its position in `configuration`.
struct Exclusion {
  Configuration configuration;
  double radius = 0;
};

struct ModelOptions {
  /// The maximum number of reference pairs of a 2-fan. It keeps the pairs whose two unaries and link have the
  /// lowest energy.
  Index reference_pairs = 250'000;
  std::vector<Exclusion> exclusions;
};

/// The acyclic factor graph of a structure on score maps. Variable p is part p, whose labels are the cells of
/// its map. The remaining variables are occlusion indicators and the auxiliary variables of a 2-fan.
///
/// The energy is minus the scores of the visible parts, plus the costs of the occluded ones, plus half the
/// squared Mahalanobis distance of each link. Joint offsets and the shift by a link's gain are rounded to
/// integer cells.
class PartModel {
 public:
  PartModel(const Structure& structure, const ScoreMaps& maps, const ModelOptions& options = {});

  const Model& model() const { return model_; }
  /// Returns true if a 2-fan omits allowed reference pairs.
  bool is_pruned() const { return pruned_; }

  /// Solves with `solve_model`, or with `tree_bp` if that is empty. The result for a pruned model is never
  /// `exact`. `marginals[p]` has the layout of the map of part p.
  Result solve(const Query& query = {}, const SolveFunction& solve_model = {}) const;

  Placement placement(Label cell) const;
  Configuration configuration(Labels labels) const;
  /// Returns the probability that `part` is occluded, given the marginals of this model.
  double occlusion_probability(const LabelTable& marginals, int part) const;

 private:
  Model model_;
  ScoreMaps layout_;                  // without scores
  Shape grid_;                        // scales, rotations, height, width
  std::vector<Variable> occlusions_;  // by part; -1 if it is always visible
  bool pruned_ = false;
};

struct Detection {
  Configuration configuration;
  double energy = infinity;
};

struct DetectionOptions {
  Index count = 1;
  double highest_energy = infinity;
  /// The suppression radius in pixels. A negative value selects half the root-mean-square distance of a
  /// detection's parts from their centroid, but at least 1.5 cells.
  double radius = -1;
  ModelOptions model;
};

struct Detections {
  std::vector<Detection> found;  ///< in ascending order of energy
  Result result;                 ///< of the first solve; approximate if any later solve is
};

/// Detects objects with non-maximum suppression: each detection is the best configuration in which no part
/// lies within the radius of the same part of an earlier detection. Each detection takes one solve.
Detections detect(const Structure& structure, const ScoreMaps& maps, const DetectionOptions& options = {},
                  const SolveFunction& solve_model = {});

}  // namespace factorloom::parts
