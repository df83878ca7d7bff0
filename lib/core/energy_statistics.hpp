#pragma once

#include "factorloom/model.hpp"
#include "factorloom/runtime/energy_scale.hpp"

namespace factorloom {

/// What a sample of a model's terms and the summaries of its arrays tell about its energies.
struct EnergyStatistics {
  EnergyScale scale;
  double term_count = 0;
  double min_magnitude = infinity;  ///< of the nonzero finite energies and differences that are known
  double max_magnitude = 0;         ///< of the finite energies that are known, times their weights
  /// False if a group was left out because evaluating one of its factors may build a filter.
  bool covers_all_groups = true;

  bool may_overflow() const { return max_magnitude * term_count == infinity; }
};

/// Returns the statistics at the model's current revision, from its cache if possible. The time is linear in
/// the number of groups. The model must be synchronized.
std::shared_ptr<const EnergyStatistics> get_energy_statistics(const Model& model);

}  // namespace factorloom
