#include "factorloom/solvers/trws.hpp"

#include <hwy/targets.h>

#include <numeric>

#include "factorloom/analysis/cost_quantum.hpp"
#include "factorloom/factorloom.hpp"

#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;
using Messages = TrwsOptions::Messages;

namespace {

constexpr Messages message_types[] = {Messages::fixed16, Messages::float32, Messages::float64};

struct ModelParameters {
  Shape shape;
  Label labels = 3;
  DistanceCost cost{Norm::linear, 4, 2};
  bool integers = true;
  double scale = 1;
  double forbidden = 0;
};

Model make_random_grid(const ModelParameters& parameters, std::uint64_t seed) {
  Random random(seed);
  const auto draw = [&](int maximum) {
    return parameters.integers ? random.between(0, maximum) : random.uniform(0, maximum);
  };
  std::vector<double> unaries(parameters.shape.size() * parameters.labels);
  for (Index i = 0; i < std::ssize(unaries); ++i) {
    unaries[i] = i % parameters.labels > 0 && random.chance(parameters.forbidden)
                     ? infinity
                     : (draw(30) - 10) * parameters.scale;
  }
  std::vector<double> weights(parameters.shape.rank() * parameters.shape.size());
  for (double& weight : weights) weight = draw(2) * parameters.scale;
  Model model;
  const Block grid = model.add_block(parameters.shape, parameters.labels);
  model.set_unaries(grid, std::move(unaries));
  model.add(neighbours(grid), Distance(parameters.cost), std::move(weights));
  return model;
}

// Connects each variable to two of its `radius` predecessors in a random order, possibly twice to the same
// one.
Model make_random_graph(const ModelParameters& parameters, int radius, std::uint64_t seed) {
  const Model grid = make_random_grid(parameters, seed);
  Random random(seed);
  std::vector<Variable> order(grid.variable_count());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  std::vector<Variable> ends;
  std::vector<double> weights;
  for (int i = 2; i < 2 * grid.variable_count(); ++i) {
    ends.insert(ends.end(), {order[i / 2], order[i / 2 - 1 - random.below(std::min(i / 2, radius))]});
    weights.push_back(grid.groups()[0].weight(i / 2));
  }
  Model model;
  model.set_unaries(model.add_block(parameters.shape, parameters.labels), grid.unaries()[0].energies);
  model.add(listed(2, std::move(ends)), Distance(parameters.cost), std::move(weights));
  return model;
}

double find_optimum(const Model& model) {
  const std::vector<Label> counts = model.label_counts();
  std::vector<Label> labels(counts.size());
  double minimum = infinity;
  do {
    minimum = std::min(minimum, model.energy(labels));
  } while (next_labeling(labels, counts));
  return minimum;
}

}  // namespace

TEST_CASE("Trws: the bound and the energy enclose the optimum on small grids") {
  const Shape shapes[] = {{2, 3}, {1, 6}, {3, 2}, {2, 1, 3}, {1, 3, 2}};
  const DistanceCost costs[] = {potts(7),     linear(3),       linear(5, 1.5),
                                quadratic(2), quadratic(4, 3), linear(8, 0.5)};
  int proven = 0;
  int solves = 0;
  for (int seed = 0; seed < 90; ++seed) {
    const double scale = seed % 7 == 0 ? 1e12 : seed % 7 == 1 ? 1e-12 : 1;
    const Model model =
        make_random_grid({shapes[seed % 5], 3, costs[seed % 6], seed % 4 < 2, scale, seed % 3 * 0.1}, seed);
    const double minimum = find_optimum(model);
    for (const Messages messages : message_types) {
      CAPTURE(seed);
      CAPTURE(messages);
      const Result result = Trws({.messages = messages}).solve(model);
      const double tolerance = 1e-9 * std::max(1.0, std::abs(minimum));
      CHECK(result.lower_bound <= minimum + tolerance);
      if (result.status == Status::exact) CHECK(result.energy <= minimum + tolerance);
      proven += result.status == Status::exact ? 1 : 0;
      ++solves;
    }
  }
  CHECK(proven > solves * 9 / 10);
}

TEST_CASE("Trws: the grid backend reaches the bound of the general backend") {
  // Extents below and above the 16 lanes, and shapes whose axes are permuted.
  const ModelParameters parameter_sets[] = {
      {{35, 21}, 5, linear(9, 2), false},        {{17, 50}, 4, potts(12), false, 1, 0.2},
      {{40, 3}, 14, quadratic(2, 30), false},    {{4, 18, 7}, 3, linear(5), false},
      {{19, 6, 2}, 6, quadratic(1), false, 1e9}, {{16, 1, 5}, 4, linear(9), false}};
  for (const ModelParameters& parameters : parameter_sets) {
    CAPTURE(parameters.shape.text());
    const Model model = make_random_grid(parameters, 1);
    const auto solve = [&](Messages messages) {
      return Trws({.iterations = 100, .tolerance = 1e-3, .messages = messages}).solve(model);
    };
    const Result general = solve(Messages::float64);
    for (const Messages messages : {Messages::fixed16, Messages::float32}) {
      const Result result = solve(messages);
      CHECK(result.lower_bound == doctest::Approx(general.lower_bound).epsilon(2e-4));
      CHECK(result.lower_bound <= general.energy + 1e-9 * std::abs(general.energy));
      CHECK(result.energy == doctest::Approx(general.energy).epsilon(0.02));
    }
  }
}

TEST_CASE("Trws: the row backend proves the optimum of a forest for every SIMD target") {
  const DistanceCost costs[] = {potts(7), linear(1), linear(2, 4.5), quadratic(0.25), quadratic(1, 11)};
  const Label label_counts[] = {2, 4, 7, 16, 21, 32};
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 30; ++seed) {
      CAPTURE(seed);
      const Model chains =
          make_random_graph({40, label_counts[seed % 6], costs[seed % 5], false, 1, 0.2}, 1, seed);
      const Result result = Trws({.messages = Messages::float32}).solve(chains);
      const double minimum = solve(chains, "tree_bp").energy;
      CHECK(result.energy == doctest::Approx(minimum).epsilon(1e-9));
      CHECK(result.lower_bound == doctest::Approx(minimum).epsilon(1e-9));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("Trws: a partitioned graph has the same bound in float and double at any thread count") {
  const Model model = make_random_graph({20000, 5, linear(9, 2), false, 1, 0.1}, 30, 1);
  CHECK(Trws().check(model).reason == "a graph with a distance cost, with float messages");
  double reported = 0;
  const auto on_progress = [&](const Progress& progress) { reported = progress.energy; };
  const Result in_float = Trws({.iterations = 12}).solve(model, {}, {.threads = 1, .progress = on_progress});
  CHECK(reported == doctest::Approx(in_float.energy).epsilon(1e-12));
  CHECK(Trws({.iterations = 12}).solve(model, {}, {.threads = 2}).labels == in_float.labels);
  const Result in_double = Trws({.iterations = 12, .messages = Messages::float64}).solve(model);
  CHECK(in_float.lower_bound == doctest::Approx(in_double.lower_bound).epsilon(1e-6));
  CHECK(in_float.lower_bound <= solve(model, "expansion", {.start = in_float.labels}).energy);
  CHECK(in_float.gap() < 0.05 * std::abs(in_float.energy));
}

TEST_CASE("Trws: proves the optimum of a binary grid with integer costs") {
  const Model model = make_random_grid({{40, 45}, 2, potts(6)}, 2);
  CHECK(get_cost_quantum(model) == 1);
  for (const Messages messages : message_types)
    CHECK(Trws({.messages = messages}).solve(model).status == Status::exact);
}

TEST_CASE("Trws: rounds the bound up to a multiple of the cost quantum") {
  for (const double scale : {1.0, 0.125}) {
    const Model model = make_random_grid({{40, 40}, 8, potts(14), true, scale}, 5);
    const Result result = Trws({.iterations = 3}).solve(model);
    CHECK(result.gap() > scale);
    CHECK(std::fmod(result.lower_bound, scale) == 0);
  }
}

TEST_CASE("Trws: results are independent of the thread count") {
  for (const Shape& shape : {Shape{70, 90}, Shape{4, 35, 40}}) {
    const Model model = make_random_grid({shape, 16, linear(9, 3), false}, 3);
    for (const Messages messages : message_types) {
      const Trws solver({.iterations = 3, .messages = messages});
      const Result one = solver.solve(model, {}, {.threads = 1});
      const Result many = solver.solve(model, {}, {.threads = 4});
      CHECK(one.labels == many.labels);
      CHECK(one.lower_bound == many.lower_bound);
    }
  }
}

TEST_CASE("Trws: a prepared solve respects new evidence and is no worse than its start") {
  const Model model = make_random_grid({{20, 20}, 4, linear(9, 2)}, 4);
  for (const Messages messages : message_types) {
    const Trws solver({.messages = messages});
    Prepared prepared = solver.prepare(model);
    const Result free = prepared.solve();
    const Label other = (free.labels[210] + 2) % 4;
    const Result clamped = prepared.solve({{210, other}});
    CHECK(clamped.labels[210] == other);
    CHECK(clamped.energy >= free.lower_bound);
    CHECK(prepared.solve({}).lower_bound <= free.energy);
    const Trws single_iteration({.iterations = 1, .messages = messages});
    CHECK(single_iteration.solve(model, {.start = free.labels}).energy <= free.energy);
    CHECK(single_iteration.solve(model, {.start = free.labels}, {.time_limit = 0}).energy <= free.energy);
  }
}

TEST_CASE("Trws: the bound is valid after a solve with large messages") {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    Model model;
    const Block chain = model.add_block(4, 2);
    model.add(neighbours(chain), Table({2, 2}, {0, infinity, infinity, 0}));
    std::vector<double> unaries{1e12, 0, 1e12, 0, 1e12, 0, 1e12, 0};
    model.set_unaries(chain, Array::borrow(unaries));
    const Trws solver;
    Prepared prepared = solver.prepare(model);
    prepared.solve();
    for (double& unary : unaries) unary = random.uniform();
    CHECK(prepared.solve().lower_bound <= find_optimum(model));
  }
}

TEST_CASE("Trws: returns a labeling and a valid bound after a timeout or cancellation") {
  const Model model = make_random_grid({{40, 40}, 8, potts(14)}, 5);
  for (const Messages messages : message_types) {
    const Trws solver({.tolerance = 0, .messages = messages});
    const Result timed_out = solver.solve(model, {.evidence = {{5, 3}}}, {.time_limit = 0});
    CHECK(timed_out.stopped_by == Stop::time);
    CHECK(timed_out.status == Status::approximate);

    std::atomic<bool> cancel = false;
    const auto on_progress = [&](const Progress& progress) { cancel = progress.iteration >= 2; };
    const Result cancelled = solver.solve(model, {}, {.progress = on_progress, .cancel = &cancel});
    CHECK(cancelled.stopped_by == Stop::cancelled);
    CHECK(cancelled.energy < timed_out.energy);
    CHECK(cancelled.lower_bound <= cancelled.energy);
  }
}

TEST_CASE("Trws: uses the grid backend for a distance table and names a rejected factor") {
  Model model;
  const Block grid = model.add_block({40, 40}, 3);
  model.add(neighbours(grid), Table({3, 3}, {0, 2, 4, 2, 0, 2, 4, 2, 0}));
  CHECK(Trws().check(model).reason.starts_with("a grid"));
  CHECK_FAILS("memory limit", Trws().solve(model, {}, {.memory_limit = 1000}));
  model.add_table({0, 1, 2}, std::vector<double>(27));
  CHECK_FAILS("(0, 1, 2) joins more than two variables", Trws().solve(model));
  CHECK_FAILS("16-bit messages", Trws({.messages = Messages::fixed16}).solve(model));
  CHECK_FAILS("float messages", Trws({.messages = Messages::float32}).solve(model));
}

TEST_CASE("Trws: proves contradictory constraints infeasible") {
  Model chain;
  chain.add_block(3, 2);
  chain.add(listed(2, {0, 1, 1, 2}), Table({2, 2}, {0, infinity, infinity, 0}));
  CHECK(Trws().solve(chain, {.evidence = {{0, 0}, {2, 1}}}).status == Status::infeasible);

  Model grid = make_random_grid({{3, 3}, 2, potts(1)}, 6);
  grid.add_table({4}, {infinity, infinity});
  for (const Messages messages : message_types)
    CHECK(Trws({.messages = messages}).solve(grid).status == Status::infeasible);
}

TEST_CASE("Trws: tables rounded to six digits are converted to a distance") {
  for (const Shape& shape : {Shape{40, 50}, Shape{3, 32, 30}}) {
    const Model grid = make_random_grid({shape, 8, linear(3.1234567, 4), false}, 5);
    Model tables;
    tables.set_unaries(
        tables.add_block(shape.size(), 8),
        Array::borrow(grid.unaries()[0].energies.contiguous<double>(), Shape{shape.size(), 8}, {8, 1}));
    const Group& edges = grid.groups()[0];
    edges.scopes.for_each([&](Index factor, Scope scope) {
      std::vector<double> table;
      for (Label i = 0; i < 64; ++i)
        table.push_back(2 + static_cast<float>(edges.energy(factor, std::array{i / 8, i % 8})));
      tables.add_table({scope[1], scope[0]}, table);
    });
    const double offset = 2 * static_cast<double>(edges.scopes.size());
    const Trws solver;
    const Result expected = solver.solve(grid);
    CHECK(solver.check(tables).reason == solver.check(grid).reason);
    Prepared prepared = solver.prepare(tables);
    const Result found = prepared.solve();
    CHECK(found.energy - offset == doctest::Approx(expected.energy).epsilon(0.02));
    CHECK(found.lower_bound - offset == doctest::Approx(expected.lower_bound).epsilon(1e-3));
    CHECK(found.lower_bound <= tables.energy(expected.labels));
    CHECK(solve(tables, "expansion", {.start = found.labels}).energy <= found.energy);

    tables.set_unaries(7, {0, 0, 0, -1e4, 0, 0, 0, 0});
    CHECK(prepared.solve({{9, 1}}).labels[7] == 3);

    // An edge from the end of one row to the start of the next makes it no grid.
    std::vector<double> wrapping;
    for (Label i = 0; i < 64; ++i) wrapping.push_back(linear(1e3, 4)(i / 8, i % 8));
    const auto width = static_cast<Variable>(shape[shape.rank() - 1]);
    tables.add_table({width - 1, width}, wrapping);
    const Result wrapped = Trws({.iterations = 5}).solve(tables, {.evidence = {{width, 6}}});
    CHECK(wrapped.labels[width - 1] == 6);
    CHECK(wrapped.lower_bound <= wrapped.energy);
  }
}

TEST_CASE("Auto: improves on TRW-S with moves and uses the remaining time") {
  const Model model = make_random_grid({{32, 32}, 12, potts(30)}, 7);
  const Result trws_only = solve(model, "trws");
  const Result combined = solve(model);
  CHECK(combined.solver.starts_with("trws+expansion"));
  CHECK(combined.energy < trws_only.energy);
  CHECK(combined.lower_bound == trws_only.lower_bound);

  std::atomic<bool> cancel = false;
  const auto cancel_at_search = [&](const Progress& now) { cancel = now.solver == "branch_and_bound"; };
  const Result with_time_limit =
      solve(model, Query(), {.time_limit = 1000, .progress = cancel_at_search, .cancel = &cancel});
  CHECK(with_time_limit.energy <= combined.energy);
  CHECK(with_time_limit.gap() < combined.gap());
  CHECK(with_time_limit.lower_bound <= with_time_limit.energy);
}
