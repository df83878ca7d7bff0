// Finds when each activity happened in a sequence, given that each fills one contiguous span.
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/kernels/random.hpp"

using namespace factorloom;

int main() {
  const std::string names = ".wce";  // idle, wash, cook, eat
  const std::string ground_truth =
      "......wwwwwwwwwwwwww.....cccccccccccccccccccccccc........eeeeeeeeeeeeeeee.....";
  Random random(1);
  std::vector<double> energies;  // from a classifier that looks at one frame and is often wrong
  for (const char activity : ground_truth) {
    for (const char name : names) energies.push_back((name == activity ? -1.5 : 0) + random.normal());
  }

  Model model;
  const Block frames = model.add_block(std::ssize(ground_truth), std::ssize(names));
  model.set_unaries(frames, energies);
  const auto print_and_count_errors = [&](std::string_view title, const Result& result) {
    int error_count = 0;
    for (Index t = 0; t < frames.size(); ++t) {
      fmt::print("{}", names[result.labels[t]]);
      error_count += names[result.labels[t]] != ground_truth[t];
    }
    fmt::print("  {}: {} wrong\n", title, error_count);
    return error_count;
  };
  fmt::print("{}  ground truth\n", ground_truth);
  const int baseline_error_count = print_and_count_errors("frame by frame", solve(model, "tree_bp"));

  // With one such factor the model is a tree, so even its marginals are exact.
  model.add(whole(frames), convexity({.label = 2, .allow_empty = false}));
  const double cooking = solve(model, "tree_bp", {.task = Task::marginals}).marginals[36][2];

  for (const Label label : {1, 3})
    model.add(whole(frames), convexity({.label = label, .allow_empty = false}));
  const Result result = solve(model, "dual_decomposition");
  const int error_count = print_and_count_errors("one span each", result);
  fmt::print("The result is {}. Frame 36 is cooking with probability {:.3f}.\n", to_string(result.status),
             cooking);
  return 3 * error_count < baseline_error_count && cooking > 0.9 ? 0 : 1;
}
