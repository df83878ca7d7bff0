#include <algorithm>
#include <set>

#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "family_lists.hpp"

namespace factorloom::testing {
namespace {

using SharedPotential = std::shared_ptr<const Potential>;
using MakePotential = SharedPotential (*)(const std::vector<Label>&, EnergySource&, Random&);

Label common_label(const std::vector<Label>& label_counts, Random& random) {
  return random.below(std::ranges::min(label_counts));
}

SharedPotential random_cardinality(const std::vector<Label>& label_counts, EnergySource& source,
                                   Random& random) {
  const int arity = static_cast<int>(label_counts.size());
  const Label label = common_label(label_counts, random);
  const double violation = random.chance(0.7) ? infinity : source.finite();
  const int low = random.between(0, arity);
  const int kind = random.below(7);
  if (kind < 2)
    return std::make_shared<Cardinality>(
        count_between(low, random.between(low, arity + 1), label, violation));
  if (kind == 2) return std::make_shared<Cardinality>(parity(random.chance(0.5), label, violation));
  std::vector<double> costs = source.energies(arity + 1);
  const double scale = source.positive();
  for (int count = 0; count <= arity; ++count) {
    if (kind == 3) costs[count] = scale * (count - low) * (count - low);
    if (kind == 4) costs[count] = scale * std::min({2 * count, low, arity - count});
  }
  return std::make_shared<Cardinality>(cardinality(costs, label));
}

SharedPotential random_convexity(const std::vector<Label>& label_counts, EnergySource& source,
                                 Random& random) {
  const int lengths = random.chance(0.6) ? 0 : random.between(1, static_cast<int>(label_counts.size()) + 2);
  return std::make_shared<Convexity>(
      convexity({common_label(label_counts, random), random.chance(0.6), source.energies(lengths)}));
}

SharedPotential random_patterns(const std::vector<Label>& label_counts, EnergySource& source,
                                Random& random) {
  std::set<std::vector<Label>> distinct;
  for (int count = random.between(0, random.chance(0.5) ? 5 : 60); count > 0; --count) {
    std::vector<Label> pattern;
    for (const Label labels : label_counts) pattern.push_back(random.below(labels));
    distinct.insert(pattern);
  }
  std::vector<Label> patterns;
  for (const auto& pattern : distinct) patterns.insert(patterns.end(), pattern.begin(), pattern.end());
  const double others = random.chance(0.3) ? infinity : source.finite();
  return std::make_shared<SparsePattern>(std::ssize(label_counts), patterns,
                                         source.energies(std::ssize(distinct)), others);
}

/// A user-defined factor whose only capability is the MAP oracle.
class OracleOnly final : public Offering<MapOracle> {
 public:
  explicit OracleOnly(SharedPotential inner) : inner_(std::move(inner)) {}
  std::string name() const override { return "oracle"; }
  double energy(Index factor, Labels labels) const override { return inner_->energy(factor, labels); }
  double minimise(const CostedFactor& problem, std::span<Label> best) const override {
    return inner_->as<MapOracle>()->minimise(problem, best);
  }

 private:
  SharedPotential inner_;
};

SharedPotential random_any(const std::vector<Label>& label_counts, EnergySource& source, Random& random) {
  constexpr MakePotential makers[] = {random_cardinality, random_convexity, random_patterns};
  const SharedPotential potential = makers[random.below(3)](label_counts, source, random);
  return random.chance(0.3) ? std::make_shared<OracleOnly>(potential) : potential;
}

void add_factor(Model& model, const std::vector<Variable>& scope, MakePotential make, EnergySource& source,
                Random& random) {
  const Array weight = random.chance(0.7) ? Array() : Array({random.between(0, 4) / 2.0});
  model.add(scope, make(model.label_counts(scope), source, random), weight);
}

/// One factor, or two that share a variable, on variables with unequal label counts.
template <MakePotential make>
Model make_tree(Random& random) {
  Model model;
  EnergySource source(random);
  const bool binary = random.chance(0.5);
  for (int count = random.between(1, binary ? 9 : 5); count > 0; --count) {
    source.add_table(model, {model.add_variable(binary ? 2 : random.between(1, 5))});
  }
  const std::vector<Variable> all = random_scope(model, model.variable_count(), random);
  const auto joint = all.begin() + (random.chance(0.5) ? 0 : random.below(std::ssize(all)));
  add_factor(model, {joint, all.end()}, make, source, random);
  if (joint != all.begin()) add_factor(model, {all.begin(), joint + 1}, make, source, random);
  return model;
}

Model smooth_grid(const Shape& shape, Label labels, EnergySource& source, Random& random) {
  Model model;
  const Block block = model.add_block(shape, labels);
  source.set_unaries(model, block);
  model.add(neighbours(block), potts(random.chance(0.8) ? source.positive() : source.finite()));
  return model;
}

Model grid_with_count(Random& random) {
  EnergySource source(random);
  const Label labels = random.between(2, 3);
  const Shape grid = labels == 2 ? Shape{3, 3} : Shape{2, 3};
  Model model = smooth_grid(random.chance(0.3) ? Shape(6) : grid, labels, source, random);
  add_factor(model, random_scope(model, random.between(5, 12), random), random_cardinality, source, random);
  return model;
}

Model convex_grid(Random& random) {
  EnergySource source(random);
  Model model = smooth_grid({3, 3}, 2, source, random);
  model.add(listed(3, {0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 3, 6, 1, 4, 7, 2, 5, 8}),
            random_convexity({2, 2, 2}, source, random));
  return model;
}

Model parity_checks(Random& random) {
  Model model;
  EnergySource(random).set_unaries(model, model.add_block(9, 2));
  for (const bool odd : {false, true}) {
    ScopeList checks;
    for (int count = random.between(1, 3); count > 0; --count)
      checks.append(random_scope(model, random.between(2, 5), random));
    model.add(checks, parity(odd));
  }
  return model;
}

Model correspondence(Random& random) {
  Model model;
  EnergySource source(random);
  const int columns = random.between(3, 5);
  const Block rows = model.add_block(4, columns + random.below(2));
  source.set_unaries(model, rows);
  model.add(whole(rows),
            AllDifferent(columns, {source.energies(4), source.energies(random.chance(0.5) ? 0 : columns)}));
  for (int count = random.between(0, 4); count > 0; --count)
    source.add_table(model, random_scope(model, 2, random));
  if (random.chance(0.4))
    add_factor(model, random_scope(model, 4, random), random_cardinality, source, random);
  return model;
}

Model mixture(Random& random) {
  Model model;
  EnergySource source(random);
  const bool binary = random.chance(0.5);
  source.set_unaries(model, model.add_block(binary ? 9 : 6, binary ? 2 : 3));
  for (int count = random.between(2, 4); count > 0; --count) {
    add_factor(model, random_scope(model, random.between(2, 9), random), random_any, source, random);
  }
  for (int count = random.between(0, 3); count > 0; --count)
    source.add_table(model, random_scope(model, 2, random));
  return model;
}

}  // namespace

void add_higher_order_families(std::vector<Family>& families) {
  families.insert(families.end(), {{"tree of cardinality factors", make_tree<random_cardinality>},
                                   {"tree of convexity factors", make_tree<random_convexity>},
                                   {"tree of pattern factors", make_tree<random_patterns>},
                                   {"grid with a count", grid_with_count},
                                   {"convex rows and columns", convex_grid},
                                   {"parity checks", parity_checks},
                                   {"correspondence with pairwise terms", correspondence},
                                   {"mixture of higher-order factors", mixture}});
}

}  // namespace factorloom::testing
