// Models too large for brute force and too wide for simplification alone, against the junction tree.
#include "factorloom/solvers/branch_and_bound.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "factorloom/factorloom.hpp"
#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

int get_seed_count() {
  const char* seeds = std::getenv("FACTORLOOM_SEEDS");
  return seeds != nullptr ? std::stoi(seeds) : 18;
}

struct ModelParameters {
  int variables = 0;
  Label max_label_count = 2;
  int factors = 0;
  int max_arity = 2;
  int window_size = 0;  // a factor's variables lie within this distance on a ring
  double forbidden_fraction = 0;
  bool has_integer_costs = false;
  double huge_fraction = 0;  // the fraction of entries that are finite but 1e14
};

Model make_random_model(const ModelParameters& parameters, Random& random) {
  Model model;
  for (int v = 0; v < parameters.variables; ++v)
    model.add_variable(random.between(2, parameters.max_label_count));
  std::vector<Variable> steps(parameters.window_size);
  std::iota(steps.begin(), steps.end(), 0);
  for (int f = 0; f < parameters.factors; ++f) {
    random.shuffle(steps);
    std::vector<Variable> scope(steps.begin(), steps.begin() + random.between(2, parameters.max_arity));
    for (const int first = random.below(parameters.variables); Variable& v : scope)
      v = (first + v) % parameters.variables;
    std::vector<double> energies(static_cast<Index>(table_size(model.label_counts(scope))));
    for (double& energy : energies) {
      energy = parameters.has_integer_costs ? random.below(3) : random.uniform(-1, 1);
      if (random.chance(parameters.huge_fraction)) energy = 1e14;
      if (random.chance(parameters.forbidden_fraction)) energy = infinity;
    }
    // On spins, the relaxation is very weak.
    if (energies.size() == 4 && parameters.max_label_count == 2 && parameters.forbidden_fraction == 0)
      energies = {energies[0], energies[1], energies[1], energies[0]};
    // Some pairs must have equal labels.
    const Label last_count = model.label_count(scope.back());
    if (scope.size() == 2 && parameters.forbidden_fraction > 0 && random.chance(0.03)) {
      for (Index e = 0; e < std::ssize(energies); ++e)
        energies[e] = e / last_count == e % last_count ? 0 : infinity;
    }
    model.add_table(scope, energies);
  }
  return model;
}

// `length` scales the ring, which leaves the treewidth of the narrow models as it is.
Model make_dense_model(int seed, double length) {
  const ModelParameters shapes[] = {{23, 2, 300, 2, 23}, {110, 2, 900, 2, 10}, {70, 2, 260, 4, 9},
                                    {60, 3, 300, 3, 7},  {13, 5, 120, 2, 13},  {24, 12, 130, 2, 4}};
  Random random(seed);
  ModelParameters parameters = shapes[seed % std::size(shapes)];
  parameters.variables = static_cast<int>(length * parameters.variables);
  parameters.factors = static_cast<int>(length * parameters.factors);
  parameters.window_size = std::min(parameters.window_size, parameters.variables);
  parameters.forbidden_fraction =
      random.chance(0.4) ? random.uniform(0, 0.025 * parameters.max_label_count) : 0;
  parameters.has_integer_costs = random.chance(0.4);
  parameters.huge_fraction = random.chance(0.2) ? 0.02 : 0;
  return make_random_model(parameters, random);
}

// Dense graphs whose tables are nearly all zero: clauses, cliques, constraints and colorings.
Model make_sparse_cost_model(int seed) {
  const ModelParameters shapes[] = {
      {18, 2, 150, 3}, {19, 2, 70, 2}, {11, 4, 50, 2}, {15, 2, 90, 5}, {11, 3, 70, 3}};
  const ModelParameters parameters = shapes[seed % std::size(shapes)];
  Random random(seed);
  const double forbidden_fraction = random.below(3) / 2.0;
  const bool has_integer_costs = random.chance(0.5);
  const auto cost = [&] {
    return random.chance(0.01) ? 1e14 : has_integer_costs ? random.between(1, 4) : random.uniform(0, 2);
  };
  Model model;
  std::vector<Variable> variables;
  for (int v = 0; v < parameters.variables; ++v) {
    variables.push_back(model.add_variable(parameters.max_label_count));
    std::vector<double> unary(parameters.max_label_count);
    if (seed % 4 != 0) unary[0] = cost();
    model.add_table({v}, unary);
  }
  for (int f = 0; f < parameters.factors; ++f) {
    random.shuffle(variables);
    const std::vector scope(
        variables.begin(),
        variables.begin() + random.between(std::max(2, parameters.max_arity - 1), parameters.max_arity));
    std::vector<double> energies(static_cast<Index>(table_size(model.label_counts(scope))));
    for (int i = 1; i < parameters.max_label_count; ++i) {
      const bool excludes = energies.size() == 4 && forbidden_fraction > 0;  // as in a clique
      energies[excludes ? 3 : random.below(std::ssize(energies))] =
          random.chance(forbidden_fraction) ? infinity : cost();
    }
    model.add_table(scope, energies);
  }
  return model;
}

Model make_hard_model() {
  Random random(1);
  return make_random_model({60, 6, 900, 2, 60}, random);
}

// With little extra memory, elimination and open nodes do not fit.
void check_optimum(const BranchAndBound& solver, const Model& model,
                   std::initializer_list<double> extra_memory_sizes) {
  const Result expected = solve(model, "junction_tree");
  const double margin = 1e-9 * std::max(1.0, std::abs(expected.energy));
  for (const double extra_bytes : extra_memory_sizes) {
    CAPTURE(extra_bytes);
    const double memory = solver.check(model).memory + extra_bytes;
    double last_energy = infinity;
    const auto check_progress = [&](const Progress& now) {
      CHECK(now.lower_bound <= expected.energy + margin);
      CHECK(now.energy <= std::exchange(last_energy, now.energy) + margin);
    };
    const Result result = solver.solve(model, {}, {.memory_limit = memory, .progress = check_progress});
    REQUIRE(result.status == expected.status);
    if (result.status == Status::exact) CHECK(std::abs(result.energy - expected.energy) <= margin);
  }
}

// Stops at the end of a round, so after the same work every time.
Result solve_for_rounds(const Model& model, Index rounds, Control control, const Query& query = {}) {
  std::atomic<bool> cancel = false;
  control.progress = [&](const Progress& progress) { cancel = progress.iteration >= rounds; };
  control.cancel = &cancel;
  return BranchAndBound().solve(model, query, control);
}

}  // namespace

TEST_CASE("BranchAndBound: each subsolver finds the optimum, and every reported bound is valid") {
  for (int seed = 0; seed < get_seed_count(); ++seed) {
    CAPTURE(seed);
    check_optimum(BranchAndBound({.decomposition = false, .local_search = false}),
                  make_dense_model(seed, 0.5), {1e5 * (seed % 5), 1e9});
    const Model model = make_dense_model(seed, 1);
    check_optimum(BranchAndBound({.tree_search = false, .local_search = false}), model, {1.5e6, 1e9});
    check_optimum(BranchAndBound(), model, {1.5e6, 1e9});
  }
}

TEST_CASE("BranchAndBound: backtracking finds the optimum of clauses, cliques and constraints") {
  for (int seed = 0; seed < 3 * get_seed_count(); ++seed) {
    CAPTURE(seed);
    check_optimum(BranchAndBound({.decomposition = false, .local_search = seed % 2 == 0}),
                  make_sparse_cost_model(seed), {1e9});
  }
}

TEST_CASE("BranchAndBound: subregion bounds prove the optimum of a long frustrated strip") {
  for (int seed = 0; seed < get_seed_count() / 8; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    constexpr int width = 11;
    Model model;
    model.add_block(width * 150, 2);
    const auto draw = [&](double size) {
      return seed % 2 == 0 ? random.uniform(-size, size) : std::round(9 * random.uniform(-size, size));
    };
    for (Variable v = 0; v < model.variable_count(); ++v) {
      model.add_table({v}, {0, draw(0.4)});
      for (const Variable other : {v % width + 1 < width ? v + 1 : model.variable_count(), v + width}) {
        const double cost = draw(1);
        if (other < model.variable_count()) model.add_table({v, other}, {0, cost, cost, 0});
      }
    }
    check_optimum(BranchAndBound({.decomposition = false}), model, {2e7});
  }
}

TEST_CASE("BranchAndBound: an unfinished search gives the same labeling and bound at any thread count") {
  const Model model = make_hard_model();
  const Result one = solve_for_rounds(model, 58, {.threads = 1});
  CHECK(one.status == Status::approximate);
  CHECK(one.stopped_by == Stop::cancelled);
  CHECK(one.lower_bound < one.energy);
  const Result many = solve_for_rounds(model, 58, {.threads = 4});
  CHECK(many.labels == one.labels);
  CHECK(many.lower_bound == one.lower_bound);

  const Result early = solve_for_rounds(model, 1, {});
  CHECK(early.lower_bound < one.lower_bound);
  CHECK(early.energy > one.energy);
  CHECK(solve_for_rounds(model, 1, {}, {.start = one.labels}).energy <= one.energy);
}

TEST_CASE("BranchAndBound: presolve keeps small costs when it moves a huge cost out of a table") {
  Model model;
  model.add_block(2, 3);
  model.add_table({0}, {0, 3e-7, 1e-7});
  model.add_table({0, 1}, {1e12, 1e12 + 1, 1e12 + 1, 0, 1, 1, 0, 1, 1});
  CHECK(BranchAndBound().solve(model).labels == std::vector<Label>{2, 0});
}

TEST_CASE("BranchAndBound: a zero time limit or a small work limit gives an approximate result") {
  const Model model = make_hard_model();
  const Result timed_out = BranchAndBound().solve(model, {}, {.time_limit = 0});
  CHECK(timed_out.status == Status::approximate);
  CHECK(timed_out.stopped_by == Stop::time);
  // The first poll of the deadline comes while this model's network is built.
  Random random(1);
  CHECK(BranchAndBound()
            .solve(make_random_model({60, 6, 3000, 2, 60}, random), {}, {.time_limit = 0})
            .has_answer());
  const Result work_limited = solve(model, "auto:exact_seconds=0.1");
  CHECK(work_limited.solver == "branch_and_bound");
  CHECK(work_limited.status == Status::approximate);
  CHECK(work_limited.stopped_by == Stop::converged);
  CHECK_FAILS("patience = 0; expected a number > 0", solve(model, "branch_and_bound:patience=0"));
  CHECK_FAILS("only MAP", solve(model, "branch_and_bound", {.task = Task::marginals}));
}

TEST_CASE("Auto: proves the optimum of a frustrated model whose treewidth rules out elimination") {
  constexpr int side = 34;
  Random random(3);
  Model model;
  model.add_block(side * side, 2);
  // The couplings agree with a hidden labeling, but for a few weak ones that cost less than any change would.
  std::vector<Label> hidden(model.variable_count());
  for (Label& label : hidden) label = random.below(2);
  for (Variable v = 0; v < model.variable_count(); ++v) {
    for (const Variable other : {v / side * side + (v + 1) % side, (v + side) % (side * side)}) {
      const bool is_frustrated = v % 7 == 0 && other / side == v / side;
      const double cost =
          (is_frustrated ? -0.5 : random.uniform(1, 2)) * (hidden[v] == hidden[other] ? 1 : -1);
      model.add_table({v, other}, {0, cost, cost, 0});
    }
  }
  const Result result = solve(model);
  CHECK(result.status == Status::exact);
  CHECK(result.energy == doctest::Approx(model.energy(hidden)).epsilon(1e-12));
}

TEST_CASE("BranchAndBound: multiples of a cost quantum give a bound that is a multiple of it") {
  Random random(2);
  const Model integral = make_random_model({60, 6, 900, 2, 60, 0, true}, random);
  const Result expected = solve_for_rounds(integral, 10, {});
  REQUIRE(expected.status == Status::approximate);
  CHECK(expected.lower_bound == std::floor(expected.lower_bound));

  Model scaled;
  for (Variable v = 0; v < integral.variable_count(); ++v) scaled.add_variable(integral.label_count(v));
  for (const Group& group : integral.groups())
    scaled.add(group.scopes, group.potential, std::vector(group.scopes.size(), 0.125));
  scaled.add_constant(0.3);
  const Result actual = solve_for_rounds(scaled, 10, {});
  CHECK(actual.labels == expected.labels);
  CHECK(actual.lower_bound == expected.lower_bound / 8 + 0.3);
}
