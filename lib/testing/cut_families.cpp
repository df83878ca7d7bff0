// Models for the cut solvers. They use plain tables, so that the solvers must detect their structure.
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

// Each term adds a cost unless a subset of the variables has one label, after some labels are flipped.
Model submodular_tables(Random& random) {
  Model model;
  EnergySource source(random);
  const Block block = model.add_block(random.between(3, 9), 2);
  source.set_unaries(model, block);
  const std::uint64_t flips = random.chance(0.5) ? random.next() : 0;
  for (int count = random.between(2, 12); count > 0; --count) {
    const std::vector<Variable> scope = random_scope(model, random.between(2, 3), random);
    int flipped = 0;
    for (const Variable v : scope) flipped = flipped << 1 | static_cast<int>(flips >> v & 1);
    std::vector<double> table(Index{1} << scope.size(), source.finite());
    const auto size = static_cast<int>(table.size());
    for (int term = 0; term < 3; ++term) {
      const int set = random.between(1, size - 1);
      const int all = random.chance(0.5) ? set : 0;
      const double cost = random.chance(0.02) ? infinity : source.positive();
      for (int x = 0; x < size; ++x) table[x ^ flipped] += (x & set) == all ? 0 : cost;
    }
    model.add_table(scope, table);
  }
  return model;
}

Model any_binary_tables(Random& random) {
  Model model;
  EnergySource source(random);
  source.set_unaries(model, model.add_block(random.between(4, 10), 2));
  const int max_arity = random.chance(0.6) ? 2 : 4;
  for (int count = random.between(4, 18); count > 0; --count) {
    source.add_table(model, random_scope(model, random.between(2, max_arity), random));
  }
  return model;
}

// The energy of each pair is a power of the distance between points that represent its labels.
Model powers_of_distances(double power, bool ordered, Random& random) {
  Model model;
  EnergySource source(random);
  for (Variable v = 0; v < 5; ++v) source.add_table(model, {model.add_variable(random.between(1, 5))});
  for (int count = random.between(3, 9); count > 0; --count) {
    const std::vector<Variable> scope = random_scope(model, 2, random);
    std::vector<double> points{0, 1, 2, 4, 5};
    if (!ordered) random.shuffle(points);
    const double weight = source.positive();
    const double max_distance = power > 1 && random.chance(0.2) ? 2 : infinity;
    std::vector<double> table;
    for (Label a = 0; a < model.label_count(scope[0]); ++a) {
      for (Label b = 0; b < model.label_count(scope[1]); ++b) {
        const double distance = std::abs(points[a] - points[b]);
        table.push_back(distance > max_distance ? infinity : weight * std::pow(distance, power));
      }
    }
    model.add_table(scope, table);
  }
  return model;
}

}  // namespace

void add_cut_families(std::vector<Family>& families) {
  families.insert(
      families.end(),
      {{"submodular tables", submodular_tables},
       {"binary tables", any_binary_tables},
       {"metric tables", [](Random& random) { return powers_of_distances(0.5, false, random); }},
       {"semi-metric tables", [](Random& random) { return powers_of_distances(2, false, random); }},
       {"convex tables", [](Random& random) { return powers_of_distances(1.5, true, random); }}});
}

}  // namespace factorloom::testing
