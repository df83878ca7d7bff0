#include "svm_training_loop.hpp"

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"

namespace factorloom::pose {

void SvmTrainingLoop::run_passes(StructuredSvm svm, const Training& training, Weights extra_state) const {
  constexpr int max_step_count = 1 << 24;  // the largest count that a float represents exactly
  const Index examples = std::ssize(training.examples);
  const Index total = examples * passes;
  require(total / batch_size < max_step_count, "{} passes over {} people are too many", passes, examples);
  const std::string keys[] = {name + " steps", name + " latest", name + " average"};
  if (const auto& saved = training.checkpoint; saved && saved->arrays.contains(keys[0]))
    svm.resume({saved->integers(keys[0], 0, max_step_count, 1)[0] * batch_size, saved->array(keys[1]),
                saved->array(keys[2])});

  const StructuredSvm::State& state = svm.state();
  double loss_sum = 0;
  double term_count = 0;
  while (state.examples < total) {
    set_weights(state.weights);
    std::vector<Violation> batch(batch_size);
    parallel_tasks(batch_size, [&](Index i) {
      Random random(training.seed, 2 * (state.examples + i));
      batch[i] = violation(training.get_example_index(state.examples + i), random);
    });
    loss_sum += svm.step(batch);
    term_count += terms;
    const Index steps = state.examples / batch_size;
    if (steps % training.steps_between_saves != 0 && state.examples < total) continue;
    extra_state.arrays[keys[0]] = {static_cast<float>(steps)};
    extra_state.arrays[keys[1]] = state.weights;
    extra_state.arrays[keys[2]] = state.average;
    training.save(extra_state);
    training.report(fmt::format("{}: {} of {} examples, hinge loss {:.3f}", name,
                                std::min(state.examples, total), total,
                                std::exchange(loss_sum, 0) / std::exchange(term_count, 0)));
  }
  set_weights(state.average);
}

}  // namespace factorloom::pose
