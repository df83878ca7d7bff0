#pragma once

#include <memory>
#include <optional>

#include "factorloom/analysis/common_distance.hpp"
#include "factorloom/graph/grid_view.hpp"

namespace factorloom {

/// An inequality that the weighted energy E of every pairwise factor must satisfy for all labels.
enum class PairCondition : std::uint8_t {
  metric,       ///< E(a, b) + E(c, c) <= E(a, c) + E(c, b)
  semi_metric,  ///< E(a, a) + E(b, b) <= E(a, b) + E(b, a)
  submodular,   ///< E(a, b) + E(a + 1, b + 1) <= E(a, b + 1) + E(a + 1, b)
};

/// The size of the `LayeredEncoding`s of all factors.
struct LayeredGraphSize {
  Index cross_edge_count = 0;
  double rounding_error = 0;  ///< the sum of the weighted `LayeredEncoding::error`s
  bool is_complete = true;    ///< false if the count stopped at its limit
};

/// Facts about a model that several solvers need for planning. Each is computed on first use and cached in
/// the model until the part that it depends on changes, so all `ModelAnalysis` objects of one model share the
/// work. The model must be synchronized, as it is in a `Run`. All methods are thread-safe.
///
/// A group that `is_structured` and has more than `max_examined_entries` entries is never tabulated. It
/// satisfies a `PairCondition` if a fixed sample of its energies has no counterexample.
class ModelAnalysis {
 public:
  static constexpr Index max_examined_entries = 1 << 14;

  /// The model must outlive this object.
  explicit ModelAnalysis(const Model& model) : model_(model) {}

  /// Returns the maximum number of variables in a factor, or 0 if there are no factors.
  std::size_t get_max_arity() const;
  /// Return the cached results of `detect_grid`, `find_common_distance` and `get_cost_quantum`.
  std::optional<GridView> get_grid() const;
  std::optional<CommonDistance> get_common_distance() const;
  double get_cost_quantum() const;

  /// Throws `Refusal`, naming a factor, unless all factors on two or more variables are pairwise and satisfy
  /// the condition.
  void require_condition(PairCondition condition) const;
  /// Requires `PairCondition::submodular`, and returns the size of the encodings. It stops examining factors
  /// once the count exceeds `max_edge_count`. A sampled factor counts with one edge per entry.
  LayeredGraphSize measure_layered_graph(double max_edge_count = infinity) const;

 private:
  const Model& model_;
};

}  // namespace factorloom
