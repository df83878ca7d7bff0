#pragma once

#include <string_view>

#include "factorloom/shape.hpp"

namespace factorloom {

/// A capability of pairwise factors with many labels: the conditional argmin, for fast backtracking.
struct BestReply {
  static constexpr std::string_view id = "factorloom.best_reply";

  struct Question {
    Index factor = 0;
    double weight = 1;              ///< as in `Tile`
    int position = 0;               ///< the position whose label is requested
    Label other = 0;                ///< the label of the other position
    const double* costs = nullptr;  ///< for each label of `position`; finite or `infinity`
    double floor = -infinity;       ///< a lower bound on `costs`
  };
  /// Returns a label that minimizes weight * energy + costs[label].
  virtual Label best_reply(const Question& question) const = 0;

 protected:
  ~BestReply() = default;
};

}  // namespace factorloom
