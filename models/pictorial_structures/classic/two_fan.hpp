#pragma once

#include "spring.hpp"

namespace factorloom::parts {

/// Adds an acyclic encoding of a 2-fan to a model whose first variables are the parts. One auxiliary variable
/// enumerates the reference pairs, and determines the anchor cell of every other part's spring.
///
/// `costs` holds the unary energies of the two references. Returns true if allowed pairs were pruned.
bool add_two_fan(Model& model, const Structure& structure, const ScoreMaps& maps, const Shape& grid,
                 const std::array<std::vector<double>, 2>& costs, Index max_pair_count);

}  // namespace factorloom::parts
