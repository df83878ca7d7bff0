// Learns the weights of a dense CRF by gradient descent through five mean-field updates. The images are
// colored discs, and the unaries come from a very noisy classifier.
#include <fmt/core.h>

#include <array>

#include "factorloom/factors/gaussian.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/solvers/unrolled_mean_field.hpp"

using namespace factorloom;

constexpr Label labels = 3;
const Shape grid{48, 64};
using Weights = std::array<double, 2>;

struct Sample {
  std::vector<Label> ground_truth;
  Array unaries;
  GaussianKernel smoothness;  // kept, so that each filter is built once
  GaussianKernel appearance;
};

Sample draw_sample(Random& random) {
  std::vector<Label> ground_truth(grid.size());
  std::vector<double> gray(grid.size(), 128);
  for (int disc = 0; disc < 12; ++disc) {
    const Shape::Point center = grid.point(random.below(grid.size()));
    const double radius = random.uniform(3, 12);
    const double level = random.uniform(0, 255);
    for (Index i = 0; i < grid.size(); ++i) {
      if (std::hypot(i / grid[1] - center[0], i % grid[1] - center[1]) > radius) continue;
      ground_truth[i] = disc % labels;
      gray[i] = level;
    }
  }
  std::vector<double> unaries;
  for (Index i = 0; i < grid.size(); ++i) {
    gray[i] += 5 * random.normal();
    for (Label l = 0; l < labels; ++l) unaries.push_back(random.normal() - (l == ground_truth[i] ? 1 : 0));
  }
  const GaussianKernel smoothness(grid, {.position_widths = {1.5}});
  const GaussianKernel appearance(grid, {.position_widths = {6}, .features = gray, .feature_widths = {10}});
  return {ground_truth, unaries, smoothness, appearance};
}

Model make_crf(const Sample& sample, const Weights& weights) {
  Model model;
  const Block pixels = model.add_block(grid, labels);
  model.set_unaries(pixels, sample.unaries);
  model.add(all_pairs(pixels), GaussianPairs(sample.smoothness, weights[0]));
  model.add(all_pairs(pixels), GaussianPairs(sample.appearance, weights[1]));
  return model;
}

double compute_accuracy(const Sample& sample, const Weights& weights) {
  const MeanField solver({.schedule = MeanFieldOptions::Schedule::parallel, .iterations = 5});
  const Result result = solver.solve(make_crf(sample, weights));
  double correct_count = 0;
  for (Index i = 0; i < grid.size(); ++i) correct_count += result.labels[i] == sample.ground_truth[i] ? 1 : 0;
  return correct_count / grid.size();
}

int main() {
  Random random(1);
  const Sample training[] = {draw_sample(random), draw_sample(random), draw_sample(random)};
  Weights weights{0, 0};
  for (int step = 0; step < 30; ++step) {
    const Sample& sample = training[step % 3];
    const Model model = make_crf(sample, weights);
    const UnrolledMeanField updates(model, {.iterations = 5});
    // The loss is the mean of -ln marginal[true label].
    LabelTable log_gradient{LabelLayout(model)};
    for (Variable i = 0; i < grid.size(); ++i) log_gradient[i][sample.ground_truth[i]] = -1.0 / grid.size();
    const MeanFieldGradients gradients = updates.gradients_from_logs(log_gradient);
    for (int k = 0; k < 2; ++k) weights[k] -= 5 * gradients.groups[k].weight;
  }

  const Sample held_out = draw_sample(random);
  const double before = compute_accuracy(held_out, {0, 0});
  const double after = compute_accuracy(held_out, weights);
  fmt::print("the weights {:.2f} and {:.2f} take a new image from {:.1f}% to {:.1f}% correct\n", weights[0],
             weights[1], 100 * before, 100 * after);
  return before < 0.7 && after > 0.95 ? 0 : 1;
}
