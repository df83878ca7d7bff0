#include "results.hpp"

#include <algorithm>

#include "factorloom/text.hpp"

namespace factorloom::portfolio {

void append_solver_name(std::string_view name, std::string_view separator, std::string& list) {
  if (name.empty() || std::ranges::contains(split(list, separator[0]), name)) return;
  if (!list.empty()) list += separator;
  list += name;
}

void merge_result(const Run& run, Result latest, Result& best) {
  if (latest.solver.empty()) return;  // the stage was rejected
  const bool is_map = run.query().task == Task::map;
  append_solver_name(latest.solver, "+", best.solver);
  latest.solver = best.solver;
  best.stopped_by = latest.stopped_by;
  best.iterations = latest.iterations += best.iterations;
  best.lower_bound = latest.lower_bound = std::max(best.lower_bound, latest.lower_bound);
  best.log_z_lower = latest.log_z_lower = std::max(best.log_z_lower, latest.log_z_lower);
  best.log_z_upper = latest.log_z_upper = std::min(best.log_z_upper, latest.log_z_upper);
  const bool is_better = latest.has_answer() && (!is_map || latest.energy < best.energy);
  if (is_better || is_proven(latest) || !best.has_answer()) best = std::move(latest);
  if (is_map && best.has_answer() && !best.energy_is_filtered &&
      gap_is_closed(best.energy, best.lower_bound, run.scale()))
    best.status = Status::exact;
}

}  // namespace factorloom::portfolio
