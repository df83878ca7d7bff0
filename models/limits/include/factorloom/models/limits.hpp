// Time and memory limits for the code that builds a model.
#pragma once

#include <functional>

#include "factorloom/query.hpp"
#include "factorloom/result.hpp"

namespace factorloom {

/// Returns `build_and_solve()`, during which `check_planning_deadline`, `require_memory` and large buffers
/// obey the limits of `control`. The result is `unknown` if the deadline interrupts the call. Throws
/// `Refusal` if building exceeds the memory limit. A solver that the call starts has the limits that it is
/// given.
Result run_within_limits(const Control& control, const std::function<Result()>& build_and_solve);

/// Throws `MemoryLimitExceeded` unless this thread's budget has `bytes` left. It charges nothing, and guards
/// allocations that the budget does not see.
void require_memory(Index bytes);

}  // namespace factorloom
