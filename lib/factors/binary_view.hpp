// Helpers for potentials that distinguish one label (on) from all others (off).
#pragma once

#include <algorithm>
#include <vector>

#include "factorloom/capabilities.hpp"
#include "factorloom/kernels/counting.hpp"
#include "factorloom/model.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// Throws `Error` unless every variable of `scopes` has `label`.
void require_label(const Model& model, const Scopes& scopes, Label label, std::string_view potential);

/// Returns the energies of `position` in one lane, with the other labels combined. A null row gives zeros.
inline OffOn read_energies(const Tile& tile, Index position, Index lane, Label label, Semiring semiring) {
  if (tile.in[position] == nullptr) return {};
  const double* row = tile.in[position] + lane;
  const Index lanes = tile.lanes();
  if (tile.label_counts[position] == 2) return {row[(1 - label) * lanes], row[label * lanes]};
  double off = infinity;
  for (Label l = 0; l < tile.label_counts[position]; ++l) {
    if (l != label) off = combine(semiring, off, row[l * lanes]);
  }
  return {off, row[label * lanes]};
}

/// Returns the probabilities of every position in one lane. A null row is off with probability 1.
std::vector<OffOn> read_probabilities(const Tile& tile, Index lane, Label label);

/// Writes the output row of `position`, unless it is null.
inline void write_row(const Tile& tile, Index position, Index lane, Label label, OffOn values) {
  if (tile.out[position] == nullptr) return;
  double* row = tile.out[position] + lane;
  for (Label l = 0; l < tile.label_counts[position]; ++l)
    row[l * tile.lanes()] = l == label ? values.on : values.off;
}

/// Computes the messages of a tile by calling `compute(weight, in, out)` on spans of `OffOn` for each lane.
template <class Compute>
void compute_binary_messages(const Tile& tile, Label label, Semiring semiring, Compute&& compute) {
  Buffer<OffOn> in(tile.arity());
  Buffer<OffOn> out(tile.arity());
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    for (Index p = 0; p < tile.arity(); ++p) in[p] = read_energies(tile, p, lane, label, semiring);
    compute(tile.weights[lane], std::span<const OffOn>(in), std::span<OffOn>(out));
    for (Index p = 0; p < tile.arity(); ++p) write_row(tile, p, lane, label, out[p]);
  }
}

/// Returns the costs of each position, and writes its best label other than `label` to `off_labels`.
Buffer<OffOn> read_costs(const CostedFactor& problem, Label label, std::span<Label> off_labels);

/// Returns the objective of `problem` for `labels`: the weighted energy plus the costs.
double compute_costed_energy(const Potential& potential, const CostedFactor& problem, Labels labels);

}  // namespace factorloom
