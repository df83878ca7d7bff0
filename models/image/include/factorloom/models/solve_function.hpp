#pragma once

#include <functional>

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"
#include "factorloom/result.hpp"

namespace factorloom {

/// Solves one of the models that an image task builds. The caller selects the solver and applies the limits.
using SolveFunction = std::function<Result(const Model&, const Query&)>;

inline bool was_interrupted(const Result& result) {
  return result.stopped_by == Stop::time || result.stopped_by == Stop::cancelled;
}

}  // namespace factorloom
