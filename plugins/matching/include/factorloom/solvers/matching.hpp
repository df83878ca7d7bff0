#pragma once

#include "factorloom/assignment/messages.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/registry.hpp"
#include "factorloom/solvers/general_matching.hpp"

namespace factorloom {

struct MatchingOptions {
  bool exact_sums = true;  ///< for small factors; false always uses belief propagation
  BetheOptions propagation;

  void read(OptionReader& reader);
};

/// Solves unaries plus one all-different factor on all variables. MAP, the M best and min-marginals are
/// exact. Marginals and log Z are exact up to about 20 rows or columns, and use belief propagation beyond
/// that. It also solves MAP for a model that consists of one `GeneralMatching` factor.
class Matching final : public Solver {
 public:
  explicit Matching(MatchingOptions options = {});
  std::string name() const override { return "matching"; }

  /// Returns the optimum with its dual certificate. The rows are the factor's variables, and constants are
  /// excluded.
  static Assignment certificate(const Model& model, const Evidence& evidence = {});
  /// Returns the same for an assignment problem, within the time limit of `control`.
  static Assignment certificate(const AssignmentProblem& problem, const Control& control);

 private:
  Verdict plan(const Run& run) const override;

  MatchingOptions options_;
};

/// A matching problem as a model with one variable per row. The problem's arrays must outlive it, and
/// must not change.
class MatchingModel {
 public:
  explicit MatchingModel(const AssignmentProblem& problem);
  explicit MatchingModel(GeneralMatching factor);

  const Model& model() const { return model_; }
  /// Returns the column that a label of a row selects, or -1.
  int get_column(int row, Label label) const;
  /// Returns the column of each row in a labeling, or -1.
  std::vector<int> get_columns(Labels labels) const;

 private:
  void add_factor(std::shared_ptr<const Potential> potential);

  Model model_;
};

}  // namespace factorloom
