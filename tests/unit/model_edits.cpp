// The editing methods of Model, mutable arrays, and Prepared under both.
#include <thread>

#include "factorloom/factorloom.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

Model make_pair_model(const std::vector<double>& energies) {
  Model model;
  model.add_block(2, 2);
  model.add_table({0, 1}, energies);
  return model;
}

template <class Argument>
concept CanPrepare = requires(const TreeBp& solver) { solver.prepare(std::declval<Argument>()); } ||
                     requires { prepare(std::declval<Argument>()); };
static_assert(CanPrepare<Model&> && CanPrepare<const Model&> && !CanPrepare<Model>);

}  // namespace

TEST_CASE("Model: set_table edits one table and leaves copies unchanged") {
  Model model;
  model.add_block(2, 2);
  const FactorId unary = model.add_table({0}, {0, infinity});
  const FactorId pair = model.add_table({0, 1}, {1, 2, 3, 4});
  const Model copy = model;
  model.set_table(unary, {5, 0});
  model.set_table(pair, {9, 9, 9, 2});
  CHECK(solve(model).energy == 2);
  CHECK(!model.groups()[0].potential->may_forbid());
  CHECK(solve(copy).energy == 1);

  CHECK_FAILS("needs 4 entries, not 2", model.set_table(pair, {1, 2}));
  CHECK_FAILS("entry 1 of a table is nan", model.set_table(unary, {1, NAN}));
  CHECK_FAILS("another model", make_pair_model({0, 0, 0, 0}).set_table(pair, {0, 0, 0, 0}));
  CHECK_FAILS("set_table", model.set_weights(pair.group, {1, 1}));
  CHECK(solve(model).energy == 2);
}

TEST_CASE("Model: set_table does not write to a table that the caller added") {
  Model model;
  const Block chain = model.add_block(3, 1);
  const auto table = std::make_shared<const Table>(std::vector<Label>{1, 1}, std::vector<double>{1, 2});
  const GroupId group = model.add(listed(2, {chain[0], chain[1], chain[1], chain[2]}), table);
  model.set_table({group, 1}, {10});
  CHECK(solve(model).energy == 11);
  CHECK(table->energies(1)[0] == 2);
  CHECK_FAILS("the group has 2 tables", model.set_table({group, 2}, {0}));
}

TEST_CASE("Model: identifiers stay valid when other factors are removed") {
  Model model;
  const Block chain = model.add_block(2, 1);
  const GroupId first = model.add({chain[0]}, Table({1}, {1000}));
  const FactorId constant = model.add_constant(1);
  const FactorId unary = model.add_table({0}, {10});
  const FactorId pair = model.add_table({0, 1}, {100});
  model.remove_group(first);
  model.remove_table(unary);
  CHECK(solve(model).energy == 101);
  const FactorId later = model.add_table({1}, {20});
  model.remove_table(constant);
  model.set_table(pair, {200});
  model.set_table(later, {30});
  CHECK(solve(model).energy == 230);
  CHECK_FAILS("was removed", model.set_table(unary, {0}));
  CHECK_FAILS("was removed", model.remove_group(first));
  model.remove_table(pair);
  model.remove_table(later);
  CHECK(model.groups().empty());
}

TEST_CASE("Model: set_weights and set_potential validate their arguments") {
  Model model;
  const Block chain = model.add_block(2, 2);
  model.set_unaries(chain, {0, 9, 9, 0});
  const GroupId group = model.add({0, 1}, potts(1));
  model.set_weights(group, {-2});
  CHECK(solve(model).energy == -2);
  CHECK_FAILS("negative weight", model.set_potential(group, Table({2, 2}, {0, infinity, 0, 0})));
  CHECK_FAILS("1 weights, not 2", model.set_weights(group, {1, 2}));
  model.set_potential(group, potts(3));
  CHECK(solve(model).energy == -6);
  model.set_weights(group, {});
  CHECK(solve(model).energy == 3);
}

TEST_CASE("solve: sees the current values of borrowed weights") {
  std::vector<double> unaries;
  for (int i = 0; i < 900; ++i) unaries.insert(unaries.end(), {0, std::sin(i * i * 1.0)});
  std::vector<double> weights(1800, 0.01);
  Model model;
  const Block pixels = model.add_block({30, 30}, 2);
  model.set_unaries(pixels, unaries);
  model.add(neighbours(pixels), potts(1), Array::borrow(weights));
  Prepared prepared = prepare(model, "graph_cut");
  prepared.solve();
  for (int i = 0; i < 1800; ++i) weights[i] = 1 + std::sin(i);
  for (const Result& result : {prepared.solve(), solve(model)}) {
    CHECK(result.status == Status::exact);
    CHECK(std::abs(result.energy + 30.15) < 0.005);
  }
  weights[3] = NAN;
  CHECK_FAILS("NaN", prepared.solve());
}

TEST_CASE("solve: rejects a NaN that was written into a borrowed or shared array") {
  const auto unaries = std::make_shared<std::vector<double>>(60);
  for (const Array& array : {Array::borrow(*unaries), Array::borrow(*unaries).owned_by(unaries)}) {
    (*unaries)[17] = 0;
    Model model;
    const Block grid = model.add_block({3, 4}, 5);
    model.set_unaries(grid, array);
    model.add(neighbours(grid), potts(1));
    (*unaries)[17] = NAN;
    for (const SolverEntry& entry : builtin_solvers().solvers())
      CHECK_FAILS("NaN at label 2 of variable 3", solve(model, entry.name));
  }
}

TEST_CASE("solve: sees the current features of a Gaussian kernel") {
  Random random(1);
  std::vector<double> features(1600);
  std::vector<double> unaries(3200);
  for (double& energy : unaries) energy = random.uniform();
  const auto make_model = [&](const Array& array) {
    Model model;
    const Block pixels = model.add_block({40, 40}, 2);
    model.set_unaries(pixels, unaries);
    const GaussianKernel kernel(pixels.shape,
                                {.position_widths = {3}, .features = array, .feature_widths = {1}});
    model.add(all_pairs(pixels), GaussianPairs(kernel, 2));
    return model;
  };
  const Model model = make_model(Array::borrow(features));
  Prepared prepared = prepare(model, "mean_field");
  const double first_energy = prepared.solve().energy;
  for (double& feature : features) feature = random.uniform(0, 10);
  const double expected = solve(make_model(features), "mean_field").energy;
  CHECK(expected != first_energy);
  CHECK(prepared.solve().energy == expected);
  features[5] = NAN;
  CHECK_FAILS("NaN", prepared.solve());
}

TEST_CASE("solve: threads may share a model whose borrowed weights have changed") {
  std::vector<double> weights(3, 0.1);
  Model model;
  const Block chain = model.add_block(3, 2);
  model.set_unaries(chain, {0, 2, 2, 0, 0, 2});
  model.add(neighbours(chain), potts(1), Array::borrow(weights));
  std::ranges::fill(weights, 5);
  std::array<double, 4> energies{};
  {
    std::vector<std::jthread> threads;
    for (double& energy : energies) threads.emplace_back([&] { energy = solve(model, "graph_cut").energy; });
  }
  CHECK(std::ranges::count(energies, 2) == 4);
}

TEST_CASE("Prepared: follows an assignment to its model") {
  for (const char* solver : {"tree_bp", "junction_tree", "graph_cut", "auto"}) {
    Model model = make_pair_model({0, 1, 1, 1});
    Prepared prepared = prepare(model, solver);
    CHECK(prepared.solve().energy == 0);
    model = make_pair_model({9, 9, 9, 2});
    const Result result = prepared.solve();
    CHECK(result.status == Status::exact);
    CHECK(result.energy == 2);
  }
}

TEST_CASE("Prepared: sees the current value of what a Lambda captures") {
  Label preferred = 0;
  Model model;
  model.add_block(2, 3);
  model.add({0, 1}, Lambda([&](Labels x) { return std::abs(x[0] - preferred) + std::abs(x[1] - x[0]); }));
  Prepared prepared = prepare(model, "junction_tree");
  CHECK(prepared.solve().labels == std::vector<Label>{0, 0});
  preferred = 2;
  CHECK(prepared.solve().labels == std::vector<Label>{2, 2});
}

TEST_CASE("Prepared: throws once its model or solver is gone") {
  std::optional<Model> model = make_pair_model({0, 1, 1, 1});
  Prepared without_solver = builtin_solvers().solver("tree_bp")->prepare(*model);
  CHECK_FAILS("solver of this Prepared has been destroyed", without_solver.solve());
  Prepared prepared = prepare(*model);
  const Model moved = *std::move(model);
  CHECK_FAILS("moved from", prepared.solve());
  model.reset();  // NOLINT(bugprone-use-after-move)
  CHECK_FAILS("model of this Prepared has been destroyed", prepared.solve());
}

TEST_CASE("Prepared: takes a new query and seed") {
  const Model model = make_pair_model({0, 1, 1, 0.5});
  const auto get_labels = [](const Result& result) {
    std::vector<Label> labels;
    for (const Labeling& sample : result.labelings) labels.append_range(sample.labels);
    return labels;
  };
  for (const char* solver : {"tree_bp", "junction_tree", "gibbs", "auto"}) {
    Prepared prepared = prepare(model, solver);
    CHECK(prepared.solve().energy == 0);
    const Query query{.task = Task::samples, .count = 40};
    prepared.set_query(query);
    const std::vector<Label> first = get_labels(prepared.solve());
    prepared.set_seed(7);
    const std::vector<Label> second = get_labels(prepared.solve());
    CHECK(first != second);
    CHECK(second == get_labels(solve(model, solver, query, {.seed = 7})));
  }
}

TEST_CASE("Solver: plans again if the model changed after check") {
  Model model = make_pair_model({0, 1, 1, 1});
  const TreeBp solver;
  const Verdict verdict = solver.check(model);
  model = make_pair_model({9, 9, 9, 2});
  CHECK(solver.solve(Run(model, {}, {}), verdict).energy == 2);
}

TEST_CASE("Result: reading a table that the task does not compute throws") {
  const Result result = solve(make_pair_model({0, 1, 1, 1}));
  CHECK_FAILS("needs Task::marginals", result.marginals[0]);
  CHECK_FAILS("needs Task::min_marginals", result.min_marginals[0]);
}

TEST_CASE("Query: variables are rejected by a task that does not use them") {
  const Model model = make_pair_model({0, 1, 1, 1});
  CHECK_FAILS("Query::variables", solve(model, {.task = Task::marginals, .variables = {0}}));
}
