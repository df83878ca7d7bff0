#pragma once

#include <functional>
#include <optional>

#include "factorloom/kernels/random.hpp"
#include "factorloom/pose/dataset.hpp"
#include "factorloom/pose/weights.hpp"

namespace factorloom::pose {

/// The inputs and callbacks of a training run.
struct Training {
  Skeleton skeleton;
  std::vector<Example> examples;       ///< with readable images
  std::vector<std::string> negatives;  ///< readable images without people; may be empty
  std::optional<Weights> start;        ///< a model to start from, with the same skeleton
  std::uint64_t seed = 0;

  /// The last argument of `save`, if a run with the same inputs and options was interrupted.
  std::optional<Weights> checkpoint;
  /// Stores a checkpoint. Trainers should call it about every ten seconds.
  std::function<void(const Weights&)> save = [](const Weights&) {};
  Index steps_between_saves = 64;
  /// Shows a line of progress.
  std::function<void(std::string_view)> report = [](std::string_view) {};

  /// Returns the example for an index that counts through all passes. Each pass is a permutation drawn from
  /// an odd stream of the seed.
  Index get_example_index(Index index) const;
  /// Returns a random crop of a negative image that is large enough for a person of `person_height` pixels.
  Image draw_negative(double person_height, Random& random) const;
};

}  // namespace factorloom::pose
