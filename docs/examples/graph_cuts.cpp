// Segments a noisy disc exactly, solves again after a user's correction, and fuses two labelings.
#include <cstdio>

#include "factorloom/factors/distance.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/qpbo.hpp"

using namespace factorloom;

int main() {
  constexpr Index side = 64;
  Random random(1);
  std::vector<double> unaries;
  for (Index y = 0; y < side; ++y) {
    for (Index x = 0; x < side; ++x) {
      const double observed = (std::hypot(y - side / 2, x - side / 2) < 20 ? 1 : 0) + 0.5 * random.normal();
      unaries.insert(unaries.end(), {std::abs(observed), std::abs(observed - 1)});
    }
  }
  Model model;
  const Block pixels = model.add_block({side, side}, 2);
  model.set_unaries(pixels, Array::borrow(unaries));
  model.add(neighbours_and_diagonals(pixels), potts(0.3));

  const GraphCut solver;
  Prepared prepared = solver.prepare(model);
  const Result first = prepared.solve();

  // The user says that the center is background. The second solve starts from the flow of the first.
  const Variable center = pixels.at({side / 2, side / 2});
  unaries[2 * center + 1] = infinity;
  const Result second = prepared.solve();

  // The first labeling is now forbidden, but its fusion with an empty one is not.
  const std::vector<Label> fused = fuse(model, first.labels, std::vector<Label>(pixels.size()));

  std::printf("energy %.3f, corrected %.3f, fused %.3f\n", first.energy, second.energy, model.energy(fused));
  const bool is_correct = first.labels[center] == 1 && second.labels[center] == 0 &&
                          second.status == Status::exact && gap_is_closed(model.energy(fused), second.energy);
  return is_correct ? 0 : 1;
}
