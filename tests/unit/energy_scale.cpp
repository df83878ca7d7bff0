// Optimality on the model's own scale, normalization, and overflow.
#include "factorloom/factorloom.hpp"
#include "factorloom/io/model_file.hpp"
#include "support.hpp"

using namespace factorloom;

TEST_CASE("solve: finds the optimum of a spin glass with tiny costs or a large constant") {
  const Model scaled = read_model_file(get_case_path("limits/glass_scaled.json")).model;
  const Model shifted = read_model_file(get_case_path("limits/glass_constant.json")).model;
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    CAPTURE(entry.name);
    if (entry.name == "brute_force" ||
        builtin_solvers().solver(entry.name)->check(scaled).fit == Fit::unsupported)
      continue;
    const Result small = solve(scaled, entry.name);
    const Result large = solve(shifted, entry.name);
    CHECK(small.lower_bound <= -3.0175e-10);
    CHECK(large.lower_bound <= 1e11 - 30.175);
    if (small.status == Status::exact) CHECK(std::abs(small.energy + 3.018e-10) < 1e-14);
    if (large.status == Status::exact) CHECK(std::abs(large.energy - 1e11 + 30.18) < 0.005);
  }
  CHECK(solve(scaled).status == Status::exact);
  CHECK(solve(shifted).status == Status::exact);
}

TEST_CASE("solve: a constant beyond the precision of the energy changes no labeling or marginal") {
  Model model = read_model_file(get_case_path("frustrated_grid.uai")).model;
  const Result optimum = solve(model);
  const Result local = solve(model, "trws");
  const Result marginals = solve(model, {.task = Task::marginals});
  model.add_constant(1e25);
  CHECK(solve(model).labels == optimum.labels);
  CHECK(solve(model, "trws").status == local.status);
  const Result shifted = solve(model, {.task = Task::marginals});
  CHECK(shifted.log_z.value() == doctest::Approx(-1e25));
  for (Variable v = 0; v < model.variable_count(); ++v)
    CHECK(shifted.marginals[v][0] == doctest::Approx(marginals.marginals[v][0]).epsilon(1e-9));
}

TEST_CASE("Prepared: follows borrowed unaries to another scale") {
  std::vector<double> unaries = {0, 1, 1, 0, 0, 1};
  Model model;
  model.set_unaries(model.add_block(3, 2), Array::borrow(unaries));
  Prepared prepared = prepare(model, "trws");
  CHECK(prepared.solve().labels == std::vector<Label>{0, 1, 0});
  for (double& energy : unaries) energy = 1e-80 * (1 - energy);
  CHECK(prepared.solve().labels == std::vector<Label>{1, 0, 1});
}

TEST_CASE("solve: finite energies whose sum overflows are an error") {
  for (const double energy : {1e308, -1e308}) {
    Model tables;
    tables.add_block(3, 2);
    for (const Variable v : {0, 1}) tables.add_table({v, v + 1}, {energy, energy, 1.1 * energy, energy});
    Model lambdas;
    lambdas.add(neighbours(lambdas.add_block(3, 2)), Lambda([&](Labels) { return std::abs(energy); }));
    for (const Task task : {Task::map, Task::log_z}) {
      CHECK_FAILS("overflows", solve(tables, {.task = task}));
      CHECK_FAILS("overflows", solve(lambdas, {.task = task}));
    }
  }
}

TEST_CASE("solve: the largest double may stand for a forbidden labeling that the optimum avoids") {
  constexpr double huge = std::numeric_limits<double>::max();
  Model model;
  model.add_block(3, 2);
  for (const Variable v : {0, 1}) model.add_table({v, v + 1}, {huge, 1, 2, huge});
  model.add_table({0}, {0.5, 0});
  const Result result = solve(model);
  CHECK(result.status == Status::exact);
  CHECK(result.energy == 3);
}
