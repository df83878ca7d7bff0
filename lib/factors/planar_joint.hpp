// Fast paths for the joints of most detectors: quadratic springs between two planes of equal size.
#pragma once

#include "factorloom/factors/deformation.hpp"

namespace factorloom {

bool is_planar(const Joint& joint);

/// Equals `compute_joint_message` in the min semiring. Returns false without writing `out`, unless each type
/// of one of the parts has a single spring apart from its biases.
bool compute_planar_message(const Joint& joint, double weight, int to, const double* in, double* out);

/// Returns the best reply, searching only the positions whose lower bound is below the best energy so far.
Label find_planar_reply(const Joint& joint, const BestReply::Question& question);

}  // namespace factorloom
