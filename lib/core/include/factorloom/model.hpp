#pragma once

#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "factorloom/potential.hpp"
#include "factorloom/revision.hpp"
#include "factorloom/table.hpp"

namespace factorloom {

/// An energy for each label of each variable of a block: label l of site i is at i * label_count + l.
struct Unaries {
  Block block;
  Array energies;
};

/// The revision and the cache of a `Model`. Its special members give a copied or assigned model a new
/// identity, and a model that was moved from none.
struct ModelTracker {
  ModelTracker() = default;
  ModelTracker(const ModelTracker& /*other*/) noexcept {}
  ModelTracker(ModelTracker&& other) noexcept;
  ModelTracker& operator=(const ModelTracker& other) noexcept;
  ModelTracker& operator=(ModelTracker&& other) noexcept;
  void reset(std::uint64_t identity);

  std::mutex mutex;
  Revision revision{.identity = make_unique_id()};
  RevisionCache cache;
  LifetimeToken lifetime;
};

/// Discrete variables and an energy over them: the sum of the unaries and of all the factors. Lower is
/// better, p(x) is proportional to exp(-energy(x)), and `infinity` forbids. Misuse throws `Error` and leaves
/// the model as it was. A model that is not being changed may be solved from several threads.
class Model {
 public:
  /// Adds a variable with this many labels or, as in `add_variable({types, height, width})`, shaped ones.
  Variable add_variable(const Shape& labels);
  Variable add_variable(std::string name, const Shape& labels);
  Variable add_variable(std::string name, std::vector<std::string> label_names);
  Variable add_variable(std::string name, std::initializer_list<const char*> label_names);
  /// Adds a list, `add_block(n, labels)`, or a grid, `add_block({height, width}, labels)`.
  Block add_block(const Shape& shape, const Shape& labels);

  /// Sets or replaces the unaries of a block, without copying them. The array's axes are the block's, then
  /// the labels'; either set may be flattened, or the entire array.
  void set_unaries(const Block& block, Array energies);
  void set_unaries(Variable variable, Array energies);

  /// Adds one factor, with the last variable changing fastest. Such tables are pooled in one group.
  FactorId add_table(Scope scope, std::span<const double> energies);
  FactorId add_table(std::initializer_list<Variable> scope, const std::vector<double>& energies);
  FactorId add_constant(double energy);

  /// Adds a group of factors. Weights are finite and indexed by factor index: for a stencil they are one
  /// image per step, of shape (steps, grid...).
  GroupId add(Scopes scopes, std::shared_ptr<const Potential> potential, Array weights = {});
  template <std::derived_from<Potential> P>
  GroupId add(Scopes scopes, P potential, Array weights = {}) {
    return add(std::move(scopes), std::make_shared<const P>(std::move(potential)), std::move(weights));
  }

  /// Replaces the energies of a table from `add_table`, or of factor `{group, index}` in a group that has a
  /// table for each factor. Copies of the model keep their values.
  void set_table(FactorId factor, std::span<const double> energies);
  void set_table(FactorId factor, std::initializer_list<double> energies) {
    set_table(factor, std::span(energies.begin(), energies.size()));
  }
  /// Replaces the weights of a group from `add`. An empty array sets them all to 1.
  void set_weights(GroupId group, Array weights);
  /// Replaces the potential of a group from `add`, and keeps its scopes and weights.
  void set_potential(GroupId group, std::shared_ptr<const Potential> potential);
  template <std::derived_from<Potential> P>
  void set_potential(GroupId group, P potential) {
    set_potential(group, std::make_shared<const P>(std::move(potential)));
  }
  /// Removes all factors of a group. The later groups move down in `groups()`, and keep their identifiers.
  void remove_group(GroupId group);
  /// Removes one table from `add_table`, in time linear in the size of their pool.
  void remove_table(FactorId factor);

  Variable variable_count() const { return variable_count_; }
  /// Takes time logarithmic in the number of blocks; loops should use `label_counts` or a `LabelLayout`.
  Label label_count(Variable variable) const;
  std::vector<Label> label_counts() const;
  std::vector<Label> label_counts(Scope scope) const;
  /// The label count that all variables share, or zero if they differ or there are none.
  Label common_label_count() const { return runs_.size() == 1 ? runs_[0].label_count : 0; }
  /// The sum of all the label counts.
  Index total_label_count() const { return total_label_count_; }
  Shape label_space(Variable variable) const;

  /// The blocks from `add_block`, and one for each single variable with shaped labels.
  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<Unaries>& unaries() const { return unaries_; }
  const std::vector<Group>& groups() const { return groups_; }
  /// Over all groups; unaries are not counted.
  Index factor_count() const;
  /// The sum of the pooled tables that have no variables.
  double constant() const { return pool_.constant; }
  /// The summary of `unaries()[index]` when the model was last synchronized.
  const ValueSummary& unary_summary(Index index) const { return unary_summaries_[index]; }

  /// Reads the mutable arrays and refreshes the potentials, throws `Error` if a value is invalid, and returns
  /// the resulting revision. Every solve starts with this call. Without `validate_all` it reads only weights.
  Revision synchronize(bool validate_all = true) const;
  /// The revision after the last edit or synchronization.
  Revision get_revision() const;
  /// Changes whenever a variable or a factor does, but not with the unaries.
  std::uint64_t revision() const;
  /// Returns `build()`, a small `T` derived from this part of the model, and keeps it until that part
  /// changes.
  template <class T, class Build>
  std::shared_ptr<const T> get_cached(Dependency dependency, Build&& build) const {
    return tracker_.cache.get<T>(get_revision(), dependency, build);
  }
  /// Returns a pointer that expires when this object is destroyed.
  std::weak_ptr<const void> observe_lifetime() const { return tracker_.lifetime.observe(); }

  /// The energy of a labeling of all variables, summed in double.
  double energy(Labels labeling) const;
  /// Throws unless there is one label in range for each variable.
  void require_labeling(Labels labeling) const;

  bool has_names() const { return !names_.empty(); }
  /// The given name, or else the index.
  std::string name(Variable variable) const;
  std::string label_name(Variable variable, Label label) const;
  /// Empty if the labels have no names.
  std::span<const std::string> label_names(Variable variable) const;
  /// By name; else by name in another letter case, if only one fits; else by index. Throws if none fits.
  Variable find_variable(std::string_view name) const;
  Label find_label(Variable variable, std::string_view name) const;
  /// Names a factor in a message, as in "table factor 3 on (rain, wet)".
  std::string describe(const Group& group, Index factor, Scope scope) const;

 private:
  struct LabelRun {  // consecutive variables with one label count
    Variable first = 0;
    Label label_count = 0;
  };
  struct Names {
    std::string variable;
    std::vector<std::string> labels;
  };

  struct TablePool {  // the group of `add_table`
    GroupId id{};
    Index position = 0;          // in `groups_`
    std::vector<Index> removed;  // the sorted values of FactorId::index
    double constant = 0;
  };

  Block append_variables(const Shape& shape, const Shape& labels);
  void require_variable(Variable variable) const;
  void require_block(const Block& block) const;
  void require_scope(Scope scope) const;
  void require_scopes(const Scopes& scopes) const;
  static void require_weight_shape(const Scopes& scopes, const Array& weights);
  ValueSummary validate_unaries(const Block& block, const Array& energies) const;
  static void summarize_weights(const Group& group);
  Index find_group(GroupId id) const;
  Index find_table(FactorId id) const;
  void replace_values(Group& group, std::shared_ptr<const Potential> potential, Array weights);
  static Table& get_writable_table(Group& group);
  double sum_pooled_constants() const;

  Variable variable_count_ = 0;
  Index total_label_count_ = 0;
  mutable ModelTracker tracker_;
  std::vector<LabelRun> runs_;
  std::vector<Block> blocks_;
  std::vector<Unaries> unaries_;
  mutable std::vector<ValueSummary> unary_summaries_;
  std::map<std::pair<Variable, Index>, Index> unaries_by_range_;
  std::vector<Group> groups_;
  TablePool pool_;
  std::vector<Names> names_;  // by variable, up to the last named one
  std::unordered_map<std::string, Variable> variables_by_name_;
};

/// Throws if the array holds NaN or minus infinity. `what` starts the message.
void require_energies(const Array& energies, std::string_view what);

}  // namespace factorloom
