#include "part_types.hpp"

#include <algorithm>

namespace factorloom::pose {

std::vector<Layout> sample_layouts(const PartMixture& mixture, const Augmenter& people, Index count,
                                   Random& random) {
  std::vector<Layout> layouts;
  for (Index i = 0; std::ssize(layouts) < count; ++i) {
    const Index example = count < 2 * people.size() ? random.below(people.size()) : i % people.size();
    const Pose pose = people.draw_pose(example, random);
    layouts.push_back(mixture.get_part_positions(pose));
    if (mixture.skeleton.is_symmetric())
      layouts.push_back(mixture.get_part_positions(Similarity{.mirror = true}(pose, mixture.skeleton)));
  }
  return layouts;
}

PartTypes::PartTypes(const PartMixture& mixture, std::span<const Layout> layouts, Random& random)
    : parts_(mixture.parts) {
  std::vector<std::vector<Index>> seeds(parts_.size());
  for (int p = 0; p < mixture.part_count(); ++p) {
    std::vector<Descriptor> samples;
    for (const Layout& layout : layouts) samples.push_back(make_descriptor(layout, p));
    // Mirrored seeds on mirrored samples give mirrored types.
    if (const int mirror_part = parts_[p].mirror; mirror_part >= 0 && mirror_part < p) {
      for (const Index seed : seeds[mirror_part]) seeds[p].push_back(seed ^ 1);
    } else {
      seeds[p] = choose_seeds(samples, mixture.types, mirror_part == p, random);
    }
    clusters_.emplace_back(samples, seeds[p]);
  }
}

// The spring to the parent depends only on the type, so the offset to the parent has the largest weight.
Descriptor PartTypes::make_descriptor(const Layout& layout, int part) const {
  Descriptor descriptor;
  for (int other = 0; other < std::ssize(parts_); ++other) {
    const bool is_parent = parts_[part].parent == other;
    if (!is_parent && parts_[other].parent != part) continue;
    const Point offset = (layout[other] - layout[part]) * (is_parent ? 1 : 0.5);
    descriptor.insert(descriptor.end(), {offset.x, offset.y});
  }
  return descriptor;
}

std::vector<int> PartTypes::get_types(const Layout& layout) const {
  std::vector<int> types;
  for (int p = 0; p < std::ssize(parts_); ++p)
    types.push_back(clusters_[p].find_nearest(make_descriptor(layout, p)));
  return types;
}

void fit_geometry(PartMixture& mixture, const PartTypes& types, std::span<const Layout> layouts) {
  constexpr double temperature = 0.15;  // converts log probabilities to the units of the margin
  constexpr double min_variance = 0.5;  // in squared cells; covers rounding and label noise
  const int type_count = mixture.types;
  std::vector<double> counts(mixture.kind_count(), 1e-9);
  std::vector<double> pair_counts(mixture.kind_count() * type_count);
  std::vector<Point> sums(mixture.kind_count());
  std::vector<Point> squares(mixture.kind_count());
  for (const Layout& layout : layouts) {
    const std::vector<int> part_types = types.get_types(layout);
    for (int p = 0; p < mixture.part_count(); ++p) {
      const int parent = std::max(0, mixture.parts[p].parent);
      const Point offset = layout[p] - layout[parent];
      const Index k = mixture.kind(p, part_types[p]);
      ++counts[k];
      ++pair_counts[mixture.pair(p, part_types[p], part_types[parent])];
      sums[k] = sums[k] + offset;
      squares[k] = squares[k] + Point{offset.x * offset.x, offset.y * offset.y};
    }
  }
  mixture.weights.assign(mixture.weight_count(), 0);
  mixture.anchors.clear();
  mixture.allowed.clear();
  for (int p = 0; p < mixture.part_count(); ++p) {
    for (int type = 0; type < type_count; ++type) {
      const Index k = mixture.kind(p, type);
      const Point mean = mixture.anchors.emplace_back(sums[k] * (1 / counts[k]));
      const Point variance = squares[k] * (1 / counts[k]) - Point{mean.x * mean.x, mean.y * mean.y};
      float* spring = &mixture.weights[mixture.get_spring_offset(p, type)];
      spring[PartMixture::stiffness_x] = static_cast<float>(temperature / 2 / (variance.x + min_variance));
      spring[PartMixture::stiffness_y] = static_cast<float>(temperature / 2 / (variance.y + min_variance));
      for (int other = 0; other < type_count; ++other) {
        const double pair_count = pair_counts[mixture.pair(p, type, other)];
        const double parent_count = counts[mixture.kind(std::max(0, mixture.parts[p].parent), other)];
        mixture.allowed.push_back(pair_count > 0);
        mixture.weights[mixture.get_pair_offset(p, type, other)] =
            static_cast<float>(-temperature * std::log((pair_count + 1) / (parent_count / type_count + 1)));
      }
    }
  }
}

}  // namespace factorloom::pose
