// The pose model `poselet`: pictorial structures conditioned on mid-level detectors (Pishchulin et al. 2013).
#pragma once

#include "factorloom/models/pictorial.hpp"

namespace factorloom::pose {

/// A poselet is a typical arrangement of a group of parts, such as one arm or both legs, with a linear
/// detector. Poselets are defined in the torso frame, where a person is upright, centered and of the
/// mixture's height.
struct Poselets {
  struct Poselet {
    std::vector<Point> positions;  ///< of the group's parts, in pixels of the frame
    std::vector<double> spreads;   ///< their standard deviations
  };
  struct Group {
    std::vector<int> parts;
    std::vector<Poselet> poselets;
  };

  std::vector<Point> torso;  ///< the mean positions of the skeleton's innermost joints
  double length = 0;         ///< the mean total link length
  std::vector<Group> groups;
  Window window;
  std::vector<float> weights;  ///< a filter and a bias per poselet, as energies

  Index weights_per_poselet() const { return window.size() + 1; }
  void add_to(Weights& file) const;
  static Poselets from_weights(const Weights& file, const PartMixture& mixture);
};

/// Selects the terms that depend on the poselets.
struct Conditioning {
  bool unaries = true;   ///< extra energies on each part's position and type
  bool pairwise = true;  ///< the springs' rest positions, and the energies of type pairs
};

/// Detects people with the mixture, evaluates the poselets around each torso, and solves the tree again with
/// terms conditioned on their activations.
class PoseletDetector final : public Detector {
 public:
  PoseletDetector(PartMixture mixture, Poselets poselets, Conditioning conditioning = {});

  const Skeleton& skeleton() const override { return pictorial_.skeleton(); }
  double threshold() const override { return pictorial_.threshold(); }
  Detections detect(const Image& image, const Search& search) const override;

 private:
  Pose refine(const Image& image, const Pose& pose, const Search& search,
              std::vector<HeatMap>* heat_maps) const;

  PictorialDetector pictorial_;
  Poselets poselets_;
  Conditioning conditioning_;
};

struct PoseletOptions {
  PictorialOptions mixture;  ///< unused if training starts from a mixture
  Index poselets = 60;       ///< per limb; larger groups get 1.5 times as many
  Index passes = 30;

  void read(OptionReader& reader);
};

/// Returns the weights of both the mixture and the poselets.
Weights train_poselets(const Training& training, const PoseletOptions& options = {});

}  // namespace factorloom::pose
