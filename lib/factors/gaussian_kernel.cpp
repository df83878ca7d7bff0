#include "factorloom/factors/gaussian_kernel.hpp"

#include <atomic>
#include <mutex>

#include "factorloom/error.hpp"
#include "kernel_points.hpp"

namespace factorloom {
namespace {

Filtering choose_filtering(const KernelPoints& points, Filtering requested) {
  const auto axes = points.grid_axes();
  require(requested != Filtering::separable || axes.has_value(),
          "Filtering::separable requires a kernel on positions alone, between blocks of equal rank");
  if (requested != Filtering::automatic) return requested;
  const double sites[2] = {static_cast<double>(points.shape(0).size()),
                           static_cast<double>(points.shape(1).size())};
  // The lattice is less accurate than the separable filter, so its threshold is higher.
  if (sites[0] * sites[1] <= (axes ? 1 << 14 : 1 << 20)) return Filtering::exact;
  return axes ? Filtering::separable : Filtering::lattice;
}

}  // namespace

std::string_view to_string(Filtering filtering) {
  constexpr std::string_view names[] = {"automatic", "exact", "separable", "lattice"};
  return names[static_cast<int>(filtering)];
}

struct GaussianKernel::Shared {
  Shared(const Shape& first, const std::optional<Shape>& second, KernelSettings initial_settings)
      : settings(std::move(initial_settings)),
        points(first, second, settings),
        filtering(choose_filtering(points, settings.filtering)) {}

  // Most vertices of a small lattice are on its boundary, where the blur is least accurate, and pairwise
  // couplings are affordable.
  Index max_coupled_vertices() const {
    const bool is_small = std::max(points.shape(0).size(), points.shape(1).size()) <= 128 * 128;
    return settings.filtering == Filtering::automatic && is_small ? 2048 : 0;
  }

  std::unique_ptr<GaussianFilter> build(const std::function<void(Index)>& progress_callback) const {
    if (filtering == Filtering::exact) return make_exact_filter(points.point_sets(), settings.normalise);
    if (filtering == Filtering::lattice)
      return make_lattice_filter(points.point_sets(), settings.normalise, progress_callback,
                                 max_coupled_vertices());
    return make_separable_filter(points.grid_axes().value(), points.two_sides(), settings.normalise);
  }

  std::uint64_t compute_checksum() const {
    const auto hash = [](const Array& features) {
      return features.is_mutable() ? features.compute_checksum() : 0;
    };
    return 3 * hash(settings.features) + hash(settings.second_features);
  }

  const KernelSettings settings;
  const KernelPoints points;
  const Filtering filtering;

  std::mutex mutex;
  std::uint64_t checksum = compute_checksum();
  std::uint64_t version = 0;
  std::atomic<bool> built = false;
  std::unique_ptr<GaussianFilter> filter;
  std::optional<Buffer<float>> self_weights;
};

GaussianKernel::GaussianKernel(const Shape& sites, KernelSettings settings)
    : shared_(std::make_shared<Shared>(sites, std::nullopt, std::move(settings))) {}

GaussianKernel::GaussianKernel(const Shape& first, const Shape& second, KernelSettings settings)
    : shared_(std::make_shared<Shared>(first, second, std::move(settings))) {}

bool GaussianKernel::joins_two_blocks() const { return shared_->points.two_sides(); }
const Shape& GaussianKernel::shape(int side) const { return shared_->points.shape(side); }
const KernelSettings& GaussianKernel::settings() const { return shared_->settings; }
Filtering GaussianKernel::filtering() const { return shared_->filtering; }

double GaussianKernel::operator()(Index i, Index j) const {
  require(i >= 0 && i < shape(0).size() && j >= 0 && j < shape(1).size(),
          "kernel: the site pair ({}, {}) is out of range", i, j);
  double first[PointSets::max_dimensions];
  double second[PointSets::max_dimensions];
  shared_->points.read(0, i, 1, first, 1);
  shared_->points.read(1, j, 1, second, 1);
  double square = 0;
  for (int k = 0; k < shared_->points.dimensions(); ++k)
    square += (first[k] - second[k]) * (first[k] - second[k]);
  const double gaussian = std::exp(-square / 2);
  return settings().normalise ? gaussian * filter().scale(0, i) * filter().scale(1, j) : gaussian;
}

GaussianKernel::Cost GaussianKernel::cost(Index channels) const {
  const double first = shape(0).size();
  const double second = shape(1).size();
  const double sites = joins_two_blocks() ? first + second : first;
  const double corners = shared_->points.dimensions() + 1;
  const double stride = padded_stride<float>(channels);
  Cost cost;
  if (filtering() == Filtering::exact) {
    cost = {8 * corners * sites, 3 * round_up(channels, row_padding) * std::max(first, second),
            first * second * (1 + stride / 50)};
    if (!joins_two_blocks() && first <= 1024) cost.pass_values += first * (first + row_padding);
  } else if (filtering() == Filtering::separable) {
    const SeparableCost separable = estimate_separable_cost(shared_->points.grid_axes().value());
    cost = {separable.bytes, separable.size * channels, separable.steps * channels / 50};
  } else {
    // At typical widths, a photograph has one vertex per 20 to 200 pixels.
    cost = {(8 * corners + 4) * sites, sites / 20 * stride, sites * corners * (1 + stride / 30)};
    cost.build_bytes += sizeof(float) * std::pow(shared_->max_coupled_vertices(), 2);
    if (shared_->built) cost.pass_values = shared_->filter->count_pass_values(channels);
  }
  if (shared_->built) cost.build_bytes = 0;
  return cost;
}

std::uint64_t GaussianKernel::refresh() const {
  const std::uint64_t checksum = shared_->compute_checksum();
  const std::scoped_lock lock(shared_->mutex);
  if (checksum == shared_->checksum) return shared_->version;
  shared_->points.validate_features();
  shared_->checksum = checksum;
  shared_->built = false;
  shared_->filter.reset();
  shared_->self_weights.reset();
  return ++shared_->version;
}

const GaussianFilter& GaussianKernel::filter(const std::function<void(Index)>& progress_callback) const {
  if (!shared_->built) {
    const std::scoped_lock lock(shared_->mutex);
    if (!shared_->filter) shared_->filter = shared_->build(progress_callback);
    shared_->built = true;
  }
  return *shared_->filter;
}

std::span<const float> GaussianKernel::self_weights() const {
  if (joins_two_blocks()) return {};
  const GaussianFilter& built = filter();
  const std::scoped_lock lock(shared_->mutex);
  if (!shared_->self_weights) shared_->self_weights = built.self_weights();
  return {shared_->self_weights->begin(), shared_->self_weights->end()};
}

}  // namespace factorloom
