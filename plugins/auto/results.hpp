#pragma once

#include "factorloom/run.hpp"

namespace factorloom::portfolio {

/// Returns whether the result is exact or proves infeasibility, so that no further stage can add to it.
inline bool is_proven(const Result& result) {
  return result.status == Status::exact || result.status == Status::infeasible;
}

/// Merges the result of a stage into `best`: the better solution, the tighter bounds, and both solver names.
void merge_result(const Run& run, Result latest, Result& best);

/// Appends a solver name to a list with this separator, unless the list has it.
void append_solver_name(std::string_view name, std::string_view separator, std::string& list);

}  // namespace factorloom::portfolio
