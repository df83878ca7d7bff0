// The interface of a pose model, and its registration with `pose detect`, `pose train` and `pose evaluate`.
#pragma once

#include "factorloom/pose/drawing.hpp"
#include "factorloom/pose/training.hpp"
#include "factorloom/registry.hpp"

namespace factorloom::pose {

struct Search {
  double person_height = 0;  ///< in pixels; 0 searches every scale of `get_pyramid_scales`
  Index max_people = 20;
  bool heat_maps = false;
  const Solver* solver = nullptr;  ///< replaces the model's default solver
  Control control;                 ///< for each solve
  double time_limit = infinity;    ///< in seconds; no further pyramid level is started after it
};

struct Detections {
  std::vector<Person> people;  ///< by descending score, after non-maximum suppression, without a threshold
  std::vector<HeatMap> heat_maps;  ///< empty unless `Search::heat_maps` is set
  bool timed_out = false;          ///< true if the time limit ended the search
};

/// A trained model. It may be called from several threads at once.
class Detector {
 public:
  virtual ~Detector() = default;
  virtual const Skeleton& skeleton() const = 0;
  virtual Detections detect(const Image& image, const Search& search) const = 0;
  /// Returns the minimum score at which `pose detect` reports people other than the best one.
  virtual double threshold() const = 0;
};

struct ModelKind {
  std::string name;          ///< for --model, and the text "model" of its weights
  std::string_view shipped;  ///< the bytes of its embedded weights, from embed.cmake; may be empty
  /// Reads the model's --options, validates the weights, and returns the detector.
  std::function<std::unique_ptr<Detector>(const Weights&, OptionReader&)> load;
  /// Reads the model's --options, and returns the training function. The command adds the metadata and the
  /// skeleton to the weights that this function returns.
  std::function<std::function<Weights(const Training&)>(OptionReader&)> trainer;
};

/// Registers a model with the pose commands. The first call also registers those commands.
void add_model(Registry& registry, ModelKind kind);

}  // namespace factorloom::pose
