#pragma once

#include "subproblems.hpp"

namespace factorloom::dual {

/// A distribution on a few labelings of one factor. It minimizes the expected energy plus a quadratic
/// function of its marginals by pairwise Frank-Wolfe steps, which need only the factor's MAP oracle.
/// On two variables it takes exact steps instead.
class ActiveSet {
 public:
  /// The quadratic function at the current marginals. Steps keep both sets of rows up to date.
  struct Objective {
    std::span<double* const> marginals;
    std::span<double* const> gradient;
    double penalty = 1;  ///< the second derivative
  };

  /// Starts with one labeling, whose marginals the caller sets.
  ActiveSet(Labels labels, double energy) : labels_(labels.begin(), labels.end()), atoms_{{1, energy}} {}
  ActiveSet() = default;

  /// Moves weight between the labelings it has until their gradients differ by at most `tolerance`, or for a
  /// limited number of steps. Returns whether anything moved.
  bool balance(const Objective& objective, double tolerance);
  /// Adds a labeling with zero weight if it is better by more than `tolerance`, and returns whether it did.
  /// It replaces the lightest labeling if `max_size` have weight. Call `balance` first.
  bool add_labeling(Labels labels, double energy, const Objective& objective, double tolerance,
                    Index max_size);
  double expected_energy() const;

 private:
  struct Atom {
    double weight = 0;
    double energy = 0;
    double score = 0;  // the derivative of the objective by the weight
    int leaf = 0;      // on two variables, once peeled: the position whose label is nearer the leaves
  };

  class Forest;

  /// Returns the difference between the maximum score and the minimum.
  double rescore(const Objective& objective);
  void balance_pair(const Objective& objective);
  void move(Index from, Index to, double amount, const Objective& objective);
  /// Keeps the order of the others.
  void drop_unused(Index arity);

  std::vector<Label> labels_;
  std::vector<Atom> atoms_;
  bool is_peeled_ = false;  // whether the atoms are a forest, in order from the leaves inwards
};

}  // namespace factorloom::dual
