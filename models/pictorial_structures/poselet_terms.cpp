#include "poselet_terms.hpp"

#include <algorithm>
#include <numeric>

#include "poselet_responses.hpp"

namespace factorloom::pose {
namespace {

// Selected on a validation subset of the Leeds training images.
constexpr double position_strength = 0.05;
constexpr double type_strength = 0.03;
constexpr double pair_strength = 0.05;
constexpr double rest_strength = 0.5;
constexpr double min_probability = 0.02;  // of any position or type; bounds the effect of wrong poselets
constexpr double min_spread = 5;          // in pixels of the frame
constexpr Index votes_per_group = 24;

// A Gaussian sampled at the cells of one axis within 3.5 standard deviations of its center.
struct Gaussian1d {
  void set(Index size, double center, double spread) {
    const auto cell = [&](double at) {
      return static_cast<Index>(std::clamp<double>(std::ceil(at), 0, size));
    };
    first = cell(center - 3.5 * spread);
    values.resize(cell(center + 3.5 * spread) - first);
    for (Index i = 0; i < std::ssize(values); ++i) {
      const auto z = static_cast<float>((static_cast<double>(first + i) - center) / spread);
      values[i] = std::exp(-z * z / 2);
    }
  }

  Index first = 0;
  std::vector<float> values;
};

}  // namespace

PoseletTerms::PoseletTerms(const PartMixture& mixture, const Poselets& poselets, const Image& image,
                           const Similarity& frame)
    : mixture_(mixture), votes_(mixture.part_count()) {
  add_votes(poselets, image, frame);
  if (mixture.skeleton.is_symmetric()) add_votes(poselets, image, mirror_frame(frame));
  for (std::vector<Vote>& votes : votes_) {
    double total = 0;
    for (const Vote& vote : votes) total += vote.weight;
    for (Vote& vote : votes) vote.weight /= total;
  }
}

void PoseletTerms::add_votes(const Poselets& poselets, const Image& image, const Similarity& frame) {
  const PoseletView view(poselets, image, frame);
  const Similarity to_image = frame.inverse();
  for (std::size_t g = 0; g < poselets.groups.size(); ++g) {
    std::vector<int> parts = poselets.groups[g].parts;
    for (int& p : parts) p = frame.mirror ? mixture_.parts[p].mirror : p;
    std::vector<Activation> activations = view.activations()[g];
    const Index vote_count = std::min(votes_per_group, std::ssize(activations));
    std::ranges::partial_sort(activations, activations.begin() + vote_count, {}, &Activation::energy);
    activations.resize(vote_count);
    const auto likelihood = [&](const Activation& activation) {
      return std::exp(activations[0].energy - activation.energy);
    };
    const double total =
        std::transform_reduce(activations.begin(), activations.end(), 0.0, std::plus(), likelihood);

    for (const Activation& activation : activations) {
      std::vector<std::optional<Point>> positions(mixture_.part_count());
      for (std::size_t i = 0; i < parts.size(); ++i)
        positions[parts[i]] = to_image(activation.poselet->positions[i] + activation.shift);
      const auto link = [&](int p) -> std::optional<Point> {
        const int parent = p < 0 ? -1 : mixture_.parts[p].parent;
        return parent >= 0 && positions[p] && positions[parent]
                   ? std::optional(*positions[p] - *positions[parent])
                   : std::nullopt;
      };
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const double spread = std::hypot(activation.poselet->spreads[i], min_spread);
        // A group's vote is weighted by the precision with which it locates the part.
        votes_[parts[i]].push_back({likelihood(activation) / total / (spread * spread), *positions[parts[i]],
                                    spread * to_image.scale, link(parts[i]),
                                    link(mixture_.parts[parts[i]].parent)});
      }
    }
  }
}

// Returns the compatibility of each type with an offset from the parent, relative to the best type. All are 1
// if the offset is unknown.
std::vector<double> PoseletTerms::get_type_compatibility(int part, std::optional<Point> link,
                                                         double scale) const {
  constexpr double variance = 1;  // in cells squared
  std::vector<double> compatibility(mixture_.types, 1);
  if (!link) return compatibility;
  for (int type = 0; type < mixture_.types; ++type)
    compatibility[type] =
        (*link * (scale / cell_size) - mixture_.anchors[mixture_.kind(part, type)]).squared_length();
  const double nearest = std::ranges::min(compatibility);
  for (double& value : compatibility) value = std::exp((nearest - value) / (2 * variance));
  return compatibility;
}

void PoseletTerms::add_unaries(const FeatureMap& map, std::span<float> unaries) const {
  Gaussian1d vertical;
  Gaussian1d horizontal;
  for (int p = 0; p < mixture_.part_count(); ++p) {
    std::vector<float> positions(map.cell_count());
    std::vector<double> types(mixture_.types, min_probability);
    for (const Vote& vote : votes_[p]) {
      const Point center = map.to_cells(vote.position);
      const double spread = vote.spread * map.scale / cell_size;
      vertical.set(map.height, center.y, spread);
      horizontal.set(map.width, center.x, spread);
      for (Index y = 0; y < std::ssize(vertical.values); ++y) {
        const auto weight = static_cast<float>(vote.weight / min_probability) * vertical.values[y];
        float* row = positions.data() + (vertical.first + y) * map.width + horizontal.first;
        for (Index x = 0; x < std::ssize(horizontal.values); ++x) row[x] += weight * horizontal.values[x];
      }
      const std::vector<double> compatibility = get_type_compatibility(p, vote.link, map.scale);
      for (int type = 0; type < mixture_.types; ++type) types[type] += vote.weight * compatibility[type];
    }
    for (float& value : positions)
      value = value == 0 ? 0 : static_cast<float>(-position_strength) * std::log(1 + value);
    for (int type = 0; type < mixture_.types; ++type) {
      const auto energy = static_cast<float>(-type_strength * std::log(types[type]));
      float* row = &unaries[mixture_.kind(p, type) * map.cell_count()];
      for (Index i = 0; i < std::ssize(positions); ++i) row[i] += positions[i] + energy;
    }
  }
}

void PoseletTerms::adapt(std::span<Joint> joints, double scale) const {
  const int types = mixture_.types;
  for (int p = 1; p < mixture_.part_count(); ++p) {
    std::vector<double> pairs(Index{types} * types, min_probability);
    std::vector<double> support(types, 10 * min_probability);
    std::vector<Point> shifts(types);
    for (const Vote& vote : votes_[p]) {
      if (!vote.link) continue;
      const std::vector<double> child = get_type_compatibility(p, vote.link, scale);
      const std::vector<double> parents =
          get_type_compatibility(mixture_.parts[p].parent, vote.parent_link, scale);
      for (int type = 0; type < types; ++type) {
        const double weight = vote.weight * child[type];
        support[type] += weight;
        shifts[type] = shifts[type] +
                       (*vote.link * (scale / cell_size) - mixture_.anchors[mixture_.kind(p, type)]) * weight;
        for (int other = 0; other < types; ++other) pairs[other * types + type] += weight * parents[other];
      }
    }
    for (int pair = 0; pair < types * types; ++pair) {
      Joint::Spring& spring = joints[p - 1].springs[pair];
      const Point shift = shifts[pair % types] * (rest_strength / support[pair % types]);
      spring.rest[0] += shift.y;
      spring.rest[1] += shift.x;
      spring.bias -= pair_strength * std::log(pairs[pair]);
    }
  }
}

}  // namespace factorloom::pose
