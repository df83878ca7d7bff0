// bench_ising SIDE THREADS: loopy BP on a random Ising grid, including model construction.
#include "factorloom/factorloom.hpp"
#include "factorloom/kernels/random.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const Index side = std::stoi(arguments.at(1));
  const Index sites = side * side;

  // Label 1 is the spin +1. -J s s' is 2 J where the spins differ, less J.
  Random random(1);
  std::vector<double> unaries(2 * sites);
  std::vector<double> couplings(2 * sites);
  double constant = 0;
  for (Index i = 0; i < sites; ++i) {
    unaries[2 * i] = random.uniform() - 0.5;
    unaries[2 * i + 1] = -unaries[2 * i];
    if (i % side + 1 < side) constant -= couplings[sites + i] = random.uniform() - 0.5;
    if (i / side + 1 < side) constant -= couplings[i] = random.uniform() - 0.5;
  }

  Result result;
  const double seconds = bench::measure_min_seconds(side <= 100 ? 5 : 3, [&] {
    Model model;
    const Block spins = model.add_block({side, side}, 2);
    model.set_unaries(spins, Array::borrow(unaries));
    model.add(neighbours(spins), potts(2), Array::borrow(couplings));
    model.add_constant(constant);
    result = solve(model, "loopy_bp", {.task = Task::marginals}, {.threads = std::stoi(arguments.at(2))});
  });
  double mean = 0;
  for (Variable v = 0; v < sites; ++v) mean += result.marginals[v][1] / static_cast<double>(sites);
  fmt::print(R"({{"seconds": {}, "log_z": {}, "first": {}, "mean": {}, "iterations": {}}})", seconds,
             *result.log_z, result.marginals[0][1], mean, result.iterations);
}
