// Learns the data weight and the smoothness weight of noisy readings from labeled chains.
#include <factorloom/factorloom.hpp>
#include <factorloom/kernels/random.hpp>
#include <factorloom/learning/structured_svm.hpp>
#include <factorloom/solvers/tree_bp.hpp>

using namespace factorloom;

namespace {

constexpr Index length = 40;

LabelledModel draw_noisy_chain(Random& random) {
  std::vector<Label> ground_truth{random.below(2)};
  while (std::ssize(ground_truth) < length)
    ground_truth.push_back(random.chance(0.08) ? 1 - ground_truth.back() : ground_truth.back());
  std::vector<double> readings;
  for (const Label label : ground_truth) readings.push_back(2 * label - 1 + 1.2 * random.normal());

  const auto build = [readings](std::span<const float> weights) {
    Model model;
    const Block chain = model.add_block(length, 2);
    for (Index i = 0; i < length; ++i) model.add_table({chain[i]}, {0, -weights[0] * readings[i]});
    model.add(neighbours(chain), potts(weights[1]));
    return model;
  };
  return {build, ground_truth};
}

double compute_error_rate(std::span<const LabelledModel> examples, const std::vector<float>& weights) {
  double error_count = 0;
  for (const auto& [build, ground_truth] : examples) {
    const Result result = TreeBp().solve(build(weights));
    for (Index i = 0; i < length; ++i) error_count += result.labels[i] == ground_truth[i] ? 0 : 1;
  }
  return error_count / static_cast<double>(length * std::ssize(examples));
}

}  // namespace

int main() {
  Random random(1);
  std::vector<LabelledModel> examples, held_out;
  for (int i = 0; i < 30; ++i) {
    examples.push_back(draw_noisy_chain(random));
    held_out.push_back(draw_noisy_chain(random));
  }
  const std::vector<float> weights =
      fit_structured_svm(examples, 2, TreeBp(), {.first_step = 0.001, .lowest = {0, 0}});

  const double before = compute_error_rate(held_out, {1, 0});
  const double after = compute_error_rate(held_out, weights);
  fmt::print("weights {:.3f} and {:.3f}; wrong labels: {:.1f}% without smoothing, {:.1f}% as learned\n",
             weights[0], weights[1], 100 * before, 100 * after);
  return after < 0.6 * before ? 0 : 1;
}
