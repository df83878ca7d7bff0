#include "factorloom/solvers/multicut.hpp"

#include "cut_models.hpp"

using namespace factorloom;

namespace {

// Potts terms with weights of both signs on random pairs, which may be parallel.
Model make_clustering(Random& random, Variable variable_count, int edge_count, bool has_integer_weights) {
  Model model;
  model.add_block(variable_count, variable_count);
  std::vector<Variable> ends;
  std::vector<double> weights;
  for (int e = 0; e < edge_count; ++e) {
    ends.append_range(draw_scope(random, variable_count, 2));
    weights.push_back(has_integer_weights ? random.between(-3, 3) : random.uniform(-1, 1));
  }
  model.add(listed(2, std::move(ends)), potts(), std::move(weights));
  return model;
}

}  // namespace

TEST_CASE("Multicut: the bound and the energy enclose the optimum, which it finds on most small graphs") {
  Random random(1);
  int optimal_count = 0;
  for (int trial = 0; trial < 60; ++trial) {
    CAPTURE(trial);
    const Model model = make_clustering(random, 5, 12, trial % 2 == 0);
    const double expected = find_optimum(model);
    const Result result = Multicut().solve(model);
    CHECK(result.lower_bound <= expected + 1e-12);
    if (result.status == Status::exact) CHECK(result.energy <= expected + 1e-9);
    optimal_count += result.energy <= expected + 1e-9 ? 1 : 0;
  }
  CHECK(optimal_count >= 55);
}

TEST_CASE("Multicut: is no worse than its start, also when cancelled") {
  Random random(2);
  const Model model = make_clustering(random, 200, 900, false);
  const Result first = Multicut().solve(model);
  CHECK(first.stopped_by == Stop::converged);
  CHECK(Multicut().solve(model, {.start = first.labels}, {.seed = 7}).energy <= first.energy);
  const std::atomic<bool> cancel = true;
  const Result cancelled = Multicut().solve(model, {.start = first.labels}, {.cancel = &cancel});
  CHECK(cancelled.stopped_by == Stop::cancelled);
  CHECK(cancelled.energy == first.energy);
}

TEST_CASE("Multicut: rejects evidence, other distances and a patience of 0") {
  Random random(3);
  Model model = make_clustering(random, 4, 6, true);
  CHECK_FAILS("evidence", Multicut().solve(model, {.evidence = {{0, 1}}}));
  model.add({0, 1}, linear());
  CHECK_FAILS("is not a Potts term", Multicut().solve(model));
  CHECK_FAILS("patience", Multicut({.patience = 0}));
}
