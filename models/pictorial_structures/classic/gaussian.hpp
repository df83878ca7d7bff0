// The linear algebra of links. Vectors here always have four axes: x, y, angle and ln(scale).
#pragma once

#include "factorloom/models/parts/learning.hpp"

namespace factorloom::parts {

using Vector4 = std::array<double, 4>;
using Matrix4 = std::array<Vector4, 4>;

/// Returns the indices of the axes that a link has, in the order of its mean.
std::vector<int> get_link_axes(bool rotates, bool scales);

/// Returns the inverse of a link's covariance, with zeros on the axes that it lacks. Throws an error that
/// starts with `what` unless the covariance is symmetric and positive definite.
Matrix4 compute_precision(const Link& link, const std::vector<int>& axes, std::string_view what);

struct LinkFit {
  Link link;
  double entropy = infinity;  ///< minus the mean log-likelihood, up to a constant that all links share
  std::string failure;        ///< empty if the fit succeeded
  bool lacks_examples = false;
};

/// Fits the maximum-likelihood link. In a 2-fan, `reference` is the second reference, on which the mean
/// depends.
LinkFit fit_link(const Examples& examples, const LearningOptions& options, int first, int second,
                 int reference = -1);

}  // namespace factorloom::parts
