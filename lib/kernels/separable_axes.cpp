#include "separable_axes.hpp"

#include <algorithm>
#include <numbers>
#include <ranges>

#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

constexpr double direct_radius = 3.7;  // in widths; the Gaussian is 0.1% of its peak there
constexpr double node_spacing = 0.8;   // in widths
constexpr double node_radius = 3.3;    // in node spacings

}  // namespace

AxisNodes::AxisNodes(const GridAxis& axis)
    : offset_(axis.offset),
      width_(std::clamp(axis.width, 1e-9, 1e13)),  // equivalent at every distance on a grid
      radius_(direct_radius * width_),
      count_(axis.extents[0]) {
  const double spacing = node_spacing * width_;
  const double low = std::max(0.0, -offset_);
  const double high = std::min<double>(axis.extents[0] - 1, axis.extents[1] - 1 - offset_);
  const double count = std::max(0.0, std::floor((high - low) / spacing + 2 * node_radius) + 1);
  if (spacing < 1.2 || count >= count_) return;
  sampled_ = true;
  count_ = static_cast<Index>(count);
  spacing_ = spacing;
  origin_ = (low + high - (count - 1) * spacing) / 2;
  width_ = 1 / (node_spacing * std::numbers::sqrt2);
  radius_ = node_radius;
  peak_ = 1 / std::sqrt(width_ * std::sqrt(std::numbers::pi));
}

double AxisNodes::to_node_coordinate(int side, Index position) const {
  return (position - (side == 1 ? offset_ : 0) - origin_) / spacing_;
}

AxisNodes::Range AxisNodes::support(int side, Index position) const {
  const double radius = sampled_ || side == 1 ? radius_ : 0;
  const auto clamped = [&](double node) { return static_cast<Index>(std::clamp<double>(node, 0, count_)); };
  const Index begin = clamped(std::ceil(to_node_coordinate(side, position) - radius));
  return {begin, std::max(begin, clamped(std::floor(to_node_coordinate(side, position) + radius) + 1))};
}

double AxisNodes::weight(int side, Index position, Index node) const {
  const auto [begin, end] = support(side, position);
  const double widths = (to_node_coordinate(side, position) - node) / width_;
  return node >= begin && node < end ? peak_ * std::exp(-widths * widths / 2) : 0;
}

BandedMatrix::BandedMatrix(Index rows, const std::function<AxisNodes::Range(Index)>& support,
                           const std::function<double(Index, Index)>& entry)
    : rows_(rows) {
  auto& [floats, doubles] = weights_;
  for (Index first = 0; first < rows; first += Band::rows) {
    if (first % 4096 == 0) check_planning_deadline();
    const Index last = std::min(rows, first + Band::rows) - 1;
    const Band& band =
        bands_.emplace_back(Band{support(first).begin, support(last).end, std::ssize(doubles)});
    for (Index row = first; row <= last; ++row) {
      for (Index column = band.begin; column < band.end; ++column) doubles.push_back(entry(row, column));
    }
  }
  floats.assign(doubles.begin(), doubles.end());
}

AxisWeights::AxisWeights(const GridAxis& axis, bool normalize)
    : nodes_(axis),
      scales_{LargeVector<double>(axis.extents[0], 1.0), LargeVector<double>(axis.extents[1], 1.0)} {
  if (!normalize) return;
  const auto for_each_weight = [&](int side, const auto& visit) {
    for (Index position = 0; position < extent(side); ++position) {
      if (position % 4096 == 0) check_planning_deadline();
      for (auto [node, end] = nodes_.support(side, position); node < end; ++node)
        visit(position, node, nodes_.weight(side, position, node));
    }
  };
  for (int side = 0; side < 2; ++side) {
    LargeVector<double> totals(nodes_.count());
    for_each_weight(1 - side, [&](Index, Index node, double node_weight) { totals[node] += node_weight; });
    std::ranges::fill(scales_[side], 0);
    for_each_weight(side, [&](Index position, Index node, double node_weight) {
      scales_[side][position] += node_weight * totals[node];
    });
    for (double& sum : scales_[side]) sum = compute_normalization(sum);
  }
}

std::vector<double> AxisWeights::diagonal() const {
  std::vector<double> result(extent(0));
  for (Index position = 0; position < extent(0); ++position) {
    for (auto [node, end] = nodes_.support(0, position); node < end; ++node)
      result[position] += weight(0, position, node) * weight(1, position, node);
  }
  return result;
}

AxisNodes::Range AxisWeights::find_positions(int side, Index node) const {
  const auto count_while = [&](const auto& predicate) {
    const std::ranges::iota_view positions(0, static_cast<int>(extent(side)));
    return std::ranges::partition_point(positions, predicate) - positions.begin();
  };
  return {count_while([&](Index position) { return nodes_.support(side, position).end <= node; }),
          count_while([&](Index position) { return nodes_.support(side, position).begin <= node; })};
}

BandedMatrix AxisWeights::make_interpolation(int side) const {
  return {extent(side), [&](Index position) { return nodes_.support(side, position); },
          [&](Index position, Index node) { return weight(side, position, node); }};
}

std::vector<BandedMatrix> AxisWeights::make_steps(int from) const {
  const auto to_nodes = [&](Index node) { return find_positions(from, node); };
  if (nodes_.is_sampled()) {
    return {
        {nodes_.count(), to_nodes, [&](Index node, Index position) { return weight(from, position, node); }},
        make_interpolation(1 - from)};
  }
  const auto direct = [&](Index first, Index second) { return scale(0, first) * weight(1, second, first); };
  if (from == 1) return {{nodes_.count(), to_nodes, direct}};
  return {{extent(1), [&](Index second) { return nodes_.support(1, second); },
           [&](Index second, Index first) { return direct(first, second); }}};
}

}  // namespace factorloom
