#include "factorloom/factors/lambda.hpp"
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

Model make_isolated_variables(Random& random, int min_count, int max_count) {
  Model model;
  for (int count = random.between(min_count, max_count); count > 0; --count) {
    model.add_variable(random.chance(0.1) ? 1 : random.between(2, 3));
  }
  return model;
}

// Each factor joins one variable of the forest to new ones. Some factors are duplicated or omitted.
Model forest(Random& random) {
  Model model = make_isolated_variables(random, 1, 7);
  EnergySource source(random);
  const std::vector<Variable> order = random_scope(model, model.variable_count(), random);
  for (Index next = 1; next < std::ssize(order);) {
    std::vector<Variable> scope{order[random.below(next)]};
    do {
      scope.push_back(order[next++]);
    } while (next < std::ssize(order) && random.chance(0.3));
    for (int copies = random.chance(0.1) ? 0 : random.chance(0.2) ? 2 : 1; copies > 0; --copies) {
      random.shuffle(scope);
      source.add_table(model, scope);
    }
  }
  for (const Variable v : order) {
    if (random.chance(0.7)) source.add_table(model, {v});
  }
  if (random.chance(0.3)) model.add_constant(source.finite());
  return model;
}

Model any_tables(Random& random) {
  Model model = make_isolated_variables(random, 0, 7);
  EnergySource source(random);
  for (int count = random.between(0, 10); count > 0; --count) {
    source.add_table(model, random_scope(model, random.between(0, 4), random));
  }
  return model;
}

Model pairwise_tables(Random& random) {
  Model model;
  const bool binary = random.chance(0.5);
  const Block block = model.add_block(random.between(2, binary ? 9 : 5), binary ? 2 : random.between(3, 4));
  EnergySource source(random);
  source.set_unaries(model, block);
  for (Index count = 2 * block.size(); count > 0; --count)
    source.add_table(model, random_scope(model, 2, random));
  return model;
}

Model shared_table_grid(Random& random) {
  Model model;
  const Label labels = random.between(2, 3);
  const Block grid = model.add_block({random.between(1, 5 - labels), 3}, labels);
  EnergySource source(random);
  source.set_unaries(model, grid);
  std::vector<double> weights(random.chance(0.5) ? 2 * grid.size() : 0);
  for (double& weight : weights) weight = random.between(0, 3) / 2.0;
  model.add(neighbours(grid), Table({labels, labels}, source.energies(Index{labels} * labels)), weights);
  return model;
}

// A chain of tables with enough labels to fill vectors.
Model many_label_chain(Random& random) {
  Model model;
  EnergySource source(random);
  for (const Label labels : {random.between(8, 13), random.between(8, 19), random.between(2, 9)})
    model.add_variable(labels);
  source.add_table(model, {0, 1});
  source.add_table(model, {2, 1});
  if (random.chance(0.3)) source.add_table(model, {2, 0});
  return model;
}

Model lambdas(Random& random) {
  Model model = make_isolated_variables(random, 3, 6);
  EnergySource source(random);
  const auto look_up = [values = source.energies(11)](Index factor, Labels labels) {
    for (const Label label : labels) factor = 3 * factor + label;
    return values[factor % std::ssize(values)];
  };
  std::vector<Variable> pairs;
  for (int count = random.between(1, 4); count > 0; --count) {
    for (const Variable v : random_scope(model, 2, random)) pairs.push_back(v);
  }
  model.add(listed(2, pairs), Lambda(look_up));
  model.add(random_scope(model, random.between(1, 3), random),
            Lambda([=](Labels labels) { return look_up(5, labels); }));
  return model;
}

}  // namespace

void add_table_families(std::vector<Family>& families) {
  families.insert(families.end(), {{"forest of tables", forest},
                                   {"tables of any arity", any_tables},
                                   {"pairwise tables", pairwise_tables},
                                   {"grid with a shared table", shared_table_grid},
                                   {"chain with many labels", many_label_chain},
                                   {"lambdas", lambdas}});
}

}  // namespace factorloom::testing
