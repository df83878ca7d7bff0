// SIMD kernels between the messages of a tile and the beliefs of its variables.
#pragma once

#include <span>

#include "factorloom/shape.hpp"

namespace factorloom {

/// The rows of a tile's positions, one after another, each laid out as in `Tile`.
struct RowLayout {
  std::span<const Label> label_counts;
  Index lanes = 0;
  const Index* belief_offsets = nullptr;  ///< of the variable at [position * lanes + lane]
};

/// Computes in = belief - message. A label that the belief forbids stays forbidden. That avoids inf - inf,
/// and changes no fixed point because no allowed labeling has the label.
void read_incoming(const RowLayout& rows, const double* beliefs, const double* messages, double* in);

struct RowChange {
  double residual = 0;  ///< the maximum change before damping
  double largest = 0;   ///< the largest finite new message
};

/// Shifts each new message so that its minimum is zero, caps its finite entries at `cap`, and stores its
/// damped value in `messages`.
RowChange update_messages(const RowLayout& rows, const double* new_messages, double damping, double cap,
                          double* messages);

/// Computes beliefs = in + messages or, if `in` is null, beliefs += messages.
void write_beliefs(const RowLayout& rows, const double* in, const double* messages, double* beliefs);

/// Returns the sum over the lanes of -ln sum exp(-(a + b)), for two rows of `labels` entries.
double total_free_energy(const double* a, const double* b, Index labels, Index lanes);

}  // namespace factorloom
