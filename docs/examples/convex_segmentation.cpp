// Segments one object whose every row and every column is a single run of pixels. That removes specks and
// fills holes with no smoothing term, which would also round off the corners.
#include "binary_images.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/convexity.hpp"

using namespace factorloom;

int main() {
  constexpr Index side = 32;
  Random random(1);
  const auto ground_truth =
      binary_images::draw(side, [](Index y, Index x) { return std::abs(y - 15) + std::abs(x - 16) < 14; });

  Model model;
  const Block pixels = model.add_block({side, side}, 2);
  model.set_unaries(pixels, binary_images::observe(ground_truth, 0.6, random));
  const Result unary_only = solve(model, "dual_decomposition");

  std::vector<Variable> lines;
  for (Index i = 0; i < side; ++i) {
    for (Index x = 0; x < side; ++x) lines.push_back(pixels.at({i, x}));
    for (Index y = 0; y < side; ++y) lines.push_back(pixels.at({y, i}));
  }
  model.add(listed(side, lines), convexity());
  const Result result = solve(model, "dual_decomposition");

  binary_images::print(result.labels, side);
  const Index baseline_error_count = binary_images::count_differences(unary_only.labels, ground_truth);
  const Index error_count = binary_images::count_differences(result.labels, ground_truth);
  fmt::print("Wrong pixels: {} with unaries only, {} with convexity. Energy {:.1f}, lower bound {:.1f}.\n",
             baseline_error_count, error_count, result.energy, result.lower_bound);
  return 3 * error_count < baseline_error_count && result.energy <= model.energy(ground_truth) ? 0 : 1;
}
