#pragma once

#include <optional>

#include "factorloom/run.hpp"
#include "tolerance.hpp"

namespace factorloom::testing {

/// Solves queries on one model by enumeration. The energy of each labeling is computed only once.
class Oracle {
 public:
  /// `model` must outlive this object, and must not change.
  explicit Oracle(const Model& model) : model_(model) {}

  const Model& model() const { return model_; }
  Result solve(const Query& query);
  /// Returns the tolerance for the rounding error of this model's sums.
  Tolerance get_tolerance();

 private:
  const Model& model_;
  std::optional<Model> tabulated_;
  std::optional<Tolerance> tolerance_;
};

/// Checks any number of results of one query against an `Oracle`.
class ResultChecker {
 public:
  ResultChecker(Oracle& oracle, Query query)
      : oracle_(oracle), model_(oracle.model()), query_(std::move(query)) {}

  const Model& model() const { return model_; }
  const Query& query() const { return query_; }
  /// Throws an `Error` that describes the first mismatch.
  void check(const Result& result);

 private:
  void compute_expected();
  void check_bounds(const Result& result) const;
  void check_labeling(const Result& result) const;
  void check_min_marginals(const Result& result) const;
  void check_marginals(const Result& result) const;
  void check_samples(const Result& result) const;
  void check_m_best(const Result& result) const;
  void check_marginal_map(const Result& result) const;

  Oracle& oracle_;
  const Model& model_;
  Query query_;
  Tolerance tolerance_;
  Result expected_;
};

}  // namespace factorloom::testing
