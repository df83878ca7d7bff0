#pragma once

#include <memory>

#include "backend.hpp"

namespace factorloom::trws {

/// Returns a backend for any pairwise model. It works in double, so the bound of every pass is exact. It may
/// use `table_bytes` for tables that are packed for SIMD.
std::unique_ptr<Backend> make_graph_backend(const Model& model, double table_bytes);
/// Excludes the packed tables. `message_values` is the size of both messages of all factors.
double estimate_graph_bytes(const Model& model, double message_values);

}  // namespace factorloom::trws
