// Detected people: non-maximum suppression, and accuracy measures against the ground truth.
#pragma once

#include "factorloom/pose/skeleton.hpp"
#include "factorloom/runtime/basics.hpp"

namespace factorloom::pose {

struct Person {
  double score = 0;  ///< higher is better, and comparable between images
  Pose pose;
  std::vector<double> joint_scores;  ///< for average precision; empty if each joint has the person's score
};

/// Returns the intersection of the bounding boxes of two poses, as a fraction of the smaller box. Each box is
/// first padded by a tenth of its longer side.
double get_overlap(const Pose& a, const Pose& b);

/// Returns up to `max_count` candidates by descending score, without those whose `get_overlap` with a better
/// one exceeds 0.5.
std::vector<Person> suppress_non_maxima(std::vector<Person> candidates, Index max_count);

struct Counts {
  Index correct = 0;
  Index total = 0;

  void add(bool is_correct) { correct += is_correct ? 1 : 0, ++total; }
  double percent() const { return 100.0 * static_cast<double>(correct) / static_cast<double>(total); }
};

Counts sum_counts(std::span<const Counts> all_counts);

/// Returns the two endpoints of each of `Skeleton::sticks`.
Pose get_stick_ends(const Pose& pose, const Skeleton& skeleton);

/// Accumulates the percentage of correct parts (PCP), the percentage of correct keypoints (PCK) and the
/// average precision of keypoints (APK) over a test set. An empty prediction counts as wrong for every joint.
class Scorer {
 public:
  explicit Scorer(Skeleton skeleton);

  /// Updates all three measures. `found` is sorted by descending score. PCP and PCK use only as many
  /// detections as there are people, and greedily match each to the unmatched person that it overlaps most.
  void add_image(std::span<const Pose> ground_truths, std::span<const Person> found);
  /// Updates only PCP, from endpoints in the layout of `get_stick_ends`.
  void add_sticks(const Pose& ground_truth, const Pose& ends);

  /// Returns strict PCP by stick: both endpoints must lie within half the ground-truth length.
  const std::vector<Counts>& pcp() const { return pcp_; }
  /// Returns PCK by joint. The threshold is 0.2 of the distance from l_shoulder to r_hip or, for other
  /// skeletons, 0.1 of the longer side of the ground truth's bounding box.
  const std::vector<Counts>& pck() const { return pck_; }
  /// Returns APK by joint, in percent: the area under the interpolated precision-recall curve. A true
  /// positive lies within 0.1 of the longer side of the ground truth's bounding box. Duplicates are false
  /// positives.
  std::vector<double> apk() const;

 private:
  struct Prediction {
    double score = 0;
    bool hit = false;
  };
  void add_pose(const Pose& ground_truth, const Pose& pose);

  Skeleton skeleton_;
  std::vector<Counts> pcp_;
  std::vector<Counts> pck_;
  std::vector<std::vector<Prediction>> predictions_;
};

}  // namespace factorloom::pose
