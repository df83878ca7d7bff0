#include "factorloom/solvers/total_variation.hpp"

#include <numeric>

#include "factorloom/factors/distance.hpp"
#include "factorloom/testing/kit.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

void add_squared_errors(Model& model, const Block& block, Random& random) {
  std::vector<Variable> variables(block.size());
  std::iota(variables.begin(), variables.end(), 0);
  if (random.chance(0.3)) random.shuffle(variables);
  std::vector<float> targets(block.size());
  std::vector<double> weights(block.size());
  for (float& target : targets) target = static_cast<float>(random.between(-2, 2 * block.label_count())) / 2;
  for (double& weight : weights) weight = random.below(4);
  model.add(listed(1, variables), SquaredError(targets), weights);
}

// Convex rows with ties, some of which forbid their first or last labels.
void set_convex_unaries(Model& model, const Block& block, Random& random) {
  std::vector<double> unaries;
  for (Index site = 0; site < block.size(); ++site) {
    const int first = random.chance(0.3) ? random.below(3) : 0;
    const int end = block.label_count() - (random.chance(0.3) ? random.below(3) : 0);
    double energy = 0;
    double slope = random.between(-5, 1);
    for (Label label = 0; label < block.label_count(); ++label) {
      energy += slope += random.below(3);
      unaries.push_back(label >= first && label < end ? energy : infinity);
    }
  }
  model.set_unaries(block, unaries);
}

Model make_convex_grid(Random& random) {
  Model model;
  const Block block = model.add_block({random.between(1, 2), 2}, random.between(1, 7));
  const int variant = random.below(3);
  if (variant != 0) add_squared_errors(model, block, random);
  if (variant != 1) set_convex_unaries(model, block, random);
  const Scopes edges = random.chance(0.5) ? neighbours(block) : neighbours_and_diagonals(block);
  std::vector<double> weights(random.chance(0.5) ? edges.factor_index_bound() : 0);
  for (double& weight : weights) weight = random.uniform(0, 2);
  model.add(edges, linear(random.uniform(0, 3)), weights);
  return model;
}

}  // namespace

TEST_CASE("TotalVariation: equals enumeration on grids with convex unaries") {
  CHECK(testing::test_solver(TotalVariation(), {{"convex grids", make_convex_grid}}, 150) >= 150);
}

TEST_CASE("TotalVariation: after a timeout, each label minimizes its unary") {
  Model model;
  const Block block = model.add_block(3, 1000);
  model.add(listed(1, {0, 1, 2}), SquaredError({-4, 321.4F, 2000}));
  model.add(neighbours(block), linear(50));
  const Result result = TotalVariation().solve(model, {}, {.time_limit = 0});
  CHECK(result.status == Status::approximate);
  CHECK(result.stopped_by == Stop::time);
  CHECK(result.labels == std::vector{0, 321, 999});
}

TEST_CASE("TotalVariation: nonconvex unaries, truncated costs and invalid targets are rejected") {
  Model model;
  const Block block = model.add_block(2, 3);
  const GroupId edges = model.add(neighbours(block), linear(1));
  model.set_unaries(block, {0, 0, 1, 0, 1, 0});
  CHECK_FAILS("variable 1 are not convex", TotalVariation().solve(model));
  model.set_potential(edges, potts(1));
  CHECK_FAILS("untruncated", TotalVariation().solve(model));
  CHECK_FAILS("NaN", SquaredError({NAN}));
  CHECK_FAILS("expected 2", model.add(listed(1, {0, 1}), SquaredError({1})));
}
