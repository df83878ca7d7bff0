// The choices of `auto`, its limits, and its messages.
#include "factorloom/factorloom.hpp"
#include "random_grid.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// Returns all zeros, and counts its plans.
struct ZeroSolver final : Solver {
  ZeroSolver(Fit planned_fit, int* plan_counter) : fit(planned_fit), plan_count(plan_counter) {}
  std::string name() const override { return "zero"; }
  Verdict plan(const Run& /*run*/) const override {
    ++*plan_count;
    return {.fit = fit,
            .reason = "it is a test",
            .engine = [status = fit == Fit::exact ? Status::exact : Status::approximate](const Run& run) {
              return Result{.status = status, .labels = std::vector<Label>(run.model().variable_count())};
            }};
  }
  Fit fit;
  int* plan_count;
};

// Plans for no memory, and then allocates 16 MB.
struct UnderestimatingSolver final : Solver {
  std::string name() const override { return "underestimating"; }
  Verdict plan(const Run& /*run*/) const override {
    return {.fit = Fit::exact, .reason = "it is a test", .engine = [](const Run&) {
              return Result{.iterations = Buffer<char>(1 << 24).size()};
            }};
  }
};

Model make_part_cycle(Index side) {
  Model model;
  for (int part = 0; part < 3; ++part) {
    std::vector<double> unaries(side * side);
    for (int i = 0; i < side * side; ++i)
      unaries[i] = std::sin(1.0 * i * i + part) - (i == side * side / 2 ? 5 : 0);
    model.set_unaries(model.add_variable({side, side}), unaries);
  }
  model.add(listed(2, {0, 1, 1, 2, 0, 2}), Deformation({side, side}, 0.3));
  return model;
}

}  // namespace

TEST_CASE("Auto: approximates a model whose elimination exceeds the memory limit") {
  const Model model = random_grid(40, 40, 3);
  const Control control{.memory_limit = 1 << 24};
  CHECK_THROWS_AS(solve(model, "junction_tree", {.task = Task::marginals}, control), Refusal);
  const Verdict verdict = builtin_solvers().solver("auto")->check(model, {.task = Task::marginals}, control);
  CHECK(verdict.fit == Fit::approximate);
  CHECK(verdict.memory <= control.memory_limit);
}

TEST_CASE("Auto: runs only mean field on a dense CRF, and only multicut on a clustering") {
  for (const Index side : {20, 100}) {
    Model dense = random_grid(side, side, 3);
    const Block pixels = dense.blocks().front();
    dense.add(all_pairs(pixels), GaussianPairs(GaussianKernel(pixels.shape, {.position_widths = {3}}), 0.1));
    CHECK(solve(dense).solver == "mean_field");
  }
  Model clustering;
  Random random(1);
  const Block nodes = clustering.add_block({8, 8}, 64);
  clustering.add(neighbours_and_diagonals(nodes), potts(), uniform_values(4 * nodes.size(), random, -1, 1));
  CHECK(solve(clustering).solver == "multicut");
}

TEST_CASE("Auto: makes the same choices when every solver has another name") {
  Registry renamed;
  for (SolverEntry entry : builtin_solvers().solvers()) {
    if (entry.name != "auto") entry.name = "renamed_" + entry.name;
    renamed.add(std::move(entry));
  }
  for (const Model& model : {random_grid(3, 3, 3), random_grid(30, 30, 4), make_part_cycle(16)}) {
    for (const Task task : {Task::map, Task::marginals}) {
      const Result expected = solve(model, "auto:exact_seconds=0.05", {.task = task});
      const Result result = renamed.solver("auto:exact_seconds=0.05")->solve(model, {.task = task});
      CHECK(result.solver == expected.solver);
      CHECK(result.labels == expected.labels);
      CHECK(result.log_z == expected.log_z);
    }
  }
}

TEST_CASE("Auto: selects a user's solver by its traits, and does not plan one that it does not need") {
  const auto solve_with = [](Fit fit, SolverTraits traits, int& plan_count) {
    Registry registry;
    register_solvers(registry);
    registry.add(
        SolverEntry{.name = "zero",
                    .precedence = 100,
                    .make = [&](OptionReader&,
                                const Registry&) { return std::make_unique<ZeroSolver>(fit, &plan_count); },
                    .traits = std::move(traits)});
    return registry.solver("auto")->solve(random_grid(1, 5, 3)).solver;
  };
  int plan_count = 0;
  CHECK(solve_with(Fit::exact, {.tasks = {Task::marginals}}, plan_count) == "tree_bp");
  CHECK(solve_with(Fit::approximate, {.exactness = Exactness::none}, plan_count) == "tree_bp");
  CHECK(plan_count == 0);
  CHECK(solve_with(Fit::exact, {}, plan_count) == "zero");
  CHECK(plan_count == 1);
}

TEST_CASE("Auto: selects again when a solver exceeds the memory budget") {
  Registry registry;
  register_solvers(registry);
  registry.add(
      SolverEntry{.name = "underestimating", .precedence = 100, .make = make_solver<UnderestimatingSolver>});
  const Model model = random_grid(1, 5, 3);
  const Control control{.memory_limit = 1 << 20};
  CHECK_FAILS("16 MB, above the memory limit of 1 MB",
              registry.solver("underestimating")->solve(model, {}, control));
  CHECK(registry.solver("auto")->solve(model, {}, control).solver == "tree_bp");
}

TEST_CASE("Auto: proves a cycle of parts by its relaxation alone") {
  for (const Index side : {32, 64}) {
    const Model model = make_part_cycle(side);
    const Result result = solve(model, {}, {.memory_limit = 4e6});
    CHECK(result.status == Status::exact);
    CHECK(result.solver == "trws");
    CHECK(solve(model).solver == "trws");
  }
}

TEST_CASE("Auto: names the factor that is too large when it finds no labeling") {
  Model model;
  const Block items = model.add_block(30, 2);
  Label max_load = 40;
  Label min_load = 0;
  for (int i = 0; i < 30; ++i) model.add_table({items[i]}, {0, -10.0 - i});
  model.add(whole(items), Lambda(
                              [&](Labels taken) {
                                int load = 0;
                                for (int i = 0; i < 30; ++i) load += taken[i] * (1 + i % 7);
                                return load >= min_load && load <= max_load ? 0 : infinity;
                              },
                              "knapsack"));
  CHECK(solve(model, "auto:exact_seconds=1").energy < 0);
  min_load = max_load = 1000;
  const Result result = solve(model, "auto:exact_seconds=1");
  CHECK(result.status == Status::unknown);
  CHECK(result.message.contains("knapsack factor 0"));
}

TEST_CASE("Auto: a rejection names the memory limit and the smallest requirement") {
  CHECK_FAILS("above the memory limit of 1 KB; raise that limit",
              solve(random_grid(100, 100, 4), {}, {.memory_limit = 1024}));
}

TEST_CASE("Auto: marginal MAP on a star of parts obeys cancellation") {
  Model model;
  const Block parts = model.add_block(6, {64, 64});
  model.add(listed(2, {0, 1, 0, 2, 0, 3, 0, 4, 0, 5}), Deformation({64, 64}, 0.3));
  std::atomic<bool> cancel = false;
  const Result result =
      solve(model, {.task = Task::marginal_map, .variables = {parts[0]}},
            {.memory_limit = 4e9, .progress = [&](const Progress&) { cancel = true; }, .cancel = &cancel});
  CHECK(result.stopped_by == Stop::cancelled);
}
