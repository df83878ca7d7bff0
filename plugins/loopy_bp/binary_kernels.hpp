// The SIMD kernels of `BinaryPairwiseBp`.
#pragma once

#include "factorloom/shape.hpp"

namespace factorloom {

/// A range of edges that share no variable.
struct EdgeRange {
  Index size = 0;
  const Variable* ends[2]{};
  const double* affinities = nullptr;  ///< exp(-cost of differing labels)
  double* messages[2]{};               ///< to each end
};

/// Computes the messages from `beliefs`, and multiplies their changes into `updated`, which may alias it.
/// Returns the maximum ratio between an old and a new message, before damping.
double update_binary_messages(const EdgeRange& rows, const double* beliefs, double damping, double* updated);

/// Returns the sum over the edges of ln Z of the edge with its incoming messages.
double sum_edge_log_z(const EdgeRange& rows, const double* beliefs);

/// Replaces each energy e with exp(-e).
void to_likelihoods(double* energies, Index count);

}  // namespace factorloom
