// bench_graph_cut UNARIES.npy WEIGHTS.npy [PAIRS.npy]: builds and solves a binary Potts model, on a grid
// unless the pairs are listed. Then it solves again after an edit of a few unaries.
#include "factorloom/solvers/graph_cut.hpp"

#include "factorloom/factors/distance.hpp"
#include "factorloom/io/npy.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int count, char** arguments) {
  const Array unary_array = read_npy(arguments[1]);
  const Array weights = read_npy(arguments[2]);
  const Array pairs = count > 3 ? read_npy(arguments[3]) : Array();
  std::vector<float> unaries(unary_array.size());
  unary_array.read(0, unaries);
  std::vector<Variable> endpoints(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) endpoints[i] = static_cast<Variable>(pairs[i]);
  const Shape shape(unary_array.shape().extents().first(unary_array.shape().rank() - 1));

  const GraphCut solver;
  Model model;
  std::optional<Prepared> prepared;
  Result result;
  const bench::PeakMemory memory;
  const double seconds = bench::measure_min_seconds(1, [&] {
    const Block block = model.add_block(shape, 2);
    model.set_unaries(block, Array::borrow(unaries));
    model.add(count > 3 ? listed(2, std::move(endpoints)) : neighbours(block), potts(), weights);
    prepared = solver.prepare(model, {}, {.threads = 1});
    result = prepared->solve();
  });
  const double mb = memory.mb();

  for (Index site = shape.size() / 2; site < shape.size() / 2 + 50; ++site)
    unaries[2 * site + result.labels[site]] += 10000;
  const double second_solve_seconds = prepared->solve().seconds;
  fmt::print(R"({{"seconds": {}, "mb": {}, "energy": {}, "exact": {}, "again": {}}})"
             "\n",
             seconds, mb, result.energy, result.status == Status::exact, second_solve_seconds);
}
