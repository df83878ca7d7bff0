// Detects structure in the tables of pairwise factors, so that specialized solvers also apply to models that
// were read from files.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "factorloom/factors/distance.hpp"
#include "factorloom/model.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// The energies of a factor on two variables, with the second label changing fastest.
struct PairTable {
  std::span<const double> energies;
  Label rows = 0;
  Label columns = 0;

  double operator()(Label a, Label b) const { return energies[Index{a} * columns + b]; }
};

/// Returns whether the potentials of a group are structured: their tables may be far larger than their
/// parameters, as for deformations and for kernels on all pairs. Planning samples such factors.
bool is_structured(const Group& group);

/// Loads the tables of pairwise factors one at a time. A shared table is tabulated once.
class PairTables {
 public:
  /// The maximum size of a tabulated potential that is not a `Table`.
  static constexpr Index max_entries = Index{1} << 22;

  explicit PairTables(const Model& model) : model_(model) {}

  /// Throws `Refusal`, naming the factor, if `load` would reject it. Otherwise returns its number of entries.
  static Index count_entries(const Model& model, const Group& group, Index factor, Scope scope);

  /// Loads the table of a factor, and returns false if it equals the previous one, which then stays valid.
  /// Throws `Refusal`, naming the factor, if its arity is not 2 or it exceeds `max_entries`. It calls
  /// `check_planning_deadline`.
  bool load(const Group& group, Index factor, Scope scope);
  /// The unweighted energies. A `Table` is not copied; any other table is valid until the next `load`.
  const PairTable& table() const { return table_; }

 private:
  const Model& model_;
  const Group* group_ = nullptr;
  PairTable table_;
  Index entries_since_poll_ = 0;
  LargeVector<double> current_;
  LargeVector<double> next_;
};

/// Calls `visit(factor, scope)` for the factors of two or more variables whose weight is not zero.
template <class Visit>
void for_each_joining_factor(const Group& group, Visit&& visit) {
  group.scopes.for_each([&](Index factor, Scope scope) {
    if (scope.size() > 1 && group.weight(factor) != 0) visit(factor, scope);
  });
}

struct OffsetDistance {
  double offset = 0;
  DistanceCost cost;
};

/// Returns the form offset + cost(a, b) of a square table, if it has one to within the rounding of its
/// largest entry plus `precision` times its range. Potts is preferred, then linear, then quadratic. The
/// weight may be negative.
std::optional<OffsetDistance> recognize_distance(const PairTable& table, double precision = 0);

/// Returns whether a + b <= c + d, allowing for values that were rounded to six digits.
bool is_sum_at_most(double a, double b, double c, double d);

/// Returns whether E(a, b) + E(c, c) <= E(a, c) + E(c, b) for all labels, as `is_sum_at_most` decides. That
/// holds for a metric plus unary terms. It takes cubic time unless the table is a distance.
bool is_metric(const PairTable& table);
/// Returns whether a distance on `label_count` labels is a metric.
bool is_metric(const DistanceCost& cost, Label label_count);

/// Returns whether E(a, a) + E(b, b) <= E(a, b) + E(b, a) for all labels, as `is_sum_at_most` decides.
bool is_semi_metric(const PairTable& table);

/// Returns whether the truncation has no effect on the shape of a distance on `label_count` labels.
inline bool is_untruncated(const DistanceCost& cost, Label label_count) {
  return label_count <= 2 || cost(0, 1) == 0 || cost.truncation >= distance(cost.norm, label_count - 1);
}

}  // namespace factorloom
