// Max-margin learning (Taskar et al. 2003, Tsochantaridis et al. 2005) for energies that are linear in their
// weights: E(y) = weights . features(y). It minimizes
//
//     regularisation / 2 * |weights - prior|^2
//         + the mean over examples of the maximum over y of (loss(y) + E(truth) - E(y))
//
// by averaged stochastic subgradient descent. `fit_structured_svm` needs only the models. `StructuredSvm` is
// the underlying optimizer, for many weights or a stream of examples.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "factorloom/solver.hpp"

namespace factorloom {

/// A vector that is zero outside some runs of indices. Runs may overlap, and then add up.
class SparseVector {
 public:
  void add(Index index, double value);
  void add(Index first, std::span<const float> values, double scale);

  double dot(std::span<const float> dense) const;
  void add_to(std::span<float> dense) const;

 private:
  template <class Visit>
  void for_each_run(Index size, const Visit& visit) const;

  std::vector<std::pair<Index, Index>> runs_;  // first index and length
  std::vector<float> values_;
};

/// The result of loss-augmented inference on one example: the labeling y that minimizes E(y) - loss(y).
struct Violation {
  double loss = 0;
  SparseVector difference;  ///< features(truth) - features(y)
};

struct SvmOptions {
  double regularisation = 0.01;
  /// The step size after n examples is 1 / (1 / first_step + regularisation * n).
  double first_step = 0.1;
  /// The following vectors have one value per weight, or are empty.
  std::vector<float> prior;      ///< the initial weights and the center of the regularizer; zero by default
  std::vector<float> variances;  ///< divide the regularizer and multiply the steps; one by default
  std::vector<float> lowest;     ///< lower bounds, such as zero for the weight of a spring
};

class StructuredSvm {
 public:
  /// The complete state of the optimizer, from which `resume` continues.
  struct State {
    Index examples = 0;
    std::vector<float> weights;  ///< the current iterate, for which violations must be computed
    std::vector<float> average;  ///< the result: an average of the iterates that favors later ones
  };

  StructuredSvm(Index dimension, SvmOptions options);

  const State& state() const { return state_; }
  void resume(State state);
  /// Takes one step on a batch of examples, and returns their mean hinge loss before the step.
  double step(std::span<const Violation> batch);

 private:
  SvmOptions options_;
  State state_;
  std::vector<float> gradient_;
};

struct LabelledModel {
  /// Builds the model for any weights that respect `SvmOptions::lowest`. Its energies must be affine in the
  /// weights.
  std::function<Model(std::span<const float> weights)> build;
  std::vector<Label> truth;
};

/// Learns weights under the normalized Hamming loss, in `passes` passes over the examples in random order.
/// `solver` does the loss-augmented inference, so an approximate solver makes learning approximate. It keeps
/// one model per weight and example in memory, which is practical up to some hundreds of weights.
std::vector<float> fit_structured_svm(std::span<const LabelledModel> examples, Index dimension,
                                      const Solver& solver, const SvmOptions& options = {}, Index passes = 50,
                                      const Control& control = {});

}  // namespace factorloom
