// Capacitated and non-bipartite matching. The algorithms are exact, and cannot be interrupted.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "factorloom/assignment/problem.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

struct Pairing {
  std::vector<std::pair<int, int>> pairs;  ///< by ascending row
  double cost = 0;
};

/// Solves a b-matching: each row and column is in at most as many pairs as its capacity, and no pair occurs
/// twice. Each unused unit of capacity incurs the problem's unmatched cost. Returns nothing if the problem is
/// infeasible.
std::optional<Pairing> match_with_capacities(const AssignmentProblem& problem,
                                             std::span<const int> row_capacities,
                                             std::span<const int> column_capacities);

/// Solves a non-bipartite matching of one set, whose members are both the rows and the columns of a square
/// problem. A pair costs the minimum of its two entries, the diagonal is ignored, and an unmatched member
/// costs as an unmatched row. Each pair is listed once, with the smaller index first. Returns nothing if the
/// problem is infeasible.
std::optional<Pairing> match_within_set(const AssignmentProblem& problem);

/// One of these problems as a factor with a variable for each row, which `Matching` solves. Label j is column
/// j, and the label after the last column leaves the row unmatched. The problem's arrays must outlive it.
class GeneralMatching final : public Potential {
 public:
  static constexpr std::string_view id = "factorloom.general_matching";

  /// With `column_capacities` this is the problem of `match_with_capacities` for rows of capacity 1, and
  /// without them that of `match_within_set`. Throws on a malformed problem.
  GeneralMatching(const AssignmentProblem& problem, std::optional<std::vector<int>> column_capacities);

  const AssignmentProblem& problem() const { return problem_; }
  /// Returns an optimal labeling, or nothing if every labeling is forbidden.
  std::optional<std::vector<Label>> find_optimum() const;

  std::string name() const override { return "general matching"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;

 private:
  const void* find(std::string_view requested) const override { return requested == id ? this : nullptr; }

  AssignmentProblem problem_;
  std::optional<std::vector<int>> column_capacities_;
};

}  // namespace factorloom
