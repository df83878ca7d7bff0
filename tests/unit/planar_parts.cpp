// Tests the specialized code for parts on a plane against enumeration.
#include "factorloom/factors/deformation.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/solvers/best_labelings.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// `owner` is the part whose type selects the spring. With 2, each pair of types has a separate spring.
Joint make_random_joint(const Shape& grid, int owner, Random& random) {
  Joint joint{.first = {grid, 2}, .second = {grid, 3}};
  std::vector<Joint::Spring> springs;
  for (int i = 0; i < 6; ++i) {
    const auto weight = [&] { return random.chance(0.1) ? 0 : std::exp(random.uniform(-9, 2)); };
    const auto rest = [&] { return random.normal() * (random.chance(0.1) ? 100 : 3); };
    springs.push_back({{weight(), weight()}, {rest(), rest()}});
  }
  for (int pair = 0; pair < 6; ++pair) {
    joint.springs.push_back(springs[owner == 0 ? pair / 3 : owner == 1 ? pair % 3 : pair]);
    joint.springs.back().bias = random.chance(0.2) ? infinity : random.normal();
  }
  return joint;
}

std::vector<double> make_random_costs(Index count, Random& random) {
  const double forbidden = random.chance(0.3) ? 0.95 : 0;
  std::vector<double> costs(count);
  for (double& cost : costs) cost = random.chance(forbidden) ? infinity : random.normal();
  return costs;
}

bool is_close(double a, double b) { return a == b || std::abs(a - b) <= 1e-10 * (1 + std::abs(b)); }

void check_messages(const Shape& grid, int owner, Random& random) {
  const Deformation factor(make_random_joint(grid, owner, random));
  const Label counts[] = {static_cast<Label>(2 * grid.size()), static_cast<Label>(3 * grid.size())};
  const std::vector<double> in[] = {make_random_costs(counts[0], random),
                                    make_random_costs(counts[1], random)};
  std::vector<double> out[] = {in[0], in[1]};
  const Index factor_index = 0;
  const double weight = random.uniform(0.5, 2);
  factor.min_messages({{&factor_index, 1},
                       {&weight, 1},
                       counts,
                       std::array{in[0].data(), in[1].data()},
                       std::array{out[0].data(), out[1].data()}});
  for (int trial = 0; trial < 12; ++trial) {
    const int to = trial % 2;
    Label labels[2];
    labels[to] = trial < 2 ? counts[to] - 1 : random.below(counts[to]);
    const auto total = [&](Label other) {
      labels[1 - to] = other;
      return weight * factor.energy(0, labels) + in[1 - to][other];
    };
    double expected = infinity;
    for (Label other = 0; other < counts[1 - to]; ++other) expected = std::min(expected, total(other));
    CHECK(is_close(out[to][labels[to]], expected));
    const double lower_bound = trial < 4 ? -infinity : std::ranges::min(in[1 - to]);
    CHECK(is_close(total(factor.best_reply({0, weight, 1 - to, labels[to], in[1 - to].data(), lower_bound})),
                   expected));
  }
}

}  // namespace

TEST_CASE("Deformation: planar messages and best labels equal enumeration") {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial)
    check_messages({random.between(5, 23), random.between(5, 23)}, trial % 3, random);
  for (int trial = 0; trial < 4; ++trial) check_messages({9, 300}, trial % 2, random);
}

TEST_CASE("BestLabelings: returns the best labeling for each label of the first variable") {
  Random random(2);
  const Shape grid{9, 10};
  Model model;
  for (const Index types : {2, 3, 2}) {
    const Shape labels = Shape(types) * grid;
    model.set_unaries(model.add_variable(labels), make_random_costs(labels.size(), random));
  }
  model.add({0, 1}, Deformation(make_random_joint(grid, 1, random)));
  model.add({2, 1}, Deformation(make_random_joint(grid, 0, random)));
  model.add_table({model.add_variable(2)}, {3, 1});
  const Result expected = TreeBp().solve(model, {.task = Task::min_marginals});
  REQUIRE(expected.has_answer());
  BestLabelings labelings(model);
  for (Label label = 0; label < model.label_count(0); ++label) {
    const double energy = labelings.energies()[label];
    CHECK(is_close(energy, expected.min_marginals[0][label]));
    if (energy == infinity) continue;
    CHECK(labelings.given(label)[0] == label);
    CHECK(is_close(model.energy(labelings.given(label)), energy));
  }
  CHECK_FAILS("no allowed labeling", labelings.given(-1));
  model.add({0, 2}, Deformation({2, 9, 10}, 1));
  CHECK_FAILS("cycle", BestLabelings{model});
}
