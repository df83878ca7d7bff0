// bench_posteriors MODEL THREADS [EVIDENCE]: all marginals under `auto`, from a model in memory.
#include <fmt/format.h>

#include "factorloom/factorloom.hpp"
#include "factorloom/io/evidence.hpp"
#include "factorloom/io/model_file.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const Model model = read_model(arguments.at(1));
  const Query query{.task = Task::marginals,
                    .evidence = argc > 3 ? read_evidence(arguments[3], model) : Evidence()};
  Result result;
  const auto solve_model = [&] { result = solve(model, query, {.threads = std::stoi(arguments.at(2))}); };
  double seconds = bench::measure_min_seconds(1, solve_model);
  if (seconds < 0.1) seconds = bench::measure_min_seconds(5, solve_model);
  fmt::print(R"({{"seconds": {}, "status": "{}", "marginals": [{}]}})", seconds, to_string(result.status),
             fmt::join(result.marginals.flat(), ","));
}
