#pragma once

#include <functional>
#include <string>
#include <vector>

#include "factorloom/kernels/random.hpp"
#include "factorloom/model.hpp"

namespace factorloom::testing {

/// A generator of random models. Each must be small enough to enumerate: a few thousand labelings.
struct Family {
  std::string name;
  std::function<Model(Random&)> make;
};

/// Returns families for every built-in factor and for the structures that solvers specialize in.
std::vector<Family> builtin_families();

/// Generates energies from one randomly selected distribution: real or integer (with many ties), at a scale
/// from 1e-12 to 1e12, and optionally with forbidden entries or with large penalties among small costs.
class EnergySource {
 public:
  explicit EnergySource(Random& random);

  double finite();
  double positive();
  /// Returns `count` energies, which may include `infinity`.
  std::vector<double> energies(Index count);
  /// Adds a random table on `scope`.
  void add_table(Model& model, const std::vector<Variable>& scope);
  /// Sets random unaries on `block`, in float or in double.
  void set_unaries(Model& model, const Block& block);

 private:
  Random& random_;
  bool is_integer_;
  double scale_;
  double forbidden_probability_;
  double penalty_ = infinity;
};

/// Returns up to `count` distinct variables of `model`, in random order.
std::vector<Variable> random_scope(const Model& model, Index count, Random& random);

}  // namespace factorloom::testing
