// Small random models for the solvers that use cuts, and their optima by enumeration.
#pragma once

#include <functional>

#include "factorloom/factors/distance.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/solver.hpp"
#include "support.hpp"

namespace factorloom {

/// Draws integer costs with many ties, real costs, or real costs that range from 1e-12 to 1e12 in one model.
class Costs {
 public:
  Costs(Random& random, int kind) : random_(random), kind_(kind % 3) {}
  double draw_cost() {
    if (kind_ == 0) return random_.below(4);
    return random_.uniform() * (kind_ == 1 ? 1 : std::pow(1e4, random_.between(-3, 3)));
  }
  /// Returns `size` costs, each of which is infinite with probability `forbidden_fraction`.
  std::vector<double> draw_costs(Index size, double forbidden_fraction = 0.03) {
    std::vector<double> values(size);
    for (double& value : values) value = random_.chance(forbidden_fraction) ? infinity : draw_cost();
    return values;
  }

 private:
  Random& random_;
  int kind_;
};

inline std::vector<Variable> draw_scope(Random& random, Variable count, int arity) {
  std::vector<Variable> scope(count);
  for (Variable v = 0; v < count; ++v) scope[v] = v;
  random.shuffle(scope);
  scope.resize(arity);
  return scope;
}

inline Evidence draw_evidence(Random& random, const Model& model) {
  const Variable v = random.below(model.variable_count());
  return random.chance(0.3) ? Evidence{{v, random.below(model.label_count(v))}} : Evidence{};
}

/// Returns the minimum energy of the labelings that `allowed(variable, label)` admits, by enumeration.
inline double find_min_energy(const Model& model, const std::function<bool(Variable, Label)>& allowed) {
  std::vector<std::vector<Label>> choices(model.variable_count());
  std::vector<Label> counts;
  for (Variable v = 0; v < model.variable_count(); ++v) {
    for (Label label = 0; label < model.label_count(v); ++label) {
      if (allowed(v, label)) choices[v].push_back(label);
    }
    if (choices[v].empty()) return infinity;
    counts.push_back(static_cast<Label>(choices[v].size()));
  }
  std::vector<Label> chosen(counts.size());
  std::vector<Label> labels(counts.size());
  double minimum = infinity;
  do {
    for (std::size_t v = 0; v < labels.size(); ++v) labels[v] = choices[v][chosen[v]];
    minimum = std::min(minimum, model.energy(labels));
  } while (next_labeling(chosen, counts));
  return minimum;
}

inline bool agrees_with_evidence(const Evidence& evidence, Variable v, Label label) {
  return std::ranges::none_of(evidence, [&](const Observation& observation) {
    return observation.variable == v && observation.label != label;
  });
}

inline double find_optimum(const Model& model, const Evidence& evidence = {}) {
  return find_min_energy(model,
                         [&](Variable v, Label label) { return agrees_with_evidence(evidence, v, label); });
}

/// The tolerance is relative to `expected`, with no absolute term.
inline bool is_near(double energy, double expected, double tolerance = 1e-10) {
  return energy == expected || std::abs(energy - expected) <= tolerance * std::abs(expected);
}

inline void check_exact(const Result& result, double expected) {
  CAPTURE(result.energy);
  CAPTURE(result.energy - expected);
  CHECK(to_string(result.status) == to_string(expected == infinity ? Status::infeasible : Status::exact));
  CHECK(is_near(result.energy, expected));
}

/// A grid with unaries, and each of these potentials on one of several kinds of stencil.
inline Model make_random_grid(Random& random, Costs& costs, const Shape& shape, Label labels,
                              const std::vector<std::shared_ptr<const Potential>>& potentials) {
  Model model;
  const Block block = model.add_block(shape, labels);
  model.set_unaries(block, costs.draw_costs(block.size() * labels, 0.3 / static_cast<double>(block.size())));
  for (const auto& potential : potentials) {
    Scopes scopes = random.chance(0.5) ? neighbours(block) : neighbours_and_diagonals(block);
    if (random.chance(0.2)) scopes = Stencil{block, {{-1, 1}, {0, -2}, {1000, 0}}};
    const Index count = scopes.factor_index_bound();
    model.add(std::move(scopes), potential, random.chance(0.7) ? Array(costs.draw_costs(count, 0)) : Array());
  }
  return model;
}

/// Returns the same energy function with one table per factor, as a model file stores it.
inline Model convert_to_tables(const Model& model) {
  Model tables;
  for (const Label count : model.label_counts()) tables.add_variable(count);
  for (const auto& [block, energies] : model.unaries()) {
    std::vector<double> row(block.label_count());
    for (Index site = 0; site < block.size(); ++site) {
      energies.read(site * block.label_count(), row);
      tables.add_table({block[site]}, row);
    }
  }
  for (const Group& group : model.groups()) {
    group.scopes.for_each([&](Index factor, Scope scope) {
      const std::vector<Label> counts = model.label_counts(scope);
      std::vector<Label> labels(scope.size());
      std::vector<double> table;
      do {
        table.push_back(group.energy(factor, labels));
      } while (next_labeling(labels, counts));
      tables.add_table(scope, table);
    });
  }
  return tables;
}

}  // namespace factorloom
