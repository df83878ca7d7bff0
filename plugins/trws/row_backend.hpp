#pragma once

#include <memory>

#include "backend.hpp"
#include "factorloom/analysis/common_distance.hpp"

namespace factorloom::trws {

/// Returns a backend for any graph with a distance cost. With `narrow`, its passes work in float unless they
/// compute an exact bound.
std::unique_ptr<Backend> make_row_backend(const Model& model, const CommonDistance& common, bool narrow);
double estimate_row_bytes(const Run& run, const CommonDistance& common, bool narrow);

}  // namespace factorloom::trws
