#pragma once

#include <array>
#include <variant>
#include <vector>

#include "factorloom/factors/gaussian_kernel.hpp"
#include "factorloom/potential.hpp"

namespace factorloom {

/// Gaussian factors between stacks of binary fields, as in Fields of Parts (Kiefel and Gehler 2014). A stack
/// is a block of shape (layers, height, width) with two labels. Each term joins all the sites of one layer to
/// all those of another: site i with label a and site j with label b cost table[a][b] * kernel(i + offset,
/// j). Within one block, no term joins a variable to itself.
///
/// All terms with one kernel share the filtered layers, so a term costs `mean_field` one multiplication per
/// site. Other solvers enumerate the pairs.
class FieldPairs final : public Potential {
 public:
  static constexpr std::string_view id = "factorloom.field_pairs";
  static constexpr int every_layer = -1;
  static constexpr int longest_offset = 4096;

  struct Term {
    int first_layer = every_layer;
    int second_layer = every_layer;
    int dy = 0;  ///< the offset from the first site to the peak of the kernel
    int dx = 0;
    std::array<double, 4> table{};  ///< for the labels (0, 0), (0, 1), (1, 0) and (1, 1); finite

    /// Returns the coefficient of a * b in the table's multilinear form.
    double coupling() const { return table[0] - table[1] - table[2] + table[3]; }
  };

  /// Either the width in sites of a Gaussian on position, truncated at `reach`, or any kernel within a block
  /// of shape (height, width), which allows no offsets. Groups whose kernels are copies share the filtering.
  using Kernel = std::variant<double, GaussianKernel>;
  /// Returns the truncation radius in sites along each axis.
  static Index reach(double width) { return static_cast<Index>(3 * width); }

  /// The scopes are `all_pairs(first, second)`. The blocks have the same grid, and may be equal.
  FieldPairs(const Block& first, const Block& second, Kernel kernel, std::vector<Term> terms);

  const Kernel& kernel() const { return kernel_; }
  const std::vector<Term>& terms() const { return terms_; }

  std::string name() const override { return "field"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  std::optional<std::uint64_t> refresh() const override {
    const auto* kernel = std::get_if<GaussianKernel>(&kernel_);
    return kernel != nullptr ? kernel->refresh() : 0;
  }
  bool may_forbid() const override { return false; }
  /// Computes the energy by filtering, which is exact unless the kernel's filter is approximate.
  double total_energy(const Group& group, Labels labeling) const override;

 private:
  const void* find(std::string_view capability_id) const override {
    return capability_id == id ? this : nullptr;
  }
  double directed_energy(Index first, Index second, Label a, Label b) const;

  AllPairs pairs_;
  Kernel kernel_;
  std::vector<Term> terms_;
};

/// Returns the group's `FieldPairs` if it is on all pairs and has no per-factor weights, or else null.
const FieldPairs* as_field_pairs(const Group& group);

}  // namespace factorloom
