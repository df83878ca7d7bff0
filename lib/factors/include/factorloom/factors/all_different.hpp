#pragma once

#include <vector>

#include "factorloom/assignment/solved_problem.hpp"
#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// Each variable of the scope is a row that selects a column, and no two rows may select the same column.
///
/// Label l selects column l or, with `Candidates`, the l-th column listed for that row. A variable may have
/// one additional label, which leaves it unmatched. The assignment costs are usually the model's unaries.
///
/// The MAP oracle and the min messages are exact at any size. Sum messages are exact up to about 20 rows or
/// 20 columns (see `can_sum_exactly`), and beyond that are those of belief propagation.
class AllDifferent final : public Offering<MapOracle, MinMessages, SumMessages> {
 public:
  static constexpr std::string_view id = "factorloom.all_different";

  /// The allowed columns of a sparse problem. Row p has the entries [starts[p], starts[p + 1]).
  struct Candidates {
    std::vector<Index> starts;
    std::vector<int> columns;   ///< distinct within each row
    std::vector<double> costs;  ///< one per entry of `columns`, or empty
  };
  /// The costs of unmatched rows and columns. Each list is empty for zero, or has one cost for all, or one
  /// per row or column. A column with the cost `infinity` must be matched.
  struct Unmatched {
    std::vector<double> rows;
    std::vector<double> columns;
  };

  explicit AllDifferent(int column_count, Unmatched unmatched = {});
  AllDifferent(int column_count, Candidates candidates, Unmatched unmatched);

  int column_count() const { return column_count_; }
  bool is_sparse() const { return !candidates_.starts.empty(); }
  const Candidates& candidates() const { return candidates_; }
  const Unmatched& unmatched() const { return unmatched_; }

  /// Returns the label that leaves `row` unmatched, which its variable may lack.
  Label unmatched_label(Index row) const {
    return is_sparse() ? static_cast<Label>(candidates_.starts[row + 1] - candidates_.starts[row])
                       : column_count_;
  }
  /// These convert between labels and columns. Column -1 means unmatched.
  int column_of(Index row, Label label) const;
  Label label_of(Index row, int column) const;
  /// These return the factor's cost for a label of a row, and for an unmatched column.
  double own_cost(Index row, Label label) const;
  double unmatched_cost(int column) const;

  /// One factor with costs on its labels, as an assignment problem. The entries of a row are its labels.
  class Problem {
   public:
    /// A null row of `costed` has zero costs, and `step` is the stride within a row. `potential` and all
    /// arrays of `costed` must outlive this object.
    Problem(const AllDifferent& potential, const CostedFactor& costed, Index step = 1);
    Problem(const Problem&) = delete;
    Problem& operator=(const Problem&) = delete;

    const AssignmentProblem& get() const { return problem_; }
    /// The result must not outlive this object.
    SolvedProblem solve(SolvedProblem::Precision precision, const Interrupt& interrupt = {}) const;

   private:
    /// Returns the factor's weighted cost of `label`, and its cost in `costed_`.
    std::array<double, 2> terms(int row, Label label) const;
    bool borrow_matrix();

    const AllDifferent& potential_;
    CostedFactor costed_;
    Index step_;
    AssignmentProblem problem_;
    Buffer<double> costs_;
    std::vector<double> unmatched_rows_;
    std::vector<double> unmatched_columns_;
  };

  std::string name() const override { return "all-different"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return 0; }

  double minimise(const CostedFactor& problem, std::span<Label> best) const override;
  void min_messages(const Tile& tile) const override;
  void sum_messages(const Tile& tile) const override;
  bool sum_messages_are_exact(std::span<const Label> label_counts) const override;

 private:
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : Offering::find(capability_id);
  }
  void messages(const Tile& tile, Semiring semiring) const;

  int column_count_ = 0;
  Candidates candidates_;
  Unmatched unmatched_;
};

}  // namespace factorloom
