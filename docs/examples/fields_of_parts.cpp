// Fields of Parts on score maps of your own. The object is a chain of three parts that points left or right,
// and each part's detector is so noisy that its best score is usually wrong.
#include "factorloom/models/fields_of_parts.hpp"

#include <fmt/core.h>

#include "factorloom/kernels/random.hpp"
#include "factorloom/models/field_learning.hpp"

using namespace factorloom;
using namespace factorloom::fields;

constexpr int side = 24;
constexpr int types = 2;

Placement draw_placement(Random& random) {
  const int type = random.below(types);
  Placement parts{{type, random.uniform(2, 14), random.uniform(9, 14)}};
  while (parts.size() < 3) {
    const State& last = parts.back();
    parts.push_back(
        {type, last.y + random.uniform(2.5, 3.5), last.x + (type == 0 ? -1 : 1) * random.uniform(3.5, 4.5)});
  }
  return parts;
}

Maps detect_parts(const Placement& ground_truth, Random& random) {
  Maps maps;
  for (const State& part : ground_truth) {
    std::vector<float> scores(types * side * side);
    for (float& score : scores) score = static_cast<float>(random.normal());
    scores[(part.type * side + std::lround(part.y)) * side + std::lround(part.x)] = 3;
    maps.scores.emplace_back(std::move(scores), Shape{types, side, side});
  }
  return maps;
}

double compute_detection_rate(const FieldsOfParts& fields, Index updates) {
  Random random(2);
  double found = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Placement ground_truth = draw_placement(random);
    const Model model = fields_model(fields, detect_parts(ground_truth, random));
    const Result result = MeanField(field_updates(updates)).solve(model, {.task = Task::marginals});
    const Detection best = find_objects(fields, Beliefs(fields, model, result.marginals))[0];
    for (int p = 0; p < 3; ++p)
      found +=
          std::hypot(best.parts[p].y - ground_truth[p].y, best.parts[p].x - ground_truth[p].x) < 2 ? 1 : 0;
  }
  return found / 300;
}

int main() {
  Random random(1);
  std::vector<Placement> examples(100);
  for (Placement& example : examples) example = draw_placement(random);

  FieldsOfParts fields{.parts = {{types, -1}, {types, 0}, {types, 1}}};
  link_by_displacement(fields, examples);
  calibrate(fields, std::vector{detect_parts(examples[0], random)});

  std::vector<float> parameters = parameters_of(fields);
  const std::vector<float> steps = parameter_steps(fields);
  Adam adam(parameters.size());
  for (int step = 0; step < 600; ++step) {
    const Placement& ground_truth = examples[step % 100];
    const Lesson loss = margin_loss(fields, detect_parts(ground_truth, random), ground_truth, 5);
    adam.step(parameters, loss.by_parameters, steps, 0.03);
    set_parameters(fields, parameters);
  }

  const double before = compute_detection_rate(fields, 0);
  const double after = compute_detection_rate(fields, 5);
  fmt::print("five updates take the parts found from {:.0f}% to {:.0f}%\n", 100 * before, 100 * after);
  return before < 0.5 && after > 0.65 ? 0 : 1;
}
