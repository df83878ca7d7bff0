#include "factorloom/factorloom.hpp"
#include "factorloom/testing/kit.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

Joint random_joint(Random& random) {
  Joint joint{.norm = random.chance(0.7) ? Norm::quadratic : Norm::linear};
  const int rank = random.between(1, 3);
  joint.pose_axes = random.below(rank);
  std::vector<Index> extents[2];
  for (int axis = 0; axis < rank; ++axis) {
    joint.periodic.push_back(random.chance(0.3));
    joint.truncations.push_back(random.chance(0.7) ? infinity : random.uniform(0, 5));
    extents[0].push_back(random.between(1, 6 - rank));
    extents[1].push_back(joint.periodic[axis] ? extents[0][axis] : random.between(1, 6 - rank));
  }
  for (int end = 0; end < 2; ++end) {
    Joint::Part& part = end == 0 ? joint.first : joint.second;
    part = {.axes = Shape(extents[end]), .types = random.between(1, 2)};
    if (random.chance(0.3)) continue;
    part.offsets.resize(part.types * Shape(part.axes.extents().first(joint.pose_axes)).size() *
                        (rank - joint.pose_axes));
    for (int& offset : part.offsets) offset = random.between(-4, 4);
  }
  Joint::Spring spring;
  for (Index pair = 0; pair < joint.first.types * joint.second.types; ++pair) {
    if (pair == 0 || random.chance(0.6)) spring = {};
    while (std::ssize(spring.weights) < rank) {
      spring.weights.push_back(random.chance(0.1) ? 0 : std::pow(10, random.uniform(-2, 2)));
      spring.rest.push_back(random.uniform(-3, 3));
    }
    spring.bias = random.chance(0.1) ? infinity : random.normal();
    joint.springs.push_back(spring);
  }
  return joint;
}

// Exposes the toolkit's operations on a plain table, so that `check_factor` can test them.
class Enumerated final : public Offering<MinMessages, SumMessages, MapOracle> {
 public:
  Enumerated(const std::vector<Label>& counts, std::vector<double> energies)
      : table_(counts, std::move(energies)), operations_(table_, counts) {}

  std::string name() const override { return "enumerated"; }
  double energy(Index factor, Labels labels) const override { return table_.energy(factor, labels); }
  void min_messages(const Tile& tile) const override { operations_.messages(Semiring::min, tile); }
  void sum_messages(const Tile& tile) const override { operations_.messages(Semiring::sum, tile); }
  double minimise(const CostedFactor& problem, std::span<Label> best) const override {
    return operations_.minimise(problem, best);
  }

 private:
  Table table_;
  Operations operations_;
};

}  // namespace

TEST_CASE("Distance: energies follow the formula") {
  const std::vector<Label> labels{1, 4};
  CHECK(potts(2).energy(0, labels) == 2);
  CHECK(linear(2).energy(0, labels) == 6);
  CHECK(quadratic(2).energy(0, labels) == 18);
  CHECK(quadratic(2, 5).energy(0, labels) == 10);
}

TEST_CASE("Distance: messages equal enumeration") {
  for (const Distance& factor :
       {potts(1.5), potts(-1), linear(0.7), linear(2, 2.5), quadratic(0.1), quadratic(3, 7), linear(0)}) {
    for (const std::vector<Label>& counts : {std::vector{2, 2}, {1, 3}, {7, 5}, {20, 33}})
      testing::test_factor(factor, counts, {.trials = 12});
  }
}

TEST_CASE("Deformation: energies follow the formula") {
  // Two rotations on a line. The first part's joint lies 2 to the right or left of it.
  const Deformation factor({.first = {.axes = {4, 10}, .offsets = {2, 0, -2, 0}},
                            .second = {.axes = {4, 10}, .types = 2},
                            .springs = {{{1, 3}, {0, 0.5}, 7}, {{1}, {}, infinity}},
                            .pose_axes = 1,
                            .periodic = {true, false}});
  CHECK(factor.energy(0, std::vector{0 * 10 + 4, 3 * 10 + 8}) == 7 + 1 * 1 + 3 * 1.5 * 1.5);
  CHECK(factor.energy(0, std::vector{2 * 10 + 4, 2 * 10 + 1}) == 7 + 3 * 1.5 * 1.5);
  CHECK(factor.energy(0, std::vector{0, 40}) == infinity);
}

TEST_CASE("Deformation: operations equal enumeration on random joints") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Joint joint = random_joint(random);
    const std::vector counts{static_cast<Label>(joint.first.labels().size()),
                             static_cast<Label>(joint.second.labels().size())};
    testing::test_factor(Deformation(joint), counts, {.trials = 4, .seed = seed});
  }
}

TEST_CASE("table_messages: equals enumeration for shared and per-factor tables") {
  Random random(1);
  for (const std::vector<Label>& counts :
       {std::vector{3}, {2, 2}, {3, 19}, {11, 8}, {2, 3, 9}, {2, 1, 3, 2}}) {
    for (const Index tables : {1, 1, 1, 5}) {
      const auto size = static_cast<Index>(table_size(counts)) * tables;
      std::vector<double> energies = testing::EnergySource(random).energies(size);
      for (double& energy : energies) energy = energy < infinity ? std::clamp(energy, -1e3, 1e3) : energy;
      testing::test_factor(Enumerated(counts, energies), counts, {.factors = tables, .trials = 12});
    }
  }
}

TEST_CASE("Deformation: marginals and log Z are accurate with the only support 40 sigma away") {
  Model model;
  const Shape image{60, 90};
  const Variable torso = model.add_variable(image);
  const Variable head = model.add_variable(image);
  std::vector<double> scores(image.size(), infinity);
  scores[image.flat({10, 50})] = 0;
  scores[image.flat({11, 50})] = 0;
  model.set_unaries(head, scores);
  model.add({torso, head}, Deformation(image, 0.5));
  const Result result = solve(
      model, {.task = Task::marginals, .evidence = {{torso, static_cast<Label>(image.flat({10, 10}))}}});
  CHECK(result.solver == "tree_bp");
  CHECK(*result.log_z == doctest::Approx(-800 + std::log1p(std::exp(-0.5))).epsilon(1e-13));
  CHECK(result.marginals[head][image.flat({10, 50})] ==
        doctest::Approx(1 / (1 + std::exp(-0.5))).epsilon(1e-12));
}

TEST_CASE("Distance and Deformation: invalid arguments are rejected with their cause") {
  Model model;
  const Variable flat = model.add_variable(6);
  const Variable shaped = model.add_variable({2, 3});
  CHECK_FAILS("use a Deformation", model.add({flat, shaped}, linear()));
  CHECK_FAILS("two variables", model.add({flat}, potts()));
  CHECK_FAILS("must be finite", potts(NAN));
  CHECK_FAILS("labels of shape (3, 2), not (2, 3)", model.add({flat, shaped}, Deformation({3, 2}, 1)));
  CHECK_FAILS("Spring::weights contains -1", Deformation({3, 2}, -1));
  CHECK_FAILS("Part::offsets has 2 values; expected 1",
              Deformation({.first = {.axes = 3, .offsets = {1, 2}}, .second = {3}, .springs = {{{1}}}}));
  CHECK(model.groups().empty());
}
