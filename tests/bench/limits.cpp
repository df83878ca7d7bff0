// bench_limits MODEL SIZE SECONDS THREADS [all|SOLVER,...] [other-tasks]: how well each solver keeps its
// limits on a memory_violations model. The memory limit is 64 MB or, if the solver rejects that, about the
// minimum that it accepts.
#include <malloc.h>

#include "factorloom/text.hpp"
#include "generated_models.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

constexpr double megabyte = 1 << 20;

struct Statistics {
  int runs = 0;
  int time_violations = 0;
  int memory_violations = 0;
  double max_seconds = 0;
  double max_memory_fraction = 0;
};

// Returns the memory limit to try next, or 0 unless the limit caused a rejection. A rejection must keep the
// limits too.
double run_with_limits(const Solver& solver, const Model& model, Task task, const Control& control,
                       Statistics& statistics) {
  malloc_trim(0);
  const bench::PeakMemory memory;
  const Query query{.task = task, .count = 10};
  std::string outcome = "rejected";
  double required_bytes = 0;
  const double seconds = bench::measure_min_seconds(1, [&] {
    const Run run(model, query, control);
    const Verdict verdict = solver.check(run);
    try {
      outcome = to_string(solver.solve(run, verdict).status);
    } catch (const Refusal& refusal) {
      if (std::string_view(refusal.what()).find("memory limit") != std::string_view::npos)
        required_bytes = verdict.memory > control.memory_limit ? verdict.memory : 2.5 * control.memory_limit;
    }
  });
  const double memory_fraction = memory.mb() * megabyte / control.memory_limit;
  const bool exceeds_time = seconds > control.time_limit + std::max(0.05, control.time_limit / 10);
  statistics = {statistics.runs + 1, statistics.time_violations + (exceeds_time ? 1 : 0),
                statistics.memory_violations + (memory_fraction > 1 ? 1 : 0),
                std::max(statistics.max_seconds, seconds),
                std::max(statistics.max_memory_fraction, memory_fraction)};
  if (exceeds_time || memory_fraction > 1) {
    fmt::print(stderr, "    {:18} {:9} {:11} {:6.3f} s{} {:5.0f} of {:5.0f} MB{}\n", solver.name(),
               to_string(task), outcome, seconds, exceeds_time ? "!" : " ", memory.mb(),
               control.memory_limit / megabyte, memory_fraction > 1 ? "!" : "");
  }
  return required_bytes;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const Model model = bench::ModelGenerator::make(arguments.at(1), std::stol(arguments.at(2)));
  std::vector tasks{Task::map, Task::marginals};
  if (argc > 6) tasks = {Task::log_z, Task::min_marginals, Task::samples, Task::m_best};
  Statistics statistics;
  for (const SolverEntry& entry : builtin_solvers().solvers()) {
    if (argc > 5 && arguments[5] != "all" && std::ranges::count(split(arguments[5], ','), entry.name) == 0)
      continue;
    for (const Task task : tasks) {
      Control control{.time_limit = std::stod(arguments.at(3)),
                      .memory_limit = 64 * megabyte,
                      .threads = std::stoi(arguments.at(4))};
      while (control.memory_limit < 2048 * megabyte) {
        const double required_bytes =
            run_with_limits(*builtin_solvers().solver(entry.name), model, task, control, statistics);
        if (required_bytes <= control.memory_limit) break;
        control.memory_limit = 1.01 * required_bytes;
      }
    }
  }
  fmt::print(
      R"({{"seconds": {}, "runs": {}, "time_violations": {}, "memory_violations": {}, "memory_fraction": {}}})"
      "\n",
      statistics.max_seconds, statistics.runs, statistics.time_violations, statistics.memory_violations,
      statistics.max_memory_fraction);
}
