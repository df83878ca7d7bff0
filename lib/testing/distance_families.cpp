#include "factorloom/factors/deformation.hpp"
#include "factorloom/factors/distance.hpp"
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

Distance random_distance(Random& random, double weight) {
  if (random.chance(0.3)) return potts(weight);
  return Distance({random.chance(0.5) ? Norm::linear : Norm::quadratic, weight,
                   random.chance(0.4) ? infinity : random.between(2, 9) / 2.0});
}

Model distances_on(const Shape& shape, Label labels, bool attractive, Random& random) {
  Model model;
  const Block block = model.add_block(shape, labels);
  EnergySource source(random);
  source.set_unaries(model, block);
  const Scopes scopes = random.chance(0.75) ? neighbours(block) : neighbours_and_diagonals(block);
  std::vector<double> weights(attractive && random.chance(0.5) ? 0 : scopes.factor_index_bound());
  for (double& weight : weights) weight = random.between(attractive ? 0 : -3, 3) / 2.0;
  model.add(scopes, random_distance(random, source.positive()), weights);
  return model;
}

Model chain(Random& random) { return distances_on(3, random.between(2, 13), random.chance(0.7), random); }

Model grid(Random& random) {
  const Label labels = random.between(3, 4);
  return distances_on({2, labels == 3 ? 3 : 2}, labels, true, random);
}

Model binary_grid(Random& random) {
  return distances_on(random.chance(0.3) ? Shape{2, 2, 2} : Shape{3, 3}, 2, random.chance(0.6), random);
}

Model graph(Random& random) {
  Model model;
  EnergySource source(random);
  for (Variable v = 0; v < 5; ++v) source.add_table(model, {model.add_variable(random.between(2, 4))});
  for (int count = random.between(3, 8); count > 0; --count) {
    model.add(random_scope(model, 2, random), random_distance(random, source.positive()));
  }
  return model;
}

Model potts_on_all_pairs(Random& random) {
  Model model;
  EnergySource source(random);
  const Block block = model.add_block(random.between(1, 5), random.between(2, 3));
  source.set_unaries(model, block);
  model.add(all_pairs(block), potts(source.finite()));
  if (random.chance(0.5)) model.add(all_pairs(block, model.add_block(2, 2)), potts(source.finite()));
  return model;
}

// As many labels as variables and no unaries, so that only the partition matters.
Model multicut(Random& random) {
  Model model;
  EnergySource source(random);
  const Label size = random.between(3, 5);
  model.add_block(size, size);
  for (int count = random.between(3, 12); count > 0; --count) {
    const std::vector<Variable> scope = random_scope(model, 2, random);
    std::vector<double> table(Index{size} * size, source.finite());
    const double equal = source.finite();
    for (Index label = 0; label < size; ++label) table[label * (size + 1)] = equal;
    if (random.chance(0.5)) {
      model.add_table(scope, table);
    } else {
      model.add(scope, potts(equal));
    }
  }
  return model;
}

// A star of three parts with types and rotations, on a line.
Model articulated_parts(Random& random) {
  Model model;
  EnergySource source(random);
  std::vector<Joint::Part> parts;
  for (Variable v = 0; v < 3; ++v) {
    parts.push_back({.axes = {2, random.between(2, 3)}, .types = random.between(1, 2)});
    source.set_unaries(model, model.add_block(Shape(), parts.back().labels()));
  }
  for (const Variable child : {1, 2}) {
    Joint joint{.first = parts[0], .second = parts[child], .pose_axes = 1, .periodic = {true, false}};
    for (Joint::Part* part : {&joint.first, &joint.second}) {
      for (Index pose = 0; pose < 2 * part->types; ++pose) part->offsets.push_back(random.between(-2, 2));
    }
    for (Index pair = 0; pair < joint.first.types * joint.second.types; ++pair) {
      joint.springs.push_back(
          {{source.positive(), source.positive()}, {0, random.uniform(-1, 1)}, source.energies(1)[0]});
    }
    model.add({0, child}, Deformation(joint));
  }
  return model;
}

// A flexible mixture: three parts on a plane, with a spring for each type of the child.
Model mixture_of_parts(Random& random) {
  Model model;
  EnergySource source(random);
  const Joint::Part part{.axes = {2, random.between(2, 3)}, .types = 2};
  for (Variable v = 0; v < 3; ++v) source.set_unaries(model, model.add_block(Shape(), part.labels()));
  for (const Variable child : {1, 2}) {
    Joint joint{.first = part, .second = part};
    for (Index type = 0; type < 2; ++type)
      joint.springs.push_back(
          {{source.positive(), source.positive()}, {random.uniform(-1, 1), random.uniform(-2, 2)}});
    joint.springs.insert(joint.springs.end(), {joint.springs[0], joint.springs[1]});
    for (Joint::Spring& spring : joint.springs) spring.bias = source.energies(1)[0];
    model.add({random.below(child), child}, Deformation(joint));
  }
  return model;
}

}  // namespace

void add_distance_families(std::vector<Family>& families) {
  families.insert(families.end(), {{"chain of distances", chain},
                                   {"grid of distances", grid},
                                   {"binary grid", binary_grid},
                                   {"mixture of parts", mixture_of_parts},
                                   {"articulated parts", articulated_parts},
                                   {"graph of distances", graph},
                                   {"multicut", multicut},
                                   {"Potts on all pairs", potts_on_all_pairs}});
}

}  // namespace factorloom::testing
