// Every solver gives the same result at any thread count, and concurrently with other solves of the same
// model.
#include <fmt/format.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <map>
#include <thread>

#include "factorloom/factorloom.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/testing/families.hpp"
#include "random_grid.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// Joins each variable to `degree` random earlier ones, with one table per edge.
Model random_graph(Variable size, Label labels, int degree) {
  Random random(2);
  Model model;
  model.set_unaries(model.add_block(size, labels), uniform_values(Index{size} * labels, random));
  for (Variable v = 1; v < size; ++v) {
    for (int edge = 0; edge < degree; ++edge)
      model.add_table({random.below(v), v}, uniform_values(Index{labels} * labels, random));
  }
  return model;
}

Model assignment(int size) {
  Random random(3);
  Model model;
  const Block rows = model.add_block(size, size);
  model.set_unaries(rows, uniform_values(Index{size} * size, random));
  model.add(whole(rows), AllDifferent(size));
  return model;
}

Model clustering(Variable size) {
  Random random(4);
  Model model;
  model.add_block(size, size);
  std::vector<Variable> ends;
  for (Variable v = 0; v < 3 * size; ++v)
    ends.insert(ends.end(), {v % size, (v + 1 + 7 * (v / size)) % size});
  model.add(listed(2, ends), potts(), uniform_values(Index{3} * size, random, -1, 1));
  return model;
}

Model counted_grid(Index side) {
  Model model = random_grid(side, side, 2);
  model.add(whole(model.blocks().front()), count_between(side, 5 * side));
  return model;
}

Model dense_grid(Index side) {
  Random random(5);
  Model model;
  const Block pixels = model.add_block({side, side}, 3);
  model.set_unaries(pixels, uniform_values(3 * pixels.size(), random));
  const GaussianKernel kernel(pixels.shape,
                              {.position_widths = {9},
                               .features = Array(uniform_values(pixels.size(), random), pixels.shape * 1),
                               .feature_widths = {0.3}});
  model.add(all_pairs(pixels), GaussianPairs(kernel, 0.05));
  return model;
}

// Creates the solver with those of its options that limit the solve time.
std::unique_ptr<Solver> make_limited_solver(const SolverEntry& entry) {
  static const std::map<std::string, double> limits = {{"iterations", 3},
                                                       {"max_iterations", 2},
                                                       {"max_cycles", 1},
                                                       {"seconds", 0.02},
                                                       {"exact_seconds", 0.05}};
  OptionReader reader("");
  entry.make(reader, builtin_solvers());
  std::vector<std::string> options;
  for (const OptionReader::Option& option : reader.options()) {
    if (limits.contains(option.key))
      options.push_back(fmt::format("{}={}", option.key, limits.at(option.key)));
  }
  if (entry.name == "branch_and_bound") options.emplace_back("patience=0.02");
  if (entry.name == "conditioning") options.emplace_back("entries=200000");
  return builtin_solvers().solver(fmt::format("{}:{}", entry.name, fmt::join(options, ",")));
}

bool is_equal(const Result& a, const Result& b) {
  return a.status == b.status && a.labels == b.labels && a.lower_bound == b.lower_bound &&
         a.log_z == b.log_z && a.log_z_lower == b.log_z_lower && a.log_z_upper == b.log_z_upper &&
         std::ranges::equal(a.marginals.flat(), b.marginals.flat());
}

// Compares the results on the models with a low time estimate, and returns the number of those models.
int compare_thread_counts(const Solver& solver, const std::vector<Model>& models, Task task) {
  int compared_count = 0;
  for (std::size_t m = 0; m < models.size(); ++m) {
    const Verdict verdict = solver.check(models[m], {.task = task});
    if (verdict.fit == Fit::unsupported || verdict.work > 4e7) continue;
    CAPTURE(m);
    const Result expected = solver.solve(models[m], {.task = task}, {.threads = 1});
    for (const int threads : {2, 8})
      CHECK(is_equal(expected, solver.solve(models[m], {.task = task}, {.threads = threads})));
    ++compared_count;
  }
  return compared_count;
}

}  // namespace

TEST_CASE("Solvers: 1, 2 and 8 threads give equal results") {
  const std::vector<Model> models = {dense_grid(40),           assignment(300),
                                     clustering(60),           counted_grid(100),
                                     random_grid(6, 12, 6),    random_grid(100, 120, 3, linear(0.4)),
                                     random_grid(160, 160, 2), random_graph(6000, 3, 1),
                                     random_graph(600, 2, 3),  random_grid(3, 3, 3)};
  // These force eight worker threads on a machine with fewer cores.
  const tbb::global_control allowed(tbb::global_control::max_allowed_parallelism, 8);
  tbb::task_arena(8).execute([&] {
    REQUIRE(thread_count() == 8);
    for (const SolverEntry& entry : builtin_solvers().solvers()) {
      CAPTURE(entry.name);
      const auto solver = make_limited_solver(entry);
      CHECK(compare_thread_counts(*solver, models, Task::map) +
                compare_thread_counts(*solver, models, Task::marginals) >
            0);
    }
  });
}

TEST_CASE("Solvers: concurrent solves of one model give equal results") {
  Random random(6);
  for (const testing::Family& family : testing::builtin_families()) {
    const Model model = family.make(random);
    for (const SolverEntry& entry : builtin_solvers().solvers()) {
      CAPTURE(family.name);
      CAPTURE(entry.name);
      const auto solver = make_limited_solver(entry);
      for (const Query& query : {Query{.task = Task::map}, Query{.task = Task::marginals}}) {
        if (solver->check(model, query).fit == Fit::unsupported) continue;
        std::vector<Result> results(3);
        {
          std::vector<std::jthread> threads;
          threads.reserve(results.size());
          for (Result& result : results) threads.emplace_back([&] { result = solver->solve(model, query); });
        }
        const Result expected = solver->solve(model, query);
        for (const Result& result : results) CHECK(is_equal(result, expected));
      }
    }
  }
}
