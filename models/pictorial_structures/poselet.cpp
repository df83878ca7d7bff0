#include "factorloom/models/poselet.hpp"

#include <algorithm>

#include "candidates.hpp"
#include "poselet_terms.hpp"

namespace factorloom::pose {

PoseletDetector::PoseletDetector(PartMixture mixture, Poselets poselets, Conditioning conditioning)
    : pictorial_(std::move(mixture)), poselets_(std::move(poselets)), conditioning_(conditioning) {}

Detections PoseletDetector::detect(const Image& image, const Search& search) const {
  Search first_pass = search;
  first_pass.heat_maps = false;
  Detections found = pictorial_.detect(image, first_pass);
  for (std::size_t i = 0; i < found.people.size() && (i == 0 || found.people[i].score >= threshold()); ++i) {
    Pose& pose = found.people[i].pose;
    pose = refine(image, pose, search, i == 0 && search.heat_maps ? &found.heat_maps : nullptr);
  }
  return found;
}

Pose PoseletDetector::refine(const Image& image, const Pose& pose, const Search& search,
                             std::vector<HeatMap>* heat_maps) const {
  const PartMixture& mixture = pictorial_.mixture();
  // The remaining steps use a crop around the person, resized to the model's height.
  const double scale = std::min(fit_torso_frame(pose, skeleton(), poselets_).scale,
                                2 * mixture.height / std::max(1.0, Box::around(pose).longer_side()));
  const Crop crop(image, pose, 0.3 * mixture.height / scale, scale);
  const PoseletTerms terms(mixture, poselets_, crop.image,
                           fit_torso_frame(crop.to_crop(pose, skeleton()), skeleton(), poselets_));

  std::vector<Person> candidates;
  for (const double zoom : {1.0, 0.89, 1.12}) {
    const FeatureMap map =
        extract_features(crop.image, mixture.window.octaves(), zoom * scale / crop.to_crop.scale);
    Buffer<float> unaries = pictorial_.unaries(map);
    std::vector<Joint> joints = pictorial_.joints();
    if (conditioning_.unaries) terms.add_unaries(map, unaries);
    if (conditioning_.pairwise) terms.adapt(joints, map.scale);
    const Model model = make_part_model(mixture, std::move(joints), map.shape(), unaries);
    for (Person& candidate : find_best_poses(mixture, model, map, 4, search)) {
      candidate.pose = crop.to_crop.inverse()(candidate.pose, skeleton());
      if (get_overlap(candidate.pose, pose) > 0.5) candidates.push_back(std::move(candidate));
    }
    if (heat_maps == nullptr || zoom != 1) continue;
    *heat_maps = compute_joint_marginals(mixture, model, map, search);
    for (HeatMap& heat : *heat_maps) {
      heat.cell /= crop.to_crop.scale;
      heat.corner = crop.corner;
    }
  }
  if (candidates.empty()) return pose;
  Person best = std::ranges::max(candidates, {}, &Person::score);
  refine_by_votes(best, candidates);
  return best.pose;
}

}  // namespace factorloom::pose
