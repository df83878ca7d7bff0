#pragma once

#include "factorloom/factors/best_reply.hpp"

namespace factorloom {

/// The counterpart of `BestReply` for sampling.
struct DrawnReply {
  static constexpr std::string_view id = "factorloom.drawn_reply";
  /// Samples a label with probability proportional to exp(-weight * energy - costs[label]), from `uniform` in
  /// [0, 1). At least one label must be allowed.
  virtual Label drawn_reply(const BestReply::Question& question, double uniform) const = 0;

 protected:
  ~DrawnReply() = default;
};

}  // namespace factorloom
