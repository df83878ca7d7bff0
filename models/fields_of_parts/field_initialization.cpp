#include "field_initialization.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "factorloom/models/field_learning.hpp"
#include "factorloom/solvers/tree_bp.hpp"

namespace factorloom::pose {
namespace {

// Returns the placement with the types that minimize the mixture's pairwise energy at these positions.
fields::Placement assign_types(const PartMixture& mixture, std::span<const Joint> joints,
                               std::span<const Point> positions) {
  Model model;
  model.add_block(mixture.part_count(), mixture.types);
  for (int p = 1; p < mixture.part_count(); ++p) {
    const Point shift = positions[p] - positions[mixture.parts[p].parent];
    std::vector<double> energies;
    for (const auto& [stiffness, rest, bias] : joints[p - 1].springs) {
      energies.push_back(std::min(bias, 100.0) + stiffness[0] * std::pow(shift.y - rest[0], 2) +
                         stiffness[1] * std::pow(shift.x - rest[1], 2));
    }
    model.add_table({mixture.parts[p].parent, p}, energies);
  }
  const std::vector<Label> types = TreeBp().solve(model).labels;
  fields::Placement placement;
  for (int p = 0; p < mixture.part_count(); ++p)
    placement.push_back({types[p], positions[p].y, positions[p].x});
  return placement;
}

std::vector<fields::Placement> sample_placements(const PartMixture& mixture, const Augmenter& people,
                                                 Random& random) {
  const std::vector<Joint> joints = mixture.joints();
  std::vector<fields::Placement> placements;
  for (Index i = 0; i < std::min<Index>(3000, 20 * people.size()); ++i) {
    const Pose pose = people.draw_pose(random.below(people.size()), random);
    const fields::Placement original = assign_types(mixture, joints, mixture.get_part_positions(pose));
    placements.push_back(original);
    if (!mixture.skeleton.is_symmetric()) continue;
    fields::Placement& mirrored = placements.emplace_back(original.size());
    for (int p = 0; p < mixture.part_count(); ++p)
      mirrored[mixture.parts[p].mirror] = {mixture.mirror_type(p, original[p].type), original[p].y,
                                           -original[p].x};
  }
  return placements;
}

int get_mirror_type(const fields::FieldsOfParts& fields, int part, int type) {
  const auto& original = fields.parts[part];
  return original.twin == part && type >= 0 && (type ^ 1) < original.types ? type ^ 1 : type;
}

// Appends the mirror index of each term parameter. A term without a mirror image maps to itself.
void add_term_mirror_indices(const fields::FieldsOfParts& fields, std::vector<Index>& mirror_indices) {
  using Key = std::array<double, 8>;
  std::map<Key, Index> indices;
  std::vector<Key> mirrored;
  for (const auto& link : fields.links) {
    for (const FieldPairs::Term& term : link.terms) {
      const auto key = [&](int a, int b, int s, int t, int dx) {
        return Key{link.width, link.colour_width, 1.0 * a,       1.0 * b,
                   1.0 * s,    1.0 * t,           1.0 * term.dy, 1.0 * dx};
      };
      indices[key(link.first, link.second, term.first_layer, term.second_layer, term.dx)] =
          std::ssize(mirror_indices) + 3 * std::ssize(mirrored);
      mirrored.push_back(key(fields.parts[link.first].twin, fields.parts[link.second].twin,
                             get_mirror_type(fields, link.first, term.first_layer),
                             get_mirror_type(fields, link.second, term.second_layer), -term.dx));
    }
  }
  for (const Key& key : mirrored) {
    const auto direct = indices.find(key);
    const auto transposed = indices.find({key[0], key[1], key[3], key[2], key[5], key[4], -key[6], -key[7]});
    const Index swap = direct == indices.end() && transposed != indices.end() ? 1 : 0;
    const Index offset = direct != indices.end() ? direct->second
                         : swap == 1             ? transposed->second
                                                 : std::ssize(mirror_indices);
    mirror_indices.insert(mirror_indices.end(), {offset, offset + 1 + swap, offset + 2 - swap});
  }
}

}  // namespace

PoseFields make_fields_from_mixture(const PartMixture& mixture, const Augmenter& people, Random& random) {
  PoseFields model{mixture.skeleton, mixture.window, mixture.height};
  for (const float energy : mixture.filters()) model.filters.push_back(-energy);
  for (const Part& part : mixture.parts)
    model.fields.parts.push_back({mixture.types, part.parent, part.mirror});
  link_by_displacement(model.fields, sample_placements(mixture, people, random));

  const FilterBank bank(model.window, model.filters);
  std::vector<fields::Maps> samples;
  for (int i = 0; i < 12; ++i) {
    const Image image = people.render(random.below(people.size()), random).image;
    for (const bool mirror : {false, true}) {
      const Image transformed =
          warp(image, {.mirror = mirror, .shift = {mirror ? static_cast<double>(image.width - 1) : 0, 0}},
               image.height, image.width);
      samples.push_back(
          model.compute_maps(bank, transformed, extract_features(transformed, model.window.octaves())));
    }
  }
  calibrate(model.fields, samples);
  return model;
}

MirrorMap::MirrorMap(const PoseFields& model) {
  const auto& parts = model.fields.parts;
  std::vector<Index> first_kind{0};
  for (const auto& part : parts) first_kind.push_back(first_kind.back() + part.types);
  const auto has_mirror_part = [&](const auto& part) {
    return part.twin >= 0 && parts[part.twin].types == part.types;
  };
  if (!std::ranges::all_of(parts, has_mirror_part)) {
    mirror_indices.resize(parameters_of(model.fields).size() + model.filters.size());
    std::iota(mirror_indices.begin(), mirror_indices.end(), 0);
    signs.assign(mirror_indices.size(), 1);
    return;
  }
  for (int p = 0; p < std::ssize(parts); ++p) {
    const Index offset = first_kind[parts[p].twin] + 2 * Index{parts[p].twin};
    mirror_indices.insert(mirror_indices.end(), {offset, offset + 1});
    for (int type = 0; type < parts[p].types; ++type)
      mirror_indices.push_back(offset + 2 + get_mirror_type(model.fields, p, type));
  }
  add_term_mirror_indices(model.fields, mirror_indices);
  signs.assign(mirror_indices.size(), 1);

  // Mirroring a patch of 1-based indices gives the permutation and the signs of the filter weights.
  std::vector<float> indices(model.window.size());
  std::iota(indices.begin(), indices.end(), 1);
  model.window.mirror(indices);
  const Index first_filter = std::ssize(mirror_indices);
  for (int p = 0; p < std::ssize(parts); ++p) {
    for (int type = 0; type < parts[p].types; ++type) {
      const Index offset =
          first_filter +
          (first_kind[parts[p].twin] + get_mirror_type(model.fields, p, type)) * std::ssize(indices);
      for (const float index : indices) {
        mirror_indices.push_back(offset + std::lround(std::abs(index)) - 1);
        signs.push_back(index > 0 ? 1 : -1);
      }
    }
  }
}

}  // namespace factorloom::pose
