// Shared code of the readers and writers of Bayesian networks.
#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

/// Builds a model in which each variable has exactly one table. The caller adds the file and line to errors.
class NetworkBuilder {
 public:
  explicit NetworkBuilder(Index file_size) : file_size_(file_size) {}

  Model& model() { return model_; }
  const Model& model() const { return model_; }

  /// Takes the child and then its parents, and returns the scope of its table: the parents, then the child.
  std::vector<Variable> begin_table(std::vector<Variable> family);
  void add_table(Scope scope, std::span<const double> energies);
  Model finish();

 private:
  Model model_;
  std::vector<bool> has_table_;
  Index file_size_;
  double entries_ = 0;
};

/// The conditional distribution of one variable given its parents. The variable is the last axis.
struct Conditional {
  std::vector<Variable> parents;
  std::vector<double> energies;
};

/// Returns each variable's distribution. Throws unless the factors of `model` form a Bayesian network.
std::vector<Conditional> get_conditionals(const Model& model);

/// Returns the variable names. Unnamed variables become "v0", "v1", ..., with more leading v on a collision.
std::vector<std::string> get_network_names(const Model& model);

}  // namespace factorloom
