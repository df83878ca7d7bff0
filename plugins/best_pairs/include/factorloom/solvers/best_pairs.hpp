// The k best labelings of a model of two variables, for label counts whose product is too large to enumerate.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "factorloom/model.hpp"

namespace factorloom {

/// A capability of a pairwise potential: it lists the labels of its second variable by ascending energy.
struct SortedLabels {
  static constexpr std::string_view id = "factorloom.sorted_labels";

  struct Entry {
    double energy = 0;
    Label label = 0;
  };
  /// Appends to `entries` every second label whose energy with `first` is at most `max_energy`, in ascending
  /// order of that energy.
  using Enumerator = std::function<void(Label first, double max_energy, std::vector<Entry>& entries)>;

  /// Returns an empty function if the factor has no efficient enumeration.
  virtual Enumerator make_label_enumerator(Index factor) const = 0;

 protected:
  ~SortedLabels() = default;
};

struct LabelPair {
  double energy = 0;
  std::array<Label, 2> labels{};
};

/// Returns the `count` allowed labelings of lowest energy, or all if there are fewer, sorted by their labels.
/// If the model's only factor is on (0, 1), is unweighted and offers `SortedLabels`, the search is pruned by
/// lower bounds. Otherwise it evaluates every labeling. Throws unless the model has two variables.
std::vector<LabelPair> find_best_pairs(const Model& model, Index count);

}  // namespace factorloom
