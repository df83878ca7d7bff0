#pragma once

#include "factorloom/run.hpp"

namespace factorloom {

/// A model as tables over the labels that remain after evidence and hard constraints are propagated
/// (generalized arc consistency). A variable with one remaining label is fixed, and is in no term. The model
/// must outlive this object.
class ReducedModel {
 public:
  struct Axis {
    Variable variable = 0;
    Index stride = 0;
  };
  /// A view of a factor's table: the fixed variables are folded into `base`.
  struct Term {
    const double* table = nullptr;
    Index base = 0;
    std::vector<Axis> axes;
    int group = -1;  ///< with `group_offset`, its position in `Result::factor_marginals`; -1 for unaries
    Index group_offset = 0;
  };

  enum class Tabulation : std::uint8_t {
    immediate,
    /// For planning. Only `Table` factors and a bounded number of small hard constraints are read, and the
    /// terms have no valid entries until `tabulate_deferred` is called.
    deferred,
  };

  /// Unless the query requests factor marginals, a term also loses the variables that it does not depend on.
  /// Throws `Interrupted` if the run must stop during a long tabulation.
  explicit ReducedModel(const Run& run, Tabulation tabulation = Tabulation::immediate);

  /// Fills in the deferred tables, and changes no labels or axes. Throws as the constructor does.
  void tabulate_deferred(const Run& run);

  Variable variable_count() const { return static_cast<Variable>(labels_.size()); }
  /// In ascending order.
  const std::vector<Label>& labels(Variable v) const { return labels_[v]; }
  bool is_fixed(Variable v) const { return labels_[v].size() == 1; }
  bool is_infeasible() const { return infeasible_; }
  /// One term for the unaries of each variable, and one for each factor of two or more variables. Factors of
  /// weight zero are omitted unless the query requests factor marginals.
  const std::vector<Term>& terms() const { return terms_; }

  /// Calls `visit(offset)` with the table offset of each remaining entry, the last axis changing fastest.
  template <class Visit>
  void for_each_entry(std::span<const Axis> axes, Index offset, const Visit& visit) const {
    if (axes.empty()) return visit(offset);
    for (const Label label : labels_[axes[0].variable]) {
      const Index at = offset + label * axes[0].stride;
      axes.size() == 1 ? visit(at) : for_each_entry(axes.subspan(1), at, visit);
    }
  }

 private:
  struct DeferredFactor {
    Index term = 0;
    Index factor = 0;
    Index arity = 0;
  };
  // The last table that was written, which the next factor may share.
  struct TableKey {
    const Potential* potential = nullptr;
    double weight = 1;
    std::vector<Label> label_counts;
  };

  void add_factors(const Run& run, Tabulation tabulation);
  const double* get_table(const Group& group, Index factor, std::span<const Label> label_counts);
  void propagate(const Run& run);
  bool mark_supports(const double* table, std::span<const Axis> axes, std::vector<char>& supported) const;
  bool equal_slices(const double* a, const double* b, std::span<const Axis> axes, const Axis* skipped) const;
  void drop_axes(Term& term, bool only_fixed) const;

  LabelTable unaries_;
  std::vector<Buffer<double>> tabulated_;
  TableKey last_table_;
  std::vector<DeferredFactor> deferred_;
  std::vector<Label> deferred_label_counts_;  // of their scopes, concatenated
  std::vector<std::vector<Label>> labels_;
  std::vector<Term> terms_;
  std::vector<Index> forbidding_;  // the terms with an infinite entry
  bool infeasible_ = false;
};

/// Returns the number of entries in all tables. Throws `Refusal`, naming the factor, if one is too large to
/// tabulate.
double count_table_entries(const Model& model);

/// Returns the memory for a reduced model, its order and its tables, without the messages. Throws as
/// `count_table_entries` does.
double estimate_table_bytes(const Run& run);

/// Returns the estimated nanoseconds to reduce a model and build its graph.
double estimate_setup_work(const Model& model);

}  // namespace factorloom
