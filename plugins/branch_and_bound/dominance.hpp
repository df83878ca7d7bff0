#pragma once

#include "table_slices.hpp"

namespace factorloom::search::bnb {

/// Dead-end elimination by Goldstein's criterion. It makes a label's unary infinite if another label is no
/// worse for every labeling of the neighbors. `tables` must be all tables of the variable. If `hint` is
/// removed, it becomes the dominating label.
void remove_dominated(std::span<double> unary, std::span<const TableSlices> tables, Label& hint);

}  // namespace factorloom::search::bnb
