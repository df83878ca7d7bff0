// Decodes people and heat maps from the model of one pyramid level.
#pragma once

#include "factorloom/models/part_mixture.hpp"
#include "factorloom/pose/detector.hpp"

namespace factorloom::pose {

/// Returns the best pose for each of up to `count` locally optimal labels of the first part, by descending
/// score. A score is minus the energy per part. If `search.solver` is set, returns only the MAP pose.
std::vector<Person> find_best_poses(const PartMixture& mixture, const Model& model, const FeatureMap& map,
                                    Index count, const Search& search);

/// Returns each joint's marginal, summed over its types, at temperature 0.25.
std::vector<HeatMap> compute_joint_marginals(const PartMixture& mixture, const Model& model,
                                             const FeatureMap& map, const Search& search);

/// Moves each joint of a person to the weighted mean of the nearby joints of candidates with similar scores.
void refine_by_votes(Person& person, std::span<const Person> candidates);

}  // namespace factorloom::pose
