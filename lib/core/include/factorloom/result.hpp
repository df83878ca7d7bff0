#pragma once

#include <optional>
#include <string>
#include <vector>

#include "factorloom/label_table.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "factorloom/runtime/energy_scale.hpp"
#include "factorloom/runtime/incumbent.hpp"

namespace factorloom {

enum class Status : std::uint8_t {
  exact,        ///< a proven optimum, or exact marginals, log Z or samples
  approximate,  ///< a solution without that proof
  infeasible,   ///< every labeling that agrees with the evidence is forbidden
  unknown,      ///< no solution was found, and infeasibility was not proven
};

std::string_view to_string(Status status);
std::string_view to_string(Stop stop);

struct Labeling {
  std::vector<Label> labels;
  double energy = infinity;
};

/// The solution of one query, its optimality status and its bounds. Members that the task does not compute
/// are empty.
struct Result {
  Status status = Status::unknown;
  Stop stopped_by = Stop::finished;
  std::string solver;

  /// One per variable. For marginal_map, variables that were summed out have -1.
  std::vector<Label> labels;
  /// Recomputed from the labels. For marginal_map, -ln of the sum of exp(-energy) over the other variables.
  double energy = infinity;
  /// True if all-pairs terms of the energy were filtered, not summed pair by pair.
  bool energy_is_filtered = false;
  /// No labeling has a lower energy.
  double lower_bound = -infinity;

  LabelTable marginals;
  /// By group: the tables of its factors one after another, in the order of `Scopes::for_each`.
  std::vector<std::vector<double>> factor_marginals;
  LabelTable min_marginals;
  /// The samples, or the M best with the best first.
  std::vector<Labeling> labelings;

  std::optional<double> log_z;
  double log_z_lower = -infinity;
  double log_z_upper = infinity;

  Index iterations = 0;
  double seconds = 0;
  /// If the status is `unknown`: why there is no solution, and what to try.
  std::string message;

  double gap() const { return energy - lower_bound; }
  bool has_answer() const { return status == Status::exact || status == Status::approximate; }
};

/// Returns the MAP result of a solver that ends with this incumbent. The framework decides whether it is
/// exact.
Result make_result(Incumbent incumbent, Stop stopped_by, Index iterations);

}  // namespace factorloom
