#pragma once

#include <functional>

#include "side.hpp"

namespace factorloom::assignment {

/// Moves feasible duals close to optimal ones by an auction with epsilon scaling. Afterwards the invariant of
/// `PathSearch` holds and few rows are active. The quality of the duals affects only the solver's speed.
///
/// `step` estimates how far the duals must move. `attach_columns` is called before columns bid for rows.
void run_auction(Side& rows, double step, const std::function<void()>& attach_columns);

}  // namespace factorloom::assignment
