#include "color_model.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace factorloom {
namespace {

using Eigen::Matrix3d;
using Eigen::Vector3d;
using Cluster = std::vector<Vector3d>;

constexpr Index max_cluster_count = 5;
constexpr Index max_sample_count = 8000;
constexpr int refinement_count = 3;
// Added to each variance to model sensor noise. It keeps the covariance of gray and flat regions invertible.
constexpr double noise_variance = 4;

struct Moments {
  explicit Moments(const Cluster& cluster) {
    for (const Vector3d& color : cluster) mean += color / static_cast<double>(cluster.size());
    for (const Vector3d& color : cluster) scatter += (color - mean) * (color - mean).transpose();
  }
  Vector3d mean = Vector3d::Zero();
  Matrix3d scatter = Matrix3d::Zero();
};

// Repeatedly splits the cluster with the largest scatter eigenvalue, at its mean along that eigenvector.
std::vector<Cluster> split_clusters(Cluster samples) {
  std::vector<Cluster> clusters{std::move(samples)};
  while (std::ssize(clusters) < max_cluster_count) {
    Cluster* selected = nullptr;
    double max_eigenvalue = 1;  // a cluster below this is a single color
    Vector3d normal = Vector3d::UnitX();
    double offset = 0;
    for (Cluster& cluster : clusters) {
      const Moments moments(cluster);
      Eigen::SelfAdjointEigenSolver<Matrix3d> axes;
      axes.computeDirect(moments.scatter);
      if (axes.eigenvalues()[2] <= max_eigenvalue) continue;
      selected = &cluster;
      max_eigenvalue = axes.eigenvalues()[2];
      normal = axes.eigenvectors().col(2);
      offset = normal.dot(moments.mean);
    }
    if (selected == nullptr) break;
    const auto upper_range =
        std::ranges::partition(*selected, [&](const Vector3d& x) { return normal.dot(x) < offset; });
    Cluster upper_cluster(upper_range.begin(), upper_range.end());
    selected->resize(selected->size() - upper_cluster.size());
    clusters.push_back(std::move(upper_cluster));
  }
  return clusters;
}

ColorModel fit_mixture(const std::vector<Cluster>& clusters, Index sample_count) {
  ColorModel model;
  for (const Cluster& cluster : clusters) {
    if (cluster.empty()) continue;
    const auto count = static_cast<double>(cluster.size());
    const Moments moments(cluster);
    const Matrix3d covariance = moments.scatter / count + noise_variance * Matrix3d::Identity();
    // The Cholesky factor is [a 0 0; b c 0; d e f], and the whitening matrix is its inverse over sqrt(2).
    const double a = std::sqrt(covariance(0, 0));
    const double b = covariance(1, 0) / a;
    const double c = std::sqrt(covariance(1, 1) - b * b);
    const double d = covariance(2, 0) / a;
    const double e = (covariance(2, 1) - b * d) / c;
    const double f = std::sqrt(covariance(2, 2) - d * d - e * e);
    const double inverse[6] = {1 / a,        -b / (a * c), 1 / c, (b * e - c * d) / (a * c * f),
                               -e / (c * f), 1 / f};
    Gaussian& gaussian = model.emplace_back();
    for (int i = 0; i < 3; ++i) gaussian.mean[i] = static_cast<float>(moments.mean[i]);
    for (int i = 0; i < 6; ++i) gaussian.whitening[i] = static_cast<float>(inverse[i] * std::sqrt(0.5));
    gaussian.offset = static_cast<float>(std::log(a * c * f * static_cast<double>(sample_count) / count));
  }
  return model;
}

// Assigns each sample to the component of highest likelihood.
std::vector<Cluster> assign_clusters(const Cluster& samples, const std::vector<float>& rgb,
                                     const ColorModel& model) {
  std::vector<std::vector<float>> energies(model.size(), std::vector<float>(samples.size()));
  for (Index g = 0; g < std::ssize(model); ++g) compute_color_energies({model[g]}, rgb.data(), energies[g]);
  std::vector<Cluster> clusters(model.size());
  for (Index i = 0; i < std::ssize(samples); ++i) {
    const auto best = std::ranges::min_element(energies, {}, [&](const auto& row) { return row[i]; });
    clusters[best - energies.begin()].push_back(samples[i]);
  }
  return clusters;
}

}  // namespace

ColorModel fit_color_model(const Image& rgb, std::span<const Label> labels, Label label) {
  const Index stride = std::ranges::count(labels, label) / max_sample_count + 1;
  Cluster samples;
  std::vector<float> flat_samples;
  for (Index site = 0, labeled_count = 0; site < rgb.pixel_count(); ++site) {
    if (labels[site] != label || labeled_count++ % stride != 0) continue;
    const float* color = rgb.pixel(site);
    samples.emplace_back(color[0], color[1], color[2]);
    flat_samples.insert(flat_samples.end(), color, color + 3);
  }
  ColorModel model = fit_mixture(split_clusters(samples), std::ssize(samples));
  for (int i = 0; i < refinement_count; ++i)
    model = fit_mixture(assign_clusters(samples, flat_samples, model), std::ssize(samples));
  return model;
}

}  // namespace factorloom
