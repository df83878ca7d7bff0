// The terms of a model with at most one variable: the unaries, factors of arity one, constants, and the
// evidence, which forbids all other labels. A solver that uses these functions skips factors of arity below
// two.
#pragma once

#include "factorloom/label_table.hpp"
#include "factorloom/model.hpp"
#include "factorloom/query.hpp"

namespace factorloom {

/// Returns the sum of those terms for each label of each variable.
LabelTable gather_unaries(const Model& model, const Evidence& evidence);

/// Returns those sums for one block, with label l of site i at index i * label_count + l. If the block has no
/// other term, the result shares the user's array.
Array block_unaries(const Model& model, const Block& block, const Evidence& evidence);

/// Returns the sum of the factors without variables.
double constant_energy(const Model& model);

/// Returns the observed label of each variable, or -1 if it is unobserved.
std::vector<Label> observed_labels(const Model& model, const Evidence& evidence);

/// Returns the first label of minimum energy.
Label best_label(std::span<const double> energies);

/// Returns the semiring sum of the energies.
double combine(Semiring semiring, std::span<const double> energies);

/// Converts energies to probabilities in place, and returns -ln of the sum of exp(-energy). If all are
/// forbidden, it returns `infinity` and the probabilities are zero.
double to_probabilities(std::span<double> energies);

/// Draws a label with probability proportional to exp(-energy), given `uniform` in [0, 1). Overwrites the
/// energies.
Label draw_label(std::span<double> energies, double uniform);

}  // namespace factorloom
