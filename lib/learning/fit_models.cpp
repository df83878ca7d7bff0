#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/learning/structured_svm.hpp"

namespace factorloom {
namespace {

// Measures the features of one example as finite differences: it keeps the model at the base weights, and one
// model for a unit step along each weight.
class FeatureProbe {
 public:
  FeatureProbe(const LabelledModel& example, std::vector<float> base)
      : example_(example), base_(std::move(base)) {
    models_.push_back(example.build(base_));
    models_[0].require_labeling(example.truth);
    for (std::size_t k = 0; k < base_.size(); ++k) {
      std::vector<float> weights = base_;
      weights[k] += 1;
      models_.push_back(example.build(weights));
    }
    for (const Model& model : models_) ground_truth_energies_.push_back(model.energy(example.truth));
    require(ground_truth_energies_[0] < infinity, "an example's model forbids its ground-truth labeling");
  }

  Violation find_most_violated(std::span<const float> weights, const Solver& solver,
                               const Control& control) const {
    const std::vector<Label>& truth = example_.truth;
    const double loss_per_variable = 1 / static_cast<double>(truth.size());
    Model model = example_.build(weights);
    for (Variable v = 0; v < model.variable_count(); ++v) {
      std::vector<double> minus_loss(model.label_count(v), -loss_per_variable);
      minus_loss[truth[v]] = 0;
      model.add_table({v}, minus_loss);
    }
    const Result result = solver.solve(model, {}, control);
    require(result.has_answer(), "{} found no labeling of an example", solver.name());

    const auto gap = [&](std::size_t k) {
      return ground_truth_energies_[k] - models_[k].energy(result.labels);
    };
    const double at_base = gap(0);
    Violation violation{.loss = at_base};  // includes the constant term
    for (std::size_t k = 0; k < base_.size(); ++k) {
      const double feature = gap(k + 1) - at_base;
      violation.difference.add(static_cast<Index>(k), feature);
      violation.loss -= feature * base_[k];
    }
    for (std::size_t v = 0; v < truth.size(); ++v)
      violation.loss += result.labels[v] == truth[v] ? 0 : loss_per_variable;

    const double predicted = violation.loss + violation.difference.dot(weights);
    const double actual = model.energy(truth) - result.energy;
    require(std::abs(predicted - actual) <=
                1e-3 * (1 + std::abs(actual) + std::abs(result.energy) + std::abs(ground_truth_energies_[0])),
            "an example's energies are not linear in the weights");
    return violation;
  }

 private:
  const LabelledModel& example_;
  std::vector<float> base_;
  std::vector<Model> models_;
  std::vector<double> ground_truth_energies_;
};

}  // namespace

std::vector<float> fit_structured_svm(std::span<const LabelledModel> examples, Index dimension,
                                      const Solver& solver, const SvmOptions& options, Index passes,
                                      const Control& control) {
  require(!examples.empty() && passes > 0, "got {} examples and passes = {}; expected at least one of each",
          examples.size(), passes);
  StructuredSvm svm(dimension, options);
  std::vector<FeatureProbe> probes;
  for (const LabelledModel& example : examples) probes.emplace_back(example, svm.state().weights);
  std::vector<Index> order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(control.seed);
  for (Index pass = 0; pass < passes; ++pass) {
    random.shuffle(order);
    for (const Index i : order) {
      const Violation violation = probes[i].find_most_violated(svm.state().weights, solver, control);
      svm.step({&violation, 1});
    }
  }
  return svm.state().average;
}

}  // namespace factorloom
