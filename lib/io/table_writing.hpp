// Shared code of the writers for formats that have no structured factors.
#pragma once

#include <functional>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

/// Appends exp(-energy), with 12 digits if those parse to the same energy. Throws if the probability is
/// outside the range of a double.
void append_probability(std::string& text, double energy);

/// The weighted energies of one factor, with its last variable changing fastest.
struct FactorTable {
  Scope scope;
  std::span<const Label> counts;
  std::span<const double> energies;
};

/// Visits each variable's unaries and each factor, except the groups for which `is_excluded` is true.
/// Throws before the first visit if the tables would have more than `max_entries_in_file` entries.
void for_each_table(const Model& model, const std::function<void(const FactorTable&)>& visit,
                    const std::function<bool(const Group&)>& is_excluded = {});

/// Returns the table whose axis p is axis `order[p]` of `energies`.
std::vector<double> transpose_table(std::span<const double> energies, std::span<const Label> counts,
                                    std::span<const int> order);

}  // namespace factorloom
