#pragma once

#include <memory>
#include <vector>

#include "factorloom/solvers/mean_field.hpp"

namespace factorloom {

namespace mean_field {
class Tape;
}

/// The derivatives of a loss.
struct MeanFieldGradients {
  struct Gaussian {
    double weight = 0;
    /// Row-major, also for Potts. Within one block it is symmetric, so a gradient step keeps the matrix
    /// symmetric. For `FieldPairs`, it is the concatenation of the terms' tables.
    std::vector<double> compatibility;
  };
  LabelTable unaries;
  std::vector<Gaussian> groups;  ///< in the model's order; zero and empty for other potentials
};

/// A fixed number of mean-field updates as a differentiable function of the model's parameters (Domke 2013).
/// The gradients are those of what is computed, filters included, and cost about as much as the updates.
///
/// Weights and compatibilities belong to the model: to change them, build a new model from the same kernels.
class UnrolledMeanField {
 public:
  struct Options {
    Index iterations = 10;
    MeanFieldOptions::Schedule schedule = MeanFieldOptions::Schedule::parallel;  ///< or `blocks`
    bool self_messages = false;
    MeanFieldOptions::Precision precision = MeanFieldOptions::Precision::automatic;
  };

  /// Runs the updates, and stores the marginals after each. The model must outlive this object and not
  /// change. Only `threads` and `memory_limit` of `control` apply. Throws `Refusal` if `MeanField` rejects
  /// the model or a factor forbids a labeling. Unaries may forbid labels.
  UnrolledMeanField(const Model& model, const Options& options, const Control& control = {});
  ~UnrolledMeanField();
  UnrolledMeanField(UnrolledMeanField&&) noexcept;

  /// Returns the marginals after all updates, or after the first `iterations`.
  LabelTable marginals() const;
  LabelTable marginals(Index iterations) const;

  /// Backpropagates the gradient of the loss with respect to the final marginals.
  MeanFieldGradients gradients(const LabelTable& marginal_gradient) const;
  /// Backpropagates the gradient with respect to their logarithms. For a negative log-likelihood it is -1 at
  /// the ground-truth labels, and stays finite where the probability has underflowed.
  MeanFieldGradients gradients_from_logs(const LabelTable& log_marginal_gradient) const;

 private:
  MeanFieldGradients backpropagate(const LabelTable& derivatives, bool is_log_domain) const;

  Index label_count_;
  int threads_;
  std::unique_ptr<const mean_field::Tape> tape_;
};

}  // namespace factorloom
