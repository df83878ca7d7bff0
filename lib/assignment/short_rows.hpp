#pragma once

#include "side.hpp"

namespace factorloom::assignment {

/// Augments every row of a dense problem with at most `max_short_row_length` rows and columns, starting from
/// an empty matching. At this size SIMD scans are faster than a heap. Returns false if the problem is
/// infeasible.
bool augment_short_rows(Side& rows);

}  // namespace factorloom::assignment
