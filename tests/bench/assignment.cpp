// bench_assignment model|call DIRECTORY: building a model and solving it, or one call of solve_assignment.
#include "assignment_files.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/solvers/matching.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const bool by_model = arguments.at(1) == "model";
  const bench::AssignmentFiles files(arguments.at(2));
  const Index size = std::ssize(files.costs) / files.count;
  const ThreadLimit one(1);
  const bench::PeakMemory memory;
  double total = 0;
  const double seconds = bench::measure_min_seconds(files.count > 1 ? 5 : 1, [&] {
    total = 0;
    for (Index k = 0; k < files.count; ++k) {
      const auto costs = std::span(files.costs).subspan(k * size, size);
      const auto problem = files.starts.empty()
                               ? AssignmentProblem::dense(files.rows, files.columns, costs)
                               : AssignmentProblem::sparse(files.columns, files.starts, files.targets, costs);
      total +=
          by_model ? Matching().solve(MatchingModel(problem).model()).energy : solve_assignment(problem).cost;
    }
  });
  fmt::print(R"({{"seconds": {}, "mb": {}, "cost": {}}})", seconds / files.count, memory.mb(), total);
}
