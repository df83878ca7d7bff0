// A reference implementation of mean field, one factor at a time.
#pragma once

#include "factorloom/model.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {

/// Replaces the marginals of some variables at once.
inline void update_naively(const Model& model, Variable first, Variable end, LabelTable& marginals) {
  LabelTable energies = gather_unaries(model, {});
  for (const Group& group : model.groups()) {
    group.scopes.for_each([&](Index factor, Scope scope) {
      const std::vector<Label> counts = model.label_counts(scope);
      std::vector<Label> labels(scope.size());
      for (std::size_t p = 0; scope.size() > 1 && p < scope.size(); ++p) {
        if (scope[p] < first || scope[p] >= end) continue;
        do {
          double probability = 1;
          for (std::size_t q = 0; q < scope.size(); ++q)
            probability *= q == p ? 1 : marginals[scope[q]][labels[q]];
          energies[scope[p]][labels[p]] += probability * group.energy(factor, labels);
        } while (next_labeling(labels, counts));
      }
    });
  }
  for (Variable v = first; v < end; ++v) {
    to_probabilities(energies[v]);
    std::ranges::copy(energies[v], marginals[v].begin());
  }
}

/// Updates all variables simultaneously, or one block at a time. With `by_blocks`, every variable must be in
/// a block.
inline LabelTable naive_mean_field(const Model& model, Index iterations, bool by_blocks) {
  LabelTable marginals = gather_unaries(model, {});
  for (Variable v = 0; v < marginals.size(); ++v) to_probabilities(marginals[v]);
  for (Index i = 0; i < iterations; ++i) {
    if (!by_blocks) update_naively(model, 0, model.variable_count(), marginals);
    for (const Block& block : model.blocks()) {
      if (by_blocks) update_naively(model, block.first, block.first + block.size(), marginals);
    }
  }
  return marginals;
}

}  // namespace factorloom
