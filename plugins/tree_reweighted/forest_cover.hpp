#pragma once

#include "factorloom/run.hpp"

namespace factorloom {

/// Spanning forests of a model's factor graph that together cover all factors of two or more variables.
class ForestCover {
 public:
  static constexpr int max_forests = 64;

  /// Throws `Refusal` if more than `max_forests` are needed, and `Interrupted` if the run must stop.
  explicit ForestCover(const Run& run);

  int size() const { return size_; }
  /// Returns one model for each forest. The mean of their factors equals the factors of the run's model.
  /// Forest k borrows its unaries from `unaries[k]`.
  std::vector<Model> build_models(const Run& run, std::span<const LabelTable> unaries) const;

 private:
  bool add_forest(const Run& run);

  LargeVector<std::uint64_t> forest_masks_;  // for each factor, in the model's order: a bit for each forest
  int size_ = 0;
};

}  // namespace factorloom
