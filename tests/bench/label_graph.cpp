// bench_label_graph UNARIES.npy WEIGHTS.npy PAIRS.npy TRUNCATION SOLVER THREADS: builds and solves a graph
// whose pairs cost their weight times the truncated difference of their labels.
#include "factorloom/factorloom.hpp"
#include "factorloom/io/npy.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int /*count*/, char** arguments) {
  const Array unaries = read_npy(arguments[1]);
  const Array weights = read_npy(arguments[2]);
  const Array pairs = read_npy(arguments[3]);
  std::vector<Variable> endpoints(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) endpoints[i] = static_cast<Variable>(pairs[i]);

  Result result;
  const double seconds = bench::measure_min_seconds(1, [&] {
    Model model;
    model.set_unaries(model.add_block(unaries.shape()[0], unaries.shape()[1]), unaries);
    model.add(listed(2, std::move(endpoints)), linear(1, std::stod(arguments[4])), weights);
    result = solve(model, arguments[5], {}, {.threads = std::stoi(arguments[6])});
  });
  fmt::print(R"({{"seconds": {}, "energy": {}, "lower_bound": {}, "solver": "{}", "iterations": {}}})"
             "\n",
             seconds, result.energy, std::max(result.lower_bound, 0.0), result.solver, result.iterations);
}
