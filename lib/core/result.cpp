#include "factorloom/result.hpp"

namespace factorloom {

std::string_view to_string(Status status) {
  constexpr std::string_view names[] = {"exact", "approximate", "infeasible", "unknown"};
  return names[static_cast<int>(status)];
}

std::string_view to_string(Stop stop) {
  constexpr std::string_view names[] = {"finished", "converged", "iterations", "time", "cancelled"};
  return names[static_cast<int>(stop)];
}

Result make_result(Incumbent incumbent, Stop stopped_by, Index iterations) {
  return {.status = incumbent.lower_bound() == infinity ? Status::infeasible : Status::approximate,
          .stopped_by = stopped_by,
          .labels = incumbent.release_labels(),
          .energy = incumbent.energy(),
          .lower_bound = incumbent.lower_bound(),
          .iterations = iterations};
}

}  // namespace factorloom
