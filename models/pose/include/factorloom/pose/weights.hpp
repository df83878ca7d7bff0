#pragma once

#include <map>

#include "factorloom/pose/filter_bank.hpp"
#include "factorloom/pose/skeleton.hpp"

namespace factorloom::pose {

/// A trained model or a checkpoint: named strings and named float arrays. The string "model" names the kind
/// of model, "command" is the training command, and "credit" attributes the data. docs/pose.md describes the
/// file format.
struct Weights {
  std::map<std::string, std::string, std::less<>> texts;
  std::map<std::string, std::vector<float>, std::less<>> arrays;

  /// These throw if the entry is missing, or if `size` is not negative and differs from its length.
  const std::string& text(std::string_view name) const;
  const std::vector<float>& array(std::string_view name, Index size = -1) const;
  /// Returns an array of integers, and throws unless all lie in [low, high].
  std::vector<int> integers(std::string_view name, int low, int high, Index size = -1) const;
  void set_integers(const std::string& name, std::span<const int> values) {
    arrays[name].assign(values.begin(), values.end());
  }

  /// Returns the person height of the model, in pixels.
  double height() const;
  Skeleton skeleton() const;
  void set_skeleton(const Skeleton& skeleton);
  std::vector<Point> points(std::string_view name, Index count) const;
  void set_points(const std::string& name, std::span<const Point> points);
  Window window(std::string_view name) const;
  void set_window(const std::string& name, const Window& window);

  std::string bytes() const;
  /// Throws, naming `source`, if the bytes are corrupt, have a later format version, or contain a number that
  /// is not finite.
  static Weights parse(std::string_view bytes, std::string_view source);
  static Weights read(const std::string& path);
};

}  // namespace factorloom::pose
