// Cleans a noisy drawing of thin lines, which smoothing would erase. Each 3 x 3 patch that occurs in a clean
// drawing is listed with its cost, and all the other patches share one higher cost.
#include <map>

#include "binary_images.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/sparse_pattern.hpp"

using namespace factorloom;

constexpr Index side = 32;

std::vector<Label> draw_random_lines(Random& random) {
  std::vector<bool> rows(side);
  std::vector<bool> columns(side);
  for (Index i = random.between(2, 6); i < side; i += random.between(5, 10)) rows[i] = true;
  for (Index i = random.between(2, 6); i < side; i += random.between(5, 10)) columns[i] = true;
  return binary_images::draw(side, [&](Index y, Index x) { return rows[y] || columns[x]; });
}

int main() {
  Random random(1);
  const std::vector<Label> training = draw_random_lines(random);
  const std::vector<Label> ground_truth = draw_random_lines(random);

  Model model;
  const Block pixels = model.add_block({side, side}, 2);
  model.set_unaries(pixels, binary_images::observe(ground_truth, 0.6, random));
  const Result unary_only = solve(model, "dual_decomposition");

  std::vector<Variable> patches;
  std::map<std::vector<Label>, double> patch_counts;
  for (Index y = 0; y + 3 <= side; ++y) {
    for (Index x = 0; x + 3 <= side; ++x) {
      std::vector<Label> patch;
      for (Index i = 0; i < 9; ++i)
        patch.push_back(training[patches.emplace_back(pixels.at({y + i / 3, x + i % 3}))]);
      patch_counts[patch] += 1;
    }
  }
  std::vector<Pattern> patterns;
  for (const auto& [patch, count] : patch_counts)
    patterns.push_back({patch, -std::log(count) / 9});  // a pixel is in 9
  model.add(listed(9, patches), sparse_pattern(patterns, 2));
  const Result result = solve(model, "dual_decomposition");

  binary_images::print(result.labels, side);
  const Index baseline_error_count = binary_images::count_differences(unary_only.labels, ground_truth);
  const Index error_count = binary_images::count_differences(result.labels, ground_truth);
  fmt::print("Wrong pixels: {} with unaries only, {} with {} patterns. Gap {:.2f}.\n", baseline_error_count,
             error_count, patterns.size(), result.gap());
  return 5 * error_count < baseline_error_count ? 0 : 1;
}
