#include "kernel_points.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom {
namespace {

// Features and inverse widths up to this size cannot overflow in their product.
constexpr double max_magnitude = 1e150;

Index count_channels(const Array& features, const Shape& sites) {
  const Shape& shape = features.shape();
  const Index channels = shape.rank() > 0 ? shape[shape.rank() - 1] : 1;
  const Shape flat(sites.size());
  const bool single = shape == sites || shape == flat;
  if (!single && shape != sites * channels && shape != flat * channels) {
    fail("features of shape {} do not fit a block of shape {}: they need its axes, then the channels",
         shape.text(), sites.text());
  }
  const ValueSummary range = features.range();
  require(!range.has_nan, "the features hold NaN");
  require(range.lowest > -max_magnitude && range.highest < max_magnitude,
          "the features must be finite, with magnitudes below {}", max_magnitude);
  return single ? 1 : channels;
}

void require_widths(std::span<const double> widths, Index count, std::string_view kind,
                    std::string_view unit) {
  require(std::ssize(widths) == count || widths.size() == 1,
          "a kernel needs one {} width, or one for each of {} {}, not {}", kind, count, unit, widths.size());
  for (const double width : widths)
    require(width > 0, "a kernel's {} width must be positive, not {}", kind, width);
}

}  // namespace

void KernelPoints::validate_features() const {
  for (int side = 0; side < (two_sides_ ? 2 : 1) && !features_[side].empty(); ++side)
    count_channels(features_[side], shapes_[side]);
}

KernelPoints::KernelPoints(const Shape& first, const std::optional<Shape>& second,
                           const KernelSettings& settings)
    : two_sides_(second.has_value()),
      shapes_{first, second.value_or(first)},
      features_{settings.features,
                settings.second_features.empty() ? settings.features : settings.second_features} {
  require(shapes_[0].size() > 0 && shapes_[1].size() > 0, "a kernel needs at least one site in each block");
  require(two_sides_ || (settings.offset.empty() && settings.second_features.empty()),
          "only a kernel between two blocks can have an offset or second features");
  const int axes = settings.position_widths.empty() ? 0 : first.rank();
  if (!settings.position_widths.empty()) {
    require(shapes_[1].rank() == axes,
            "position_widths requires blocks of equal rank, but their shapes are {} and {}", first.text(),
            shapes_[1].text());
    require_widths(settings.position_widths, axes, "position", "axes");
  }
  if (features_[1].empty()) {
    require(settings.feature_widths.empty(),
            "KernelSettings::feature_widths is set, but KernelSettings::features is empty");
    require(!settings.position_widths.empty(),
            "a kernel needs position widths, or features and their widths");
  } else {
    channels_ = count_channels(features_[0], shapes_[0]);
    const Index second_channels = two_sides_ ? count_channels(features_[1], shapes_[1]) : channels_;
    require(second_channels == channels_, "the first block has {} feature channels and the second {}",
            channels_, second_channels);
    require_widths(settings.feature_widths, channels_, "feature", "channels");
  }
  require(axes + channels_ <= PointSets::max_dimensions,
          "a kernel has {1} axes and channels; expected at most {0}", PointSets::max_dimensions,
          axes + channels_);

  std::vector<double> offsets = settings.offset;
  require(offsets.empty() || std::ssize(offsets) == axes || std::ssize(offsets) == axes + channels_,
          "a kernel over {} axes and {} channels cannot have an offset of length {}", axes, channels_,
          offsets.size());
  require(std::ranges::all_of(offsets, [](double x) { return std::abs(x) < max_magnitude; }),
          "a kernel's offset must be finite");
  offsets.resize(axes + channels_);
  add_coordinates(true, axes, settings.position_widths, offsets);
  std::ranges::reverse(coordinates_);  // x before y, which gives the lattice of DenseCRF
  add_coordinates(false, channels_, settings.feature_widths, std::span(offsets).subspan(axes));
}

void KernelPoints::add_coordinates(bool is_position, int count, std::span<const double> widths,
                                   std::span<const double> offsets) {
  for (int i = 0; i < count; ++i) {
    const double width = std::max(widths[widths.size() == 1 ? 0 : i], 1 / max_magnitude);
    if (width < infinity) coordinates_.push_back({is_position, i, width, offsets[i]});
  }
}

std::optional<std::vector<GridAxis>> KernelPoints::grid_axes() const {
  if (shapes_[0].rank() != shapes_[1].rank()) return std::nullopt;
  std::vector<GridAxis> axes;
  for (int axis = 0; axis < shapes_[0].rank(); ++axis) {
    axes.push_back({.extents = {shapes_[0][axis], shapes_[1][axis]}, .width = infinity});
  }
  for (const Coordinate& coordinate : coordinates_) {
    if (!coordinate.is_position) return std::nullopt;
    axes[coordinate.index].width = coordinate.width;
    axes[coordinate.index].offset = coordinate.offset;
  }
  return axes;
}

PointSets KernelPoints::point_sets() const {
  PointSets points{.dimensions = dimensions(),
                   .read = [this](int side, Index first, Index count, double* out) {
                     read(side, first, count, out, PointSets::batch);
                   }};
  for (int side = 0; side <= static_cast<int>(two_sides_); ++side)
    points.tilings.emplace_back(shapes_[side].extents());
  return points;
}

void KernelPoints::read(int side, Index first, Index count, double* out, Index pitch) const {
  double values[PointSets::batch * PointSets::max_dimensions];
  if (channels_ > 0) features_[side].read(first * channels_, std::span(values, count * channels_));
  if (coordinates_.empty()) std::fill_n(out, count, 0);
  const Shape& shape = shapes_[side];
  for (const Coordinate& coordinate : coordinates_) {
    const double scale = 1 / coordinate.width;
    const double offset = side == 1 ? coordinate.offset : 0;
    if (coordinate.is_position) {
      Index stride = 1;
      for (int axis = coordinate.index + 1; axis < shape.rank(); ++axis) stride *= shape[axis];
      const Index extent = shape[coordinate.index];
      Index position = first / stride % extent;
      for (Index i = 0, remaining = stride - first % stride; i < count; ++i) {
        out[i] = (position - offset) * scale;
        if (--remaining > 0) continue;
        remaining = stride;
        position = position + 1 == extent ? 0 : position + 1;
      }
    } else {
      for (Index i = 0; i < count; ++i) out[i] = (values[i * channels_ + coordinate.index] - offset) * scale;
    }
    out += pitch;
  }
}

}  // namespace factorloom
