#include "dense_models.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/graph/coloring.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

const Query marginals{.task = Task::marginals};

}  // namespace

TEST_CASE("LoopyBp: a stencil and the equivalent list have the same fixed point") {
  for (const Shape& shape : {Shape{20'000}, Shape{9, 11}, Shape{4, 5, 3}}) {
    Model grid;
    const Block spins = grid.add_block(shape, 2);
    const Scopes scopes = neighbours_and_diagonals(spins);
    Model list = grid;
    Random random(1);
    std::vector<double> weights(scopes.factor_index_bound());
    for (double& weight : weights) weight = random.chance(0.1) ? 0 : random.uniform(-0.2, 0.2);
    grid.add(scopes, Table({2, 2}, {0.5, 1, 2, 0}), weights);
    scopes.for_each([&](Index f, Scope scope) {
      list.add_table(scope, std::vector{0.5 * weights[f], weights[f], 2 * weights[f], 0.0});
    });
    const Result found = solve(grid, "loopy_bp", marginals);
    const Result expected = solve(list, "loopy_bp", marginals);
    CHECK(found.stopped_by == Stop::converged);
    CHECK(*found.log_z == doctest::Approx(*expected.log_z).epsilon(1e-9));
    CHECK(max_abs_difference(found.marginals.flat(), expected.marginals.flat()) < 1e-8);
  }
}

TEST_CASE("LoopyBp: is exact on a star whose center needs more than 64 colors") {
  for (const Label label_count : {2, 3}) {
    Random random(2);
    Model model;
    model.set_unaries(model.add_block(100, label_count), random_values(random, 100 * label_count, -1, 1));
    for (Variable leaf = 1; leaf < 100; ++leaf)
      model.add_table({0, leaf}, random_values(random, label_count * label_count, -0.3, 0.3));
    const Result result = solve(model, "loopy_bp", marginals);
    const Result expected = solve(model, "tree_bp", marginals);
    CHECK(result.stopped_by == Stop::converged);
    CHECK(max_abs_difference(result.marginals.flat(), expected.marginals.flat()) < 1e-8);
  }
}

TEST_CASE("LoopyBp: a prepared solver follows weights that become zero and nonzero") {
  Random random(3);
  Model model;
  const Block grid = model.add_block({3, 3}, 3);
  model.set_unaries(grid, random_values(random, 27, -1, 1));
  const GroupId edges = model.add(neighbours(grid), potts(0.5));
  const auto solver = builtin_solvers().solver("loopy_bp");
  Prepared prepared = solver->prepare(model, marginals);
  for (const double first_weight : {0.0, 1.0, 2.0, 0.0}) {
    std::vector<double> weights = random_values(random, 18, 0.5, 1);
    weights[0] = first_weight;
    model.set_weights(edges, std::move(weights));
    CHECK(max_abs_difference(prepared.solve().marginals.flat(),
                             solver->solve(model, marginals).marginals.flat()) < 1e-8);
  }
}

TEST_CASE("LoopyBp: rejects options outside their ranges") {
  CHECK_FAILS("damping", builtin_solvers().solver("loopy_bp:damping=1"));
  CHECK_FAILS("iterations", builtin_solvers().solver("loopy_bp:iterations=-1"));
}

TEST_CASE("GreedyColoring: intersecting sets get different colors beyond the mask width") {
  GreedyColoring coloring(201);
  for (int leaf = 1; leaf <= 200; ++leaf) CHECK(coloring.assign_color(std::array{0, leaf}) == leaf - 1);
  CHECK(coloring.assign_color(std::array{1, 2}) == 2);
}
