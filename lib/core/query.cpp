#include "factorloom/query.hpp"

#include <algorithm>

#include "factorloom/runtime/system_limits.hpp"

namespace factorloom {

std::string_view to_string(Task task) {
  constexpr std::string_view names[] = {"map",     "marginals", "logz",        "min-marginals",
                                        "samples", "m-best",    "marginal-map"};
  return names[static_cast<int>(task)];
}

Semiring get_semiring(Task task) {
  return task == Task::map || task == Task::min_marginals || task == Task::m_best ? Semiring::min
                                                                                  : Semiring::sum;
}

double Control::memory_budget() const {
  return memory_limit > 0 ? memory_limit : std::max(1.0, get_available_memory_bytes() / 2);
}

}  // namespace factorloom
