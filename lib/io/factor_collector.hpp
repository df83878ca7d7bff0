#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

/// Adds an unnamed variable. Throws if the model would exceed `max_labels_in_file`.
void add_declared_variable(Model& model, Index label_count);

/// A function given as a list of labelings with their energies.
struct SparseTable {
  std::vector<Label> counts;
  double default_energy = 0;  ///< The energy of every unlisted labeling.
  std::vector<Label> labels;  ///< `counts.size()` valid labels for each energy.
  std::vector<double> energies;

  /// Appends the labeling at `position` in a table whose first variable changes fastest.
  void append_first_fastest(Index position, double energy);
};

/// Adds a file's sparse and shared functions to a model. They become dense tables, which most solvers
/// support, as long as their memory is proportional to the file size.
class FactorCollector {
 public:
  FactorCollector(Model& model, Index file_size);

  void add(Scope scope, SparseTable sparse_table);

  /// Each defines a shared function and returns its index for `add_factor`.
  Index define_function(SparseTable sparse_table);
  Index define_function(std::vector<Label> counts, std::vector<double> table);
  Index define_function(std::vector<Label> counts, std::shared_ptr<const Potential> potential);
  /// Throws unless `scope` has the label counts of the function.
  void add_factor(Index function, Scope scope);
  /// Adds the factors of the shared functions.
  void finish();

  /// Counts values that take memory but are not listed in the file. Throws above `max_implied_in_file`.
  void count_implied_values(double values);

 private:
  struct Function {
    std::vector<Label> counts;
    std::vector<double> table;  // Empty if there is a potential.
    std::shared_ptr<const Potential> potential;
    ScopeList scopes;
  };

  bool try_reserve_table(const SparseTable& sparse_table);

  Model& model_;
  double remaining_entries_;
  double implied_values_ = 0;
  std::vector<Function> functions_;
};

}  // namespace factorloom
