#include "factorloom/testing/families.hpp"

#include <numeric>

#include "family_lists.hpp"

namespace factorloom::testing {

EnergySource::EnergySource(Random& random)
    : random_(random),
      is_integer_(random.chance(0.35)),
      scale_(random.chance(0.75) ? 1 : std::pow(10, random.between(-12, 12))),
      forbidden_probability_(random.chance(0.6) ? 0 : random.uniform(0, 0.3)) {
  Random penalty_random(Random(random).next(), 1);
  if (scale_ <= 1 && penalty_random.chance(0.5)) penalty_ = std::pow(10, penalty_random.between(6, 12));
}

double EnergySource::positive() {
  return penalty_ < infinity && random_.chance(forbidden_probability_) ? penalty_ : std::abs(finite());
}

double EnergySource::finite() {
  return scale_ * (is_integer_ ? random_.between(-2, 3) : random_.uniform(-2, 2));
}

std::vector<double> EnergySource::energies(Index count) {
  std::vector<double> values(count);
  for (double& value : values) value = random_.chance(forbidden_probability_) ? penalty_ : finite();
  return values;
}

void EnergySource::add_table(Model& model, const std::vector<Variable>& scope) {
  model.add_table(scope, energies(static_cast<Index>(table_size(model.label_counts(scope)))));
}

void EnergySource::set_unaries(Model& model, const Block& block) {
  const std::vector<double> values = energies(block.size() * block.label_count());
  model.set_unaries(
      block, random_.chance(0.5) ? Array(values) : Array(std::vector<float>(values.begin(), values.end())));
}

std::vector<Variable> random_scope(const Model& model, Index count, Random& random) {
  std::vector<Variable> variables(model.variable_count());
  std::iota(variables.begin(), variables.end(), 0);
  random.shuffle(variables);
  variables.resize(std::min(count, std::ssize(variables)));
  return variables;
}

std::vector<Family> builtin_families() {
  std::vector<Family> families;
  add_table_families(families);
  add_matching_families(families);
  add_distance_families(families);
  add_cut_families(families);
  add_gaussian_families(families);
  add_higher_order_families(families);
  return families;
}

}  // namespace factorloom::testing
