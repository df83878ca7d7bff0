// Fields of Parts on the features and filters of the pose library: the model `fields-of-parts`.
#pragma once

#include "factorloom/models/fields_of_parts.hpp"
#include "factorloom/models/part_mixture.hpp"
#include "factorloom/pose/detector.hpp"

namespace factorloom::pose {

struct PoseFields {
  Skeleton skeleton;
  Window window;
  double height = 150;           ///< the person height of the model, in pixels
  std::vector<float> filters;    ///< by part and type; their responses are scores
  fields::FieldsOfParts fields;  ///< its parts are `get_parts(skeleton)`

  /// Returns the scores and colors of the image resized by `features.scale`. `bank` holds the filters.
  fields::Maps compute_maps(const FilterBank& bank, const Image& image, const FeatureMap& features) const;

  Weights to_weights() const;
  /// Throws unless the entries are consistent.
  static PoseFields from_weights(const Weights& weights);
};

struct FieldSearchOptions {
  enum class Links : std::uint8_t { all, displacement, none };
  Index updates = 10;
  Links links = Links::all;

  void read(OptionReader& reader);
};

class FieldsDetector final : public Detector {
 public:
  explicit FieldsDetector(PoseFields model, const FieldSearchOptions& options = {});

  const Skeleton& skeleton() const override { return model_.skeleton; }
  Detections detect(const Image& image, const Search& search) const override;
  double threshold() const override { return -0.6; }

 private:
  fields::Beliefs compute_beliefs(const Image& image, double scale, const Solver& solver,
                                  const Control& control) const;
  std::vector<HeatMap> compute_heat_maps(const Image& image, double scale, const Control& control) const;

  PoseFields model_;
  FilterBank bank_;
  Index updates_;
  std::vector<int> part_of_joint_;
};

struct FieldTrainingOptions {
  Index passes = 18;
  Index updates = 10;
  bool bilateral = true;
  double rate = 0.005;
  double filter_rate = 0.015;

  void read(OptionReader& reader);
};

/// Trains from a `pictorial` or `fields-of-parts` model in `training.start`.
PoseFields train_fields(const Training& training, const FieldTrainingOptions& options);

}  // namespace factorloom::pose
