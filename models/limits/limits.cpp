#include "factorloom/models/limits.hpp"

#include "factorloom/error.hpp"
#include "factorloom/solver.hpp"

namespace factorloom {

Result run_within_limits(const Control& control, const std::function<Result()>& build_and_solve) {
  const double memory_limit = control.memory_budget();
  const Deadline deadline(control.time_limit, control.cancel);
  const ThreadResources resources{std::make_shared<MemoryBudget>(memory_limit), &deadline};
  const ResourceScope scope(resources);
  try {
    return build_and_solve();
  } catch (const Interrupted& interrupted) {
    return {.stopped_by = interrupted.cause,
            .solver = "none",
            .seconds = deadline.seconds(),
            .message = interrupted.cause == Stop::time
                           ? "the time limit ended before the model was built; raise it"
                           : "the run was cancelled before the model was built"};
  } catch (const MemoryLimitExceeded& exceeded) {
    throw Refusal(
        fmt::format("building the model needs at least {}, above the memory limit of {}; raise the limit, or "
                    "use a smaller input or fewer labels",
                    format_bytes(exceeded.required_bytes), format_bytes(memory_limit)));
  }
}

void require_memory(Index bytes) {
  if (const auto& budget = ResourceScope::get_current().memory) {
    budget->charge(bytes);
    budget->release(bytes);
  }
}

}  // namespace factorloom
