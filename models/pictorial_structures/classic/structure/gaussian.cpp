#include "gaussian.hpp"

#include <Eigen/Core>
#include <complex>
#include <numbers>

#include "factorloom/error.hpp"

namespace factorloom::parts {
namespace {

constexpr double radians_per_degree = std::numbers::pi / 180;
constexpr int angle_axis = 2;

using Parameters = Eigen::Matrix<double, 6, 1>;

// One example of a link, whose mean is design * parameters.
struct Sample {
  Eigen::Vector4d difference = Eigen::Vector4d::Zero();
  Eigen::Matrix<double, 4, 6> design = Eigen::Matrix<double, 4, 6>::Zero();

  Eigen::Vector4d residual(const Parameters& parameters) const {
    Eigen::Vector4d result = difference - design.lazyProduct(parameters);
    if (std::abs(result[angle_axis]) > 180) result[angle_axis] = std::remainder(result[angle_axis], 360);
    return result;
  }
};

// The parameters are the two joints, the mean angle and the mean ln(scale).
Sample make_articulated_sample(const Examples& examples, const Placement& first, const Placement& second) {
  const auto get_frame = [&](const Placement& part) {
    return std::polar(examples.scales ? part.scale : 1,
                      examples.rotates ? part.angle * radians_per_degree : 0);
  };
  Sample sample;
  sample.difference = {second.x - first.x, second.y - first.y,
                       examples.rotates ? second.angle - first.angle : 0,
                       examples.scales ? std::log(second.scale / first.scale) : 0};
  for (const auto& [column, frame] : {std::pair(0, get_frame(first)), std::pair(2, -get_frame(second))}) {
    sample.design(0, column) = sample.design(1, column + 1) = frame.real();
    sample.design(0, column + 1) = -frame.imag();
    sample.design(1, column) = frame.imag();
  }
  sample.design(2, 4) = sample.design(3, 5) = 1;
  return sample;
}

// The parameters are the mean and the gain.
Sample make_translation_sample(const Placement& first, const Placement& second, const Placement& reference) {
  Sample sample;
  sample.difference = {second.x - first.x, second.y - first.y, 0, 0};
  for (int axis = 0; axis < 2; ++axis) {
    sample.design(axis, axis) = 1;
    sample.design(axis, 2 + 2 * axis) = reference.x - first.x;
    sample.design(axis, 3 + 2 * axis) = reference.y - first.y;
  }
  return sample;
}

// One step of symmetric Gauss-Jordan elimination. Sweeping every axis of a matrix gives minus its inverse.
template <class Matrix>
void sweep(Matrix& matrix, int axis) {
  const double pivot = matrix(axis, axis);
  const Matrix before = matrix;
  for (int column = 0; column < matrix.cols(); ++column) {
    const double ratio = before(axis, column) / pivot;
    for (int row = 0; row < matrix.rows(); ++row) matrix(row, column) -= before(row, axis) * ratio;
  }
  for (int other = 0; other < matrix.rows(); ++other)
    matrix(axis, other) = matrix(other, axis) = before(other, axis) / pivot;
  matrix(axis, axis) = -1 / pivot;
}

struct Inverse {
  Eigen::Matrix4d precision;
  double log_determinant = 0;  // of the covariance
  int degenerate_axis = -1;    // the first axis that is constant given the earlier ones; -1 if there is none
};

Inverse invert_covariance(const Eigen::Matrix4d& covariance, double min_variance) {
  Eigen::Matrix4d swept = covariance;
  double log_determinant = 0;
  for (int axis = 0; axis < 4; ++axis) {
    const double conditional_variance = swept(axis, axis);
    if (!(conditional_variance > min_variance + 1e-12 * covariance(axis, axis))) return {swept, 0, axis};
    log_determinant += std::log(conditional_variance);
    sweep(swept, axis);
  }
  return {-swept, log_determinant};
}

// Maximizes the likelihood by alternating between the parameters (generalized least squares) and the
// covariance.
class Regression {
 public:
  Regression(const std::vector<Sample>& samples, const Vector4& added_deviations, bool full) {
    std::complex<double> direction = 0;
    for (const Sample& sample : samples) {
      if (sample.design(angle_axis, 4) != 0)
        direction += std::polar(1.0, sample.difference[angle_axis] * radians_per_degree);
    }
    parameters[4] = std::arg(direction) / radians_per_degree;
    Inverse inverse{covariance};
    for (int round = 0; round < 200; ++round) {
      update_parameters(samples, inverse.precision);
      covariance.setZero();
      for (const Sample& sample : samples) {
        const Eigen::Vector4d residual = sample.residual(parameters);
        covariance += residual.lazyProduct(residual.transpose());
      }
      for (int row = 0; row < 4; ++row) {
        for (int column = 0; column < 4; ++column)
          covariance(row, column) =
              full || row == column ? covariance(row, column) / static_cast<double>(samples.size()) : 0;
        covariance(row, row) += added_deviations[row] * added_deviations[row];
      }
      inverse = invert_covariance(covariance, min_variance);
      degenerate = inverse.degenerate_axis;
      if (degenerate >= 0) return;
      const double previous_entropy = std::exchange(entropy, inverse.log_determinant / 2);
      if (previous_entropy - entropy < 1e-12) return;
    }
  }

  Parameters parameters = Parameters::Zero();
  Eigen::Matrix4d covariance = Eigen::Matrix4d::Identity();
  double entropy = infinity;
  int degenerate = -1;

 private:
  // The variance that rounding the labels to four decimals can cause.
  static constexpr double min_variance = 1e-8;

  // The damping selects one solution of a singular system, such as the joint of parts that always rotate
  // together.
  void update_parameters(const std::vector<Sample>& samples, const Eigen::Matrix4d& precision) {
    // The Gram matrix of [design, residual] holds the normal equations. Sweeping leaves the step in its last
    // column.
    Eigen::Matrix<double, 7, 7> gram;
    gram.setZero();
    for (const Sample& sample : samples) {
      Eigen::Matrix<double, 4, 7> augmented;
      std::copy_n(sample.residual(parameters).data(), 4,
                  std::copy_n(sample.design.data(), 4 * 6, augmented.data()));
      const Eigen::Matrix<double, 4, 7> weighted = precision.lazyProduct(augmented);
      gram += weighted.transpose().lazyProduct(augmented);
    }
    for (int axis = 0; axis < 6; ++axis) gram(axis, axis) = gram(axis, axis) * (1 + 1e-10) + 1e-30;
    for (int axis = 0; axis < 6; ++axis) sweep(gram, axis);
    for (int axis = 0; axis < 6; ++axis) parameters[axis] += gram(axis, 6);
  }
};

Link make_link(const Regression& fit, const std::vector<int>& axes, int first, int second) {
  const Parameters& p = fit.parameters;
  Link link{.first = first, .second = second};
  Vector4 mean{p[0], p[1]};
  if (axes.size() == 2) {
    link.gain = {p[2], p[3], p[4], p[5]};
  } else {
    mean = {0, 0, std::remainder(p[4], 360), p[5]};
    link.first_joint = {p[0], p[1]};
    link.second_joint = {p[2], p[3]};
  }
  for (const int row : axes) {
    link.mean.push_back(mean[row]);
    for (const int column : axes) link.covariance.push_back(fit.covariance(row, column));
  }
  return link;
}

}  // namespace

std::vector<int> get_link_axes(bool rotates, bool scales) {
  std::vector axes{0, 1};
  if (rotates) axes.push_back(angle_axis);
  if (scales) axes.push_back(3);
  return axes;
}

Matrix4 compute_precision(const Link& link, const std::vector<int>& axes, std::string_view what) {
  Eigen::Matrix4d covariance = Eigen::Matrix4d::Identity();
  const double* value = link.covariance.data();
  for (const int row : axes) {
    for (const int column : axes) covariance(row, column) = *value++;
  }
  const Eigen::Matrix4d asymmetry = covariance - covariance.transpose();
  require(asymmetry.norm() <= 1e-9 * covariance.norm(), "{} has a covariance that is not symmetric", what);
  const Inverse inverse = invert_covariance(covariance, 1e-100);
  require(inverse.degenerate_axis < 0, "{} has a singular covariance, or one that is not positive definite",
          what);
  Matrix4 precision{};
  for (const int row : axes) {
    for (const int column : axes)
      precision[row][column] = (inverse.precision(row, column) + inverse.precision(column, row)) / 2;
  }
  return precision;
}

LinkFit fit_link(const Examples& examples, const LearningOptions& options, int first, int second,
                 int reference) {
  const bool articulated = examples.rotates || examples.scales;
  std::vector<Sample> samples;
  samples.reserve(examples.configurations.size());
  for (const Configuration& example : examples.configurations) {
    const Placement& third = example[reference < 0 ? first : reference];
    if (example[first].is_missing() || example[second].is_missing() || third.is_missing()) continue;
    samples.push_back(articulated ? make_articulated_sample(examples, example[first], example[second])
                                  : make_translation_sample(example[first], example[second], third));
  }
  const std::vector<int> axes = get_link_axes(examples.rotates, examples.scales);
  const Index parameters_per_axis = articulated ? 4 : reference < 0 ? 1 : 3;
  const Index min_sample_count = parameters_per_axis + (options.full_covariance ? std::ssize(axes) : 1);
  const auto make_failure = [&] {
    const std::string reference_name = reference < 0 ? "" : fmt::format("'{}', ", examples.parts[reference]);
    return LinkFit{.failure = fmt::format("{}'{}' and '{}' are labeled together in {} of the examples, and "
                                          "their link needs at least {}",
                                          reference_name, examples.parts[first], examples.parts[second],
                                          samples.size(), min_sample_count),
                   .lacks_examples = true};
  };
  if (samples.empty()) return make_failure();

  const Noise& noise = options.noise;
  const Vector4 deviations{noise.position, noise.position, examples.rotates ? noise.angle : 1,
                           examples.scales ? noise.scale : 1};
  const Regression fit(samples, deviations, options.full_covariance);
  if (fit.degenerate < 0) return {make_link(fit, axes, first, second), fit.entropy};
  if (std::ssize(samples) < min_sample_count) return make_failure();
  constexpr std::string_view names[] = {"x", "y", "angle", "scale"};
  return {
      .failure = fmt::format(
          "the link from '{}' to '{}' has a singular covariance: over {} examples its {} {}; add {} noise",
          examples.parts[first], examples.parts[second], samples.size(), names[fit.degenerate],
          options.full_covariance && fit.degenerate > 0
              ? "is constant, or is a linear function of the other axes"
              : "is constant",
          fit.degenerate < 2 ? "position" : names[fit.degenerate])};
}

}  // namespace factorloom::parts
