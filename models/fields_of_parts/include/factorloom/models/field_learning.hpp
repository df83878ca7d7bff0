// Max-margin learning of Fields of Parts, by backpropagation through the mean-field updates.
#pragma once

#include "factorloom/models/fields_of_parts.hpp"

namespace factorloom::fields {

/// Returns the learnable parameters: each part's gain, level and biases, followed for each term by its
/// coupling and the energies of its two variables being 1.
std::vector<float> parameters_of(const FieldsOfParts& fields);
void set_parameters(FieldsOfParts& fields, std::span<const float> parameters);
/// Returns a step size for each parameter, scaled so that all change the marginals by similar amounts.
std::vector<float> parameter_steps(const FieldsOfParts& fields);

/// The mean loss per part on one example, and its gradients.
struct Lesson {
  double loss = 0;
  std::vector<float> by_parameters;
  std::vector<float> by_scores;  ///< with respect to the concatenated score maps
};

/// Returns a loss that requires the log-odds of each part's ground-truth position to exceed those of every
/// other position, by a margin that grows with their distance. It takes a soft maximum over the competing
/// positions and sums over types. The part's level competes too, and must itself exceed all distant
/// positions. An empty `truth` means that the object is absent.
Lesson margin_loss(const FieldsOfParts& fields, const Maps& maps, const Placement& truth,
                   Index iterations = 10);

/// The Adam optimizer (Kingma and Ba 2015). The public members are its complete state.
struct Adam {
  explicit Adam(std::size_t size) : mean(size), square(size) {}

  /// Changes each parameter by at most about rate * steps[i]. The gradient is clipped to 1.5 times the moving
  /// average of its norm.
  void step(std::span<float> parameters, std::span<const float> gradient, std::span<const float> steps,
            double rate);

  Index count = 0;
  float usual_norm = 0;
  std::vector<float> mean;
  std::vector<float> square;
};

}  // namespace factorloom::fields
