// One job of the sweep, timed in CPU seconds on one thread. SIMD is `best` or `avx2`.
//   bench_sweep SIMD check|solve|again MODEL SIZE SOLVER map|marginals    `again` has new evidence
//   bench_sweep SIMD build MODEL SIZE
//   bench_sweep SIMD write|read MODEL SIZE FILE
//   bench_sweep SIMD factorloom ARGUMENT...                         the program itself, not timed here
#include <hwy/targets.h>

#include <ctime>

#include "factorloom/cli/main.hpp"
#include "factorloom/io/model_file.hpp"
#include "generated_models.hpp"

namespace factorloom {
void register_solvers(Registry&);
void register_models(Registry&);
}  // namespace factorloom

using namespace factorloom;

namespace {

// Repeats the call for 0.05 s, and at least twice unless the first call takes 0.5 s.
double measure_min_cpu_seconds(const std::function<void()>& function) {
  const auto now = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  double best = infinity;
  double total = 0;
  for (int calls = 0; total < (calls < 2 ? 0.5 : 0.05); ++calls) {
    const double start = now();
    function();
    const double seconds = now() - start;
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

double time_solver(const Model& model, const Solver& solver, Task task, std::string_view job,
                   Result& result) {
  const Query query{.task = task};
  const Control control{.threads = 1};
  if (job == "check") return measure_min_cpu_seconds([&] { solver.check(model, query, control); });
  if (job == "solve") return measure_min_cpu_seconds([&] { result = solver.solve(model, query, control); });
  Prepared prepared = solver.prepare(model, query, control);
  prepared.solve();
  Random random(2);
  return measure_min_cpu_seconds([&] {
    Evidence evidence;
    for (Variable v = random.below(3); v < model.variable_count(); v += random.between(1, 200))
      evidence.push_back({v, 0});
    result = prepared.solve(std::move(evidence));
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.at(1) == "avx2") hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL);
  const std::string& job = arguments.at(2);
  if (job == "factorloom") {
    Registry registry;
    register_solvers(registry);
    register_models(registry);
    return cli::run(registry, argc - 2, argv + 2);
  }

  Model model;
  const auto build = [&] {
    model = bench::ModelGenerator::make(arguments.at(3), std::stol(arguments.at(4)));
  };
  if (job != "build" && job != "read") build();
  Result result{.status = Status::exact};
  double seconds = 0;
  if (job == "build") {
    seconds = measure_min_cpu_seconds(build);
  } else if (job == "write") {
    seconds = measure_min_cpu_seconds([&] { write_model(arguments.at(5), model); });
  } else if (job == "read") {
    seconds = measure_min_cpu_seconds([&] { model = read_model(arguments.at(5)); });
  } else {
    const Task task = arguments.at(6) == "map" ? Task::map : Task::marginals;
    seconds = time_solver(model, *builtin_solvers().solver(arguments[5]), task, job, result);
  }
  fmt::print("{{\"seconds\": {}, \"answered\": {}, \"iterations\": {}}}\n", seconds, result.has_answer(),
             result.iterations);
}
