#include "factorloom/learning/structured_svm.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"

namespace factorloom {

void SparseVector::add(Index index, double value) {
  runs_.emplace_back(index, 1);
  values_.push_back(static_cast<float>(value));
}

void SparseVector::add(Index first, std::span<const float> values, double scale) {
  runs_.emplace_back(first, values.size());
  const auto start = values_.insert(values_.end(), values.begin(), values.end());
  for (float& value : std::span(start, values.size())) value *= static_cast<float>(scale);
}

template <class Visit>
void SparseVector::for_each_run(Index size, const Visit& visit) const {
  const float* values = values_.data();
  for (const auto& [first, length] : runs_) {
    require(first >= 0 && first + length <= size, "there are {} weights, so the index {} is out of range",
            size, first < 0 ? first : first + length - 1);
    visit(first, std::span(std::exchange(values, values + length), length));
  }
}

double SparseVector::dot(std::span<const float> dense) const {
  double total = 0;
  for_each_run(std::ssize(dense), [&](Index first, std::span<const float> run) {
    total += std::transform_reduce(run.begin(), run.end(), dense.begin() + first, 0.0);
  });
  return total;
}

void SparseVector::add_to(std::span<float> dense) const {
  for_each_run(std::ssize(dense), [&](Index first, std::span<const float> run) {
    for (Index i = 0; i < std::ssize(run); ++i) dense[first + i] += run[i];
  });
}

StructuredSvm::StructuredSvm(Index dimension, SvmOptions options) : options_(std::move(options)) {
  require(dimension > 0, "dimension = {}; expected a positive integer", dimension);
  require(options_.regularisation >= 0 && options_.regularisation < infinity,
          "SvmOptions::regularisation = {}; expected a finite number >= 0", options_.regularisation);
  require(options_.first_step > 0 && options_.first_step < infinity,
          "SvmOptions::first_step = {}; expected a finite number > 0", options_.first_step);
  const auto set_default_and_validate = [&](std::vector<float>& values, double fallback,
                                            std::string_view what) {
    if (values.empty()) values.assign(dimension, static_cast<float>(fallback));
    require(std::ssize(values) == dimension, "SvmOptions::{} has {} values; expected {}", what, values.size(),
            dimension);
    require(std::ranges::all_of(values, [&](double x) { return std::isfinite(x) || x == fallback; }),
            "SvmOptions::{} must be finite", what);
  };
  set_default_and_validate(options_.prior, 0, "prior");
  set_default_and_validate(options_.variances, 1, "variances");
  set_default_and_validate(options_.lowest, -infinity, "lowest");
  require(std::ranges::min(options_.variances) >= 0, "SvmOptions::variances must not be negative");
  for (Index i = 0; i < dimension; ++i)
    state_.weights.push_back(std::max(options_.prior[i], options_.lowest[i]));
  state_.average = state_.weights;
  gradient_.resize(dimension);
}

void StructuredSvm::resume(State state) {
  require(state.examples >= 0 && state.weights.size() == gradient_.size() &&
              state.average.size() == gradient_.size(),
          "the state does not match dimension = {}", gradient_.size());
  state_ = std::move(state);
}

double StructuredSvm::step(std::span<const Violation> batch) {
  require(!batch.empty(), "a step needs at least one example");
  std::ranges::fill(gradient_, 0);
  double total = 0;
  for (const Violation& violation : batch) {
    const double hinge = violation.loss + violation.difference.dot(state_.weights);
    require(std::isfinite(hinge), "an example's loss and features must be finite");
    if (hinge <= 0) continue;
    total += hinge;
    violation.difference.add_to(gradient_);
  }
  const auto count = static_cast<double>(batch.size());
  const auto example_count = static_cast<double>(state_.examples += std::ssize(batch));
  const auto step =
      static_cast<float>(1 / (1 / options_.first_step + options_.regularisation * example_count));
  const auto decay = static_cast<float>(step * options_.regularisation * count);
  // Polynomial-decay averaging (Shamir and Zhang 2013), which needs no horizon.
  const auto averaging_weight = static_cast<float>(4 * count / (example_count + 3 * count));
  const Index size = std::ssize(gradient_);
  float* weights = state_.weights.data();
  for (Index i = 0; i < size; ++i) {
    const float updated =
        weights[i] - decay * (weights[i] - options_.prior[i]) - step * options_.variances[i] * gradient_[i];
    weights[i] = std::max(updated, options_.lowest[i]);
  }
  for (Index i = 0; i < size; ++i) state_.average[i] += averaging_weight * (weights[i] - state_.average[i]);
  return total / count;
}

}  // namespace factorloom
