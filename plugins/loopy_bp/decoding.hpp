#pragma once

#include "message_batches.hpp"

namespace factorloom {

/// Assigns the variables in breadth-first order, each from its messages given the earlier assignments. Unlike
/// the argmin of each belief, this is consistent under ties and optimal on a tree. Returns an empty labeling
/// if the run is interrupted.
std::vector<Label> decode_sequentially(const Run& run, const MessageBatches& state);

}  // namespace factorloom
