// The pose model `pictorial`: a `PartMixture`, searched over a pyramid.
#pragma once

#include "factorloom/models/part_mixture.hpp"
#include "factorloom/pose/detector.hpp"

namespace factorloom::pose {

class PictorialDetector final : public Detector {
 public:
  explicit PictorialDetector(PartMixture mixture);

  const Skeleton& skeleton() const override { return mixture_.skeleton; }
  double threshold() const override { return mixture_.threshold; }
  Detections detect(const Image& image, const Search& search) const override;

  const PartMixture& mixture() const { return mixture_; }
  const std::vector<Joint>& joints() const { return joints_; }
  /// Returns the unaries for `make_part_model`.
  Buffer<float> unaries(const FeatureMap& map) const { return bank_.apply(map); }

 private:
  PartMixture mixture_;
  FilterBank bank_;
  std::vector<Joint> joints_;
};

struct PictorialOptions {
  Index types = 12;
  Index passes = 12;  ///< over the labeled people, with new augmentations each time
  Index context = 5;  ///< the side of a second grid of cells, twice as coarse, in each filter; 0 for none
  double height = 150;
  double regularisation = 0.015;
  double first_step = 0.04;
  double reach = 3;
  double rivals = 0.25;

  void read(OptionReader& reader);
};

PartMixture train_pictorial(const Training& training, const PictorialOptions& options = {});

}  // namespace factorloom::pose
