// bench_dual_decomposition DIRECTORY SOLVER [TARGET]: solves a problem of constrained_problems.py. With a
// target, it stops as soon as the lower bound reaches that.
#include <filesystem>

#include "factorloom/factorloom.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/io/npy.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

Model read_counted_grid(const std::string& directory) {
  const Array unaries = read_npy(directory + "/unaries.npy");
  const Array range = read_npy(directory + "/range.npy");
  Model model;
  const Block pixels = model.add_block({unaries.shape()[0], unaries.shape()[1]}, unaries.shape()[2]);
  model.set_unaries(pixels, unaries);
  model.add(neighbours(pixels), potts(), read_npy(directory + "/weights.npy"));
  model.add(whole(pixels), count_between(static_cast<Index>(range[0]), static_cast<Index>(range[1])));
  return model;
}

Model read_correspondence(const std::string& directory) {
  const Array unaries = read_npy(directory + "/unaries.npy");
  const Array edges = read_npy(directory + "/edges.npy");
  const Array tables = read_npy(directory + "/tables.npy");
  const auto targets = static_cast<Label>(unaries.shape()[1]);
  Model model;
  const Block points = model.add_block(unaries.shape()[0], targets);
  model.set_unaries(points, unaries);
  std::vector<Variable> ends(edges.size());
  for (Index i = 0; i < edges.size(); ++i) ends[i] = static_cast<Variable>(edges[i]);
  std::vector<double> energies(tables.size());
  tables.read(0, energies);
  model.add(listed(2, ends), Table({targets, targets}, std::move(energies)));
  model.add(whole(points), AllDifferent(targets));
  return model;
}

}  // namespace

int main(int argc, char** argv) {
  require(argc >= 3, "usage: {} DIRECTORY SOLVER [TARGET]", argv[0]);
  const std::string directory = argv[1];
  const Model model = std::filesystem::exists(directory + "/range.npy") ? read_counted_grid(directory)
                                                                        : read_correspondence(directory);
  const double target = argc > 3 ? std::stod(argv[3]) : infinity;
  std::atomic<bool> reached = false;
  const Control control{
      .progress = [&](const Progress& progress) { reached = progress.lower_bound >= target; },
      .cancel = &reached};
  const bench::PeakMemory memory;
  const Result result = solve(model, argv[2], {}, control);
  fmt::print(R"({{"seconds": {}, "mb": {}, "bound": {}, "energy": {}, "iterations": {}}})"
             "\n",
             result.seconds, memory.mb(), result.lower_bound,
             result.has_answer() ? fmt::format("{}", result.energy) : "null", result.iterations);
}
