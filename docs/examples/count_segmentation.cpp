// Segmentation with "30 to 70% of the pixels are foreground" as one factor over the whole image. The image
// is underexposed, so that smoothing alone loses most of the object.
#include "binary_images.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/cardinality.hpp"

using namespace factorloom;

int main() {
  constexpr Index side = 50;
  Random random(1);
  const auto ground_truth =
      binary_images::draw(side, [](Index y, Index x) { return std::hypot(y - 24, x - 26) < 16; });
  std::vector<double> energies = binary_images::observe(ground_truth, 0.8, random);
  for (Index pixel = 0; pixel < side * side; ++pixel) energies[2 * pixel + 1] += 0.7;

  Model model;
  const Block pixels = model.add_block({side, side}, 2);
  model.set_unaries(pixels, energies);
  model.add(neighbours(pixels), potts(1));
  const Result unconstrained = solve(model, "graph_cut");

  model.add(whole(pixels), count_between(pixels.size() * 3 / 10, pixels.size() * 7 / 10));
  const Result result = solve(model, "dual_decomposition");

  binary_images::print(result.labels, side);
  const Index baseline_error_count = binary_images::count_differences(unconstrained.labels, ground_truth);
  const Index error_count = binary_images::count_differences(result.labels, ground_truth);
  fmt::print("Wrong pixels: {} without the count, {} with it. Energy {:.1f}, lower bound {:.1f}.\n",
             baseline_error_count, error_count, result.energy, result.lower_bound);
  return 3 * error_count < baseline_error_count && result.gap() < 0.01 * result.lower_bound ? 0 : 1;
}
