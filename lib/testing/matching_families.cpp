#include <algorithm>
#include <numeric>

#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/distance.hpp"
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

AllDifferent::Unmatched unmatched_costs(Index rows, Index columns, EnergySource& source, Random& random) {
  const auto make_costs = [&](Index count) {
    return source.energies(random.chance(0.5) ? count : random.below(2));
  };
  return {make_costs(rows), make_costs(columns)};
}

Array random_weight(Random& random) {
  return random.chance(0.7) ? Array() : Array{random.between(0, 5) / 2.0};
}

Block add_dense_assignment(Model& model, EnergySource& source, Random& random) {
  const int columns = random.between(1, 5);
  const Block rows = model.add_block(random.between(1, 4), columns + random.below(2));
  source.set_unaries(model, rows);
  model.add(random.chance(0.6) ? whole(rows) : random_scope(model, rows.size(), random),
            AllDifferent(columns, unmatched_costs(rows.size(), columns, source, random)),
            random_weight(random));
  return rows;
}

Model dense_assignment(Random& random) {
  Model model;
  EnergySource source(random);
  add_dense_assignment(model, source, random);
  if (random.chance(0.3)) model.add_constant(source.finite());
  return model;
}

Model sparse_assignment(Random& random) {
  Model model;
  EnergySource source(random);
  const int rows = random.between(1, 5);
  std::vector<int> columns(random.between(3, 6));
  std::iota(columns.begin(), columns.end(), 0);
  AllDifferent::Candidates candidates{.starts = {0}};
  for (int row = 0; row < rows; ++row) {
    const int count = random.between(0, 3);
    random.shuffle(columns);
    candidates.columns.insert(candidates.columns.end(), columns.begin(), columns.begin() + count);
    candidates.starts.push_back(std::ssize(candidates.columns));
    const Variable variable = model.add_variable(std::max(1, count + random.below(2)));
    if (random.chance(0.5)) source.add_table(model, {variable});
  }
  if (random.chance(0.7)) candidates.costs = source.energies(std::ssize(candidates.columns));
  std::vector<Variable> scope(rows);
  std::iota(scope.begin(), scope.end(), 0);
  model.add(scope,
            AllDifferent(static_cast<int>(columns.size()), candidates,
                         unmatched_costs(rows, std::ssize(columns), source, random)),
            random_weight(random));
  return model;
}

// A tree or, with edges between the rows, a quadratic assignment problem.
Model assignment_with_edges(Random& random) {
  Model model;
  EnergySource source(random);
  const Block rows = add_dense_assignment(model, source, random);
  source.add_table(model, {rows[0], model.add_variable(2)});
  if (random.chance(0.5)) model.add(neighbours(rows), linear(source.finite()));
  return model;
}

Model overlapping_all_different(Random& random) {
  Model model;
  EnergySource source(random);
  for (Variable v = 0; v < 5; ++v) source.add_table(model, {model.add_variable(random.between(2, 4))});
  ScopeList scopes;
  for (int count = random.between(1, 4); count > 0; --count)
    scopes.append(random_scope(model, random.between(2, 4), random));
  model.add(scopes, AllDifferent(4));
  return model;
}

}  // namespace

void add_matching_families(std::vector<Family>& families) {
  families.insert(families.end(), {{"dense assignment", dense_assignment},
                                   {"sparse assignment", sparse_assignment},
                                   {"assignment with links", assignment_with_edges},
                                   {"overlapping all-different", overlapping_all_different}});
}

}  // namespace factorloom::testing
