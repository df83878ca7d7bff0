#pragma once

#include "factorloom/run.hpp"

namespace factorloom {

/// Throws `Refusal` if a large model's grid shape or a sampled subgraph shows that its treewidth is too high.
void reject_high_treewidth(const Run& run);

}  // namespace factorloom
