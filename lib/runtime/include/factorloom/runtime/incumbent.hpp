#pragma once

#include <functional>
#include <span>
#include <vector>

#include "factorloom/runtime/energy_scale.hpp"

namespace factorloom {

/// The best labeling and the best lower bound that a MAP solver has found so far.
class Incumbent {
 public:
  /// `get_quantum` returns a number of which all differences between energies are multiples, or 0 if it knows
  /// none. It is called at most once, when the gap first falls to a few units. It may be null.
  explicit Incumbent(const EnergyScale& scale, std::function<double()> get_quantum = nullptr)
      : scale_(scale), get_quantum_(std::move(get_quantum)) {}

  /// Empty until the first update. The labeling is forbidden if `energy()` is infinite.
  const std::vector<std::int32_t>& labels() const { return labels_; }
  double energy() const { return energy_; }
  /// Infinity proves that the problem is infeasible.
  double lower_bound() const { return lower_bound_; }

  /// Keeps the labeling if it is the first or has a lower energy, and returns whether it did.
  bool update(std::span<const std::int32_t> labels, double energy);
  void raise_bound(double lower_bound);

  /// Returns whether the bound proves the labeling optimal or the problem infeasible.
  bool is_proven() const { return lower_bound_ == infinity || gap_is_closed(energy_, lower_bound_, scale_); }

  /// Moves the labeling out.
  std::vector<std::int32_t> release_labels() { return std::move(labels_); }

 private:
  void close_quantized_gap();

  EnergyScale scale_;
  std::function<double()> get_quantum_;  // null once it has been called
  double quantum_ = 0;
  std::vector<std::int32_t> labels_;
  double energy_ = infinity;
  double lower_bound_ = -infinity;
};

}  // namespace factorloom
