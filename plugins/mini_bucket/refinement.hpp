#pragma once

#include "factorloom/solvers/mini_bucket.hpp"

namespace factorloom::mini_bucket {

/// Solves increasingly large partitions, each within `bytes`, and uses the remaining work on the last. Throws
/// `Interrupted` if the run must stop before the first.
Result refine(const Run& run, const MiniBucketOptions& options, double bytes);

}  // namespace factorloom::mini_bucket
