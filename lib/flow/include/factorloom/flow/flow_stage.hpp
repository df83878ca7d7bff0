#pragma once

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// One stage of a maximum flow computation: sweeps of over-relaxation, then a search with a work limit.
/// Stages are needed because the benefit of more sweeps is not known in advance. The first stage of a network
/// has no sweeps, and the last has no limit.
struct FlowStage {
  Index sweeps = 0;
  int damping = 0;  ///< higher values damp less, for longer runs of sweeps
  double visits_per_node = infinity;
};

}  // namespace factorloom
