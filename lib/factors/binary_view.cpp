#include "binary_view.hpp"

#include "factorloom/error.hpp"

namespace factorloom {

void require_label(const Model& model, const Scopes& scopes, Label label, std::string_view potential) {
  if (label < model.common_label_count()) return;
  scopes.for_each_representative([&](Index, Scope scope) {
    for (const Variable variable : scope) {
      if (label < model.label_count(variable)) continue;
      fail("a {} factor refers to label {}, but variable {} has only {} labels", potential, label,
           model.name(variable), model.label_count(variable));
    }
  });
}

std::vector<OffOn> read_probabilities(const Tile& tile, Index lane, Label label) {
  std::vector<OffOn> probabilities(tile.arity());
  for (Index p = 0; p < tile.arity(); ++p) {
    if (tile.in[p] == nullptr) {
      probabilities[p].off = 1;
      continue;
    }
    for (Label l = 0; l < tile.label_counts[p]; ++l) {
      (l == label ? probabilities[p].on : probabilities[p].off) += tile.in[p][l * tile.lanes() + lane];
    }
  }
  return probabilities;
}

Buffer<OffOn> read_costs(const CostedFactor& problem, Label label, std::span<Label> off_labels) {
  Buffer<OffOn> costs(std::ssize(problem.costs));
  for (Index p = 0; p < std::ssize(costs); ++p) {
    const double* row = problem.costs[p];
    costs[p] = {infinity, row[label]};
    off_labels[p] = 0;
    for (Label l = 0; l < problem.label_counts[p]; ++l) {
      if (l == label || row[l] >= costs[p].off) continue;
      costs[p].off = row[l];
      off_labels[p] = l;
    }
  }
  return costs;
}

double compute_costed_energy(const Potential& potential, const CostedFactor& problem, Labels labels) {
  double energy = weighted(problem.weight, potential.energy(problem.factor, labels));
  for (Index p = 0; p < std::ssize(labels); ++p) energy += problem.costs[p][labels[p]];
  return energy;
}

}  // namespace factorloom
