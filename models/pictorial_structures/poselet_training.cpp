// Within each group, the activation that is closest to the ground truth must outscore every other by a margin
// proportional to its error.
#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "part_types.hpp"
#include "poselet_responses.hpp"
#include "svm_training_loop.hpp"

namespace factorloom::pose {
namespace {

// Returns the part groups: each limb with its torso joint, each pair of limbs, and the entire body. Only one
// of two mirrored limbs is listed, since the poselets also run on the mirror image.
std::vector<std::vector<int>> get_part_groups(const PartMixture& mixture) {
  const std::vector<int> torso = get_torso_joints(mixture.skeleton);
  std::vector<std::vector<int>> limbs;
  std::vector<int> limb_indices(mixture.part_count(), -1);
  for (int p = 1; p < mixture.part_count(); ++p) {
    const Part& part = mixture.parts[p];
    if (std::ranges::count(torso, part.joint) > 0) continue;
    if ((limb_indices[p] = limb_indices[part.parent]) < 0) {
      limb_indices[p] = static_cast<int>(limbs.size());
      limbs.push_back({part.parent});
    }
    limbs[limb_indices[p]].push_back(p);
  }
  std::vector<std::vector<int>> groups;
  for (const std::vector<int>& limb : limbs) {
    const int mirror_part = mixture.parts[limb[1]].mirror;
    if (mirror_part >= 0 && mirror_part < limb[1]) continue;
    groups.push_back(limb);
    if (mirror_part <= limb[1]) continue;
    std::vector<int>& both = groups.emplace_back(limb);
    for (const int p : limb) {
      if (mixture.parts[p].mirror != p) both.push_back(mixture.parts[p].mirror);
    }
  }
  std::vector<int>& body = groups.emplace_back(mixture.part_count());
  std::iota(body.begin(), body.end(), 0);
  return groups;
}

// A person in a torso frame that is perturbed to simulate detection errors.
struct FramedPerson {
  FramedPerson(const PartMixture& mixture, const Poselets& poselets, const Pose& pose, Random& random) {
    const double noise = 3 * get_total_link_length(pose, mixture.skeleton) / poselets.length;
    Pose perturbed = pose;
    for (Point& joint : perturbed) joint = joint + Point{random.normal(), random.normal()} * noise;
    frame = fit_torso_frame(perturbed, mixture.skeleton, poselets);
    const double zoom = std::exp(0.06 * random.normal());
    frame.scale *= zoom;
    frame.shift = frame.shift * zoom;
    if (mixture.skeleton.is_symmetric() && random.chance(0.5)) frame = mirror_frame(frame);
    layout = mixture.get_part_positions(frame(pose, mixture.skeleton));
  }

  Similarity frame;
  Layout layout;
};

void fit_torso(const PartMixture& mixture, const Augmenter& people, Poselets& poselets) {
  const Skeleton& skeleton = mixture.skeleton;
  poselets.torso.resize(get_torso_joints(skeleton).size());
  const double example_weight = 1 / static_cast<double>(people.size());
  for (Index i = 0; i < people.size(); ++i) {
    for (const bool mirror : {false, skeleton.is_symmetric()}) {
      const Pose pose =
          Similarity{.scale = people.scale(i), .mirror = mirror}(people.original(i).pose, skeleton);
      const std::vector<Point> torso = get_centered_torso(pose, skeleton);
      for (std::size_t j = 0; j < torso.size(); ++j)
        poselets.torso[j] = poselets.torso[j] + torso[j] * (example_weight / 2);
      poselets.length += get_total_link_length(pose, skeleton) * example_weight / 2;
    }
  }
}

// A poselet is evaluated at several shifts, so its shape has more weight than its position.
Poselets::Group cluster_group(const std::vector<int>& parts, std::span<const Layout> layouts, int count,
                              Random& random) {
  constexpr double position_weight = 0.5;
  std::vector<Descriptor> samples;
  for (const Layout& layout : layouts) {
    std::vector<Point> positions;
    for (const int p : parts) positions.push_back(layout[p]);
    const Point ignored = get_centroid(positions) * (1 - position_weight);
    Descriptor& sample = samples.emplace_back();
    for (const Point position : positions)
      sample.insert(sample.end(), {position.x - ignored.x, position.y - ignored.y});
  }
  const Clusters clusters(samples, choose_seeds(samples, count, false, random));
  Poselets::Group group{parts,
                        std::vector<Poselets::Poselet>(count, {{}, std::vector<double>(parts.size())})};
  std::vector<double> members(count, 1);
  for (const Descriptor& sample : samples) {
    const int k = clusters.find_nearest(sample);
    ++members[k];
    for (std::size_t i = 0; i < sample.size(); ++i)
      group.poselets[k].spreads[i / 2] += std::pow(sample[i] - clusters.centers[k][i], 2) / 2;
  }
  for (int k = 0; k < count; ++k) {
    auto& [positions, spreads] = group.poselets[k];
    for (std::size_t i = 0; i < parts.size(); ++i)
      positions.push_back({clusters.centers[k][2 * i], clusters.centers[k][2 * i + 1]});
    const Point ignored = get_centroid(positions) * (1 / position_weight - 1);
    for (Point& position : positions) position = position + ignored;
    for (double& spread : spreads) spread = std::sqrt(spread / members[k]);
  }
  return group;
}

// The hinge loss is averaged over the hardest negatives, which converges faster than using only the worst
// one.
void add_group_violation(const Poselets::Group& group, std::span<const Activation> activations,
                         const Layout& layout, PoseletView& view, Violation& violation) {
  constexpr Index hard_negative_count = 8;
  constexpr double max_distance = 16;  // in pixels; the distance at which a part's error is 1
  std::vector<double> errors;
  for (const Activation& activation : activations) {
    double error = 0;
    for (std::size_t i = 0; i < group.parts.size(); ++i)
      error += std::min(
          1.0,
          (activation.poselet->positions[i] + activation.shift - layout[group.parts[i]]).squared_length() /
              (max_distance * max_distance));
    errors.push_back(error / static_cast<double>(group.parts.size()));
  }
  const Index best = std::ranges::min_element(errors) - errors.begin();
  const auto hinge = [&](Index i) {
    return 2 * (errors[i] - errors[best]) + activations[best].energy - activations[i].energy;
  };
  std::vector<Index> order(activations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + hard_negative_count, std::greater(), hinge);
  double violated = 0;
  for (const Index i : std::span(order).first(hard_negative_count)) {
    if (hinge(i) <= 0) break;
    violated += 1.0 / hard_negative_count;
    violation.loss += 2 * (errors[i] - errors[best]) / hard_negative_count;
    violation.difference.add(activations[i].first_weight, view.get_features(activations[i].cell),
                             -1.0 / hard_negative_count);
  }
  violation.difference.add(activations[best].first_weight, view.get_features(activations[best].cell),
                           violated);
}

Poselets make_initial_poselets(const PartMixture& mixture, const Augmenter& people, int count,
                               Random& random) {
  constexpr int layout_count = 6000;
  Poselets poselets{.window = {{{7, 7, 1}, {5, 5, 2}}}};
  fit_torso(mixture, people, poselets);
  std::vector<Layout> layouts;
  for (int i = 0; i < layout_count; ++i)
    layouts.push_back(
        FramedPerson(mixture, poselets, people.original(random.below(people.size())).pose, random).layout);
  for (const std::vector<int>& parts : get_part_groups(mixture)) {
    const int group_size = parts.size() <= 2   ? (count + 4) / 5
                           : parts.size() <= 5 ? count
                                               : count + count / 2;
    poselets.groups.push_back(cluster_group(parts, layouts, group_size, random));
    poselets.weights.resize(poselets.weights.size() + group_size * poselets.weights_per_poselet());
  }
  return poselets;
}

// Returns the mixture of `training.start`, or else that of the checkpoint, or else trains one.
PartMixture get_base_mixture(const Training& training, const PictorialOptions& options) {
  if (training.start) return PartMixture::from_weights(*training.start);
  if (training.checkpoint && training.checkpoint->arrays.contains("anchors"))
    return PartMixture::from_weights(*training.checkpoint);
  return train_pictorial(training, options);
}

}  // namespace

void PoseletOptions::read(OptionReader& reader) {
  mixture.read(reader);
  reader.read("poselets", poselets, "the number of poselets per limb", {1, 500});
  reader.read("poselet_passes", passes, "the number of passes over the labeled people", {1, 10000});
}

Weights train_poselets(const Training& training, const PoseletOptions& options) {
  validate_options(options);
  // The mixture is rounded to the file's precision, so that a resumed run uses the same values.
  Weights file = get_base_mixture(training, options.mixture).to_weights();
  const PartMixture mixture = PartMixture::from_weights(file);
  const Augmenter people(training.examples, training.skeleton, mixture.height);
  Random random(training.seed);
  Poselets poselets = make_initial_poselets(mixture, people, static_cast<int>(options.poselets), random);

  const SvmTrainingLoop loop{
      .name = "poselets",
      .passes = options.passes,
      .batch_size = 16,
      .terms = static_cast<double>(poselets.groups.size()),
      .set_weights = [&](const std::vector<float>& weights) { poselets.weights = weights; },
      .violation =
          [&](Index example, Random& example_random) {
            const auto& [image, pose] = people.original(example);
            const FramedPerson person(mixture, poselets, pose, example_random);
            PoseletView view(poselets, image, person.frame);
            Violation violation;
            for (std::size_t g = 0; g < poselets.groups.size(); ++g)
              add_group_violation(poselets.groups[g], view.activations()[g], person.layout, view, violation);
            return violation;
          }};
  loop.run_passes(StructuredSvm(std::ssize(poselets.weights), {.regularisation = 0.002, .first_step = 0.04}),
                  training, file);
  poselets.add_to(file);
  return file;
}

}  // namespace factorloom::pose
