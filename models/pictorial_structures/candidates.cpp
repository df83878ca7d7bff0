#include "candidates.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/solvers/best_labelings.hpp"

namespace factorloom::pose {
namespace {

Person make_person(const PartMixture& mixture, const FeatureMap& map, Labels labels, double energy) {
  std::vector<Point> positions;
  for (const auto& [type, cell] : get_placements(labels, map.shape()))
    positions.push_back(map.to_pixels({static_cast<double>(cell.x), static_cast<double>(cell.y)}));
  return {-energy / mixture.part_count(), mixture.get_pose(positions)};
}

// Returns the labels that are minimal within their 3 x 3 neighborhood of cells, by ascending energy.
std::vector<Label> find_local_optima(std::span<const double> energies, const FeatureMap& map) {
  std::vector<std::pair<double, Label>> best(map.cell_count(), {infinity, 0});
  for (Label label = 0; label < std::ssize(energies);) {
    for (auto& current : best) current = std::min(current, {energies[label], label}), ++label;
  }
  std::vector<Label> optima;
  for (Index y = 0; y < map.height; ++y) {
    for (Index x = 0; x < map.width; ++x) {
      const auto current = best[y * map.width + x];
      bool is_minimum = current.first < infinity;
      for (Index v = std::max<Index>(0, y - 1); v < std::min(map.height, y + 2); ++v) {
        for (Index u = std::max<Index>(0, x - 1); u < std::min(map.width, x + 2); ++u)
          is_minimum = is_minimum && current <= best[v * map.width + u];
      }
      if (is_minimum) optima.push_back(current.second);
    }
  }
  std::ranges::stable_sort(optima, {}, [&](Label label) { return energies[label]; });
  return optima;
}

}  // namespace

std::vector<Person> find_best_poses(const PartMixture& mixture, const Model& model, const FeatureMap& map,
                                    Index count, const Search& search) {
  std::vector<Person> people;
  if (search.solver != nullptr) {
    const Result result = search.solver->solve(model, {}, search.control);
    if (result.has_answer()) people.push_back(make_person(mixture, map, result.labels, result.energy));
    return people;
  }
  BestLabelings labelings(model, search.control);
  for (const Label root : find_local_optima(labelings.energies(), map)) {
    if (std::ssize(people) == count) break;
    people.push_back(make_person(mixture, map, labelings.given(root), labelings.energies()[root]));
  }
  return people;
}

std::vector<HeatMap> compute_joint_marginals(const PartMixture& mixture, const Model& model,
                                             const FeatureMap& map, const Search& search) {
  // Max-margin energies are far flatter than log probabilities, so the model is solved at a lower
  // temperature.
  constexpr float inverse_temperature = 4;
  Model scaled_model;
  for (const auto& [block, energies] : model.unaries()) {
    std::vector<float> scaled(energies.size());
    energies.read(0, scaled);
    for (float& energy : scaled) energy *= inverse_temperature;
    scaled_model.set_unaries(scaled_model.add_variable(block.labels), std::move(scaled));
  }
  for (const Group& group : model.groups())
    scaled_model.add(group.scopes, group.potential, {inverse_temperature});
  const TreeBp tree_bp;
  const Result result = (search.solver != nullptr ? *search.solver : tree_bp)
                            .solve(scaled_model, {.task = Task::marginals}, search.control);
  require(result.has_answer(), "{} found no marginals", result.solver);
  std::vector<HeatMap> maps(mixture.skeleton.size());
  for (int p = 0; p < mixture.part_count(); ++p) {
    const int joint = mixture.parts[p].joint;
    HeatMap& heat = maps[joint] = {mixture.skeleton.joints[joint].name, map.height, map.width,
                                   cell_size / map.scale, std::vector<float>(map.cell_count())};
    const std::span<const double> marginal = result.marginals[p];
    for (Index label = 0; label < std::ssize(marginal); ++label)
      heat.values[label % map.cell_count()] += static_cast<float>(marginal[label]);
  }
  return maps;
}

void refine_by_votes(Person& person, std::span<const Person> candidates) {
  constexpr double temperature = 0.1;
  constexpr double relative_radius = 0.07;
  const double radius = relative_radius * std::max(1.0, Box::around(person.pose).longer_side());
  std::vector<std::pair<const Pose*, double>> votes;
  for (const Person& candidate : candidates) {
    const double gap = (person.score - candidate.score) / temperature;
    if (gap >= 0 && gap < 5 && get_overlap(person.pose, candidate.pose) > 0.5)
      votes.emplace_back(&candidate.pose, std::exp(-gap));
  }
  if (votes.empty()) return;
  const auto kernel = [&](Point a, Point b) {
    return std::exp(-(a - b).squared_length() / (2 * radius * radius));
  };
  // Start from the candidate that agrees best with the others, which keeps the pose consistent.
  const auto support = [&](const auto& vote) {
    double total = 0;
    for (const auto& [pose, weight] : votes) {
      for (std::size_t j = 0; j < pose->size(); ++j) total += weight * kernel((*pose)[j], (*vote.first)[j]);
    }
    return total;
  };
  person.pose = *std::ranges::max(votes, {}, support).first;
  for (std::size_t j = 0; j < person.pose.size(); ++j) {
    Point sum;
    double total = 0;
    for (const auto& [pose, weight] : votes) {
      const double current = weight * kernel((*pose)[j], person.pose[j]);
      sum = sum + (*pose)[j] * current;
      total += current;
    }
    person.pose[j] = sum * (1 / total);
  }
}

}  // namespace factorloom::pose
