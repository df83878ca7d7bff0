// The parameters of the built-in potentials in the JSON model format. The callers handle tables.
#pragma once

#include "factorloom/factors/gaussian_kernel.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/potential.hpp"

namespace factorloom::json {

inline constexpr std::string_view format_name = "factorloom";
inline constexpr int format_version = 1;

/// Gaussian kernels are listed separately, since groups share them.
using Kernels = std::vector<GaussianKernel>;

Shape read_shape(const Node& node);
GaussianKernel read_kernel(const Node& node);
std::string write_kernel(const GaussianKernel& kernel);

std::shared_ptr<const Potential> read_potential(const Node& group, const Kernels& kernels);
/// Adds the type and parameters to `group`, and any new kernel to `kernels`. Returns false if the format has
/// no type for `potential`.
bool write_potential(const Potential& potential, Object& group, Kernels& kernels);

}  // namespace factorloom::json
