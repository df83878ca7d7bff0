#pragma once

#include "factorloom/run.hpp"

namespace factorloom {

/// Returns the number of labelings that agree with the evidence.
double count_labelings(const Model& model, const Evidence& evidence);

/// Solves any task by enumerating those labelings. It uses only `Model::energy`, and is the reference against
/// which all solvers and capabilities are tested.
Result enumerate(const Run& run);

}  // namespace factorloom
