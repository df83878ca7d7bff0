#pragma once

#include <vector>

#include "factorloom/factors/gaussian_kernel.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

template <class T>
class CompatibilityTransform;

/// The factors of a dense CRF (Kraehenbuehl and Koltun 2011), for the scopes `all_pairs(block)` or
/// `all_pairs(first, second)`. Sites i and j with labels a and b have the energy
/// weight * kernel(i, j) * compatibility(a, b).
///
/// `mean_field` finds it with `as<GaussianPairs>()` and filters. Other solvers enumerate the pairs.
class GaussianPairs final : public Potential {
 public:
  static constexpr std::string_view id = "factorloom.gaussian_pairs";

  /// `compatibility` has a row per label of the first block and a column per label of the second. It is
  /// finite, and within one block symmetric. The default is Potts: 1 for different labels, 0 for equal ones.
  GaussianPairs(GaussianKernel kernel, double weight, const Array& compatibility = {});

  const GaussianKernel& kernel() const { return kernel_; }
  double weight() const { return weight_; }
  /// Returns the matrix, which is empty for Potts.
  const Array& compatibility() const { return compatibility_; }
  double compatibility(Label a, Label b) const {
    return compatibility_.empty() ? (a != b ? 1 : 0) : compatibility_[a * compatibility_.shape()[1] + b];
  }
  /// Returns false if sums of its energies could leave the range of a float.
  bool fits_float() const;
  /// Returns the map from values on the labels of side `from` to weighted energies on the other side.
  template <class T>
  CompatibilityTransform<T> mixer(const AllPairs& pairs, int from) const;

  std::string name() const override { return "Gaussian"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override { return kernel_.refresh(); }
  bool may_forbid() const override { return false; }
  /// Computes the energy with the kernel's filter, so it is exact only if that is.
  double total_energy(const Group& group, Labels labeling) const override;

 private:
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : nullptr;
  }

  GaussianKernel kernel_;
  double weight_;
  Array compatibility_;
};

/// Returns the group's `GaussianPairs` if it is on all pairs and has no per-factor weights, or else null.
const GaussianPairs* as_gaussian_pairs(const Group& group);

}  // namespace factorloom
