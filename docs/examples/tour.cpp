// Six kinds of model, one Model type and one call: `auto` finds the structure and selects the solver.
#include <factorloom/factorloom.hpp>
#include <factorloom/factors/all_different.hpp>
#include <factorloom/factors/gaussian.hpp>
#include <factorloom/kernels/random.hpp>

using namespace factorloom;

namespace {

std::vector<float> draw_noise(Index count) {
  static Random random(1);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.uniform());
  return values;
}

Model make_table_model() {
  Model model;
  const Variable cloudy = model.add_variable(2);
  const Variable rain = model.add_variable(2);
  const Variable grass = model.add_variable("grass", {"dry", "damp", "wet"});
  model.add_table({cloudy, rain}, from_probabilities({0.45, 0.05, 0.1, 0.4}));
  model.add_table({rain, grass}, {0, 1, infinity, 3, 1, 0});
  return model;
}

Model make_grid_model(Index height, Index width) {
  Model model;
  const Block pixels = model.add_block({height, width}, 64);
  model.set_unaries(pixels, draw_noise(height * width * 64));
  model.add(neighbours(pixels), linear(0.02, 4), draw_noise(2 * height * width));
  return model;
}

Model make_part_model(Index height, Index width) {
  Model model;
  const Variable torso = model.add_variable({height, width});
  const Variable head = model.add_variable({height, width});
  model.set_unaries(torso, draw_noise(height * width));
  model.set_unaries(head, draw_noise(height * width));
  model.add({torso, head}, Deformation({.first = {.axes = {height, width}},
                                        .second = {.axes = {height, width}},
                                        .springs = {{.weights = {0.01}, .rest = {-40, 0}}}}));
  return model;
}

Model make_dense_crf(Index height, Index width) {
  Model model;
  const Block pixels = model.add_block({height, width}, 5);
  model.set_unaries(pixels, draw_noise(height * width * 5));
  const Array colors(draw_noise(height * width * 3), {height, width, 3});
  const GaussianKernel similar(pixels.shape,
                               {.position_widths = {30}, .features = colors, .feature_widths = {0.2}});
  model.add(all_pairs(pixels), GaussianPairs(similar, 2));
  return model;
}

Model make_matching_model(Index points, int targets) {
  Model model;
  const Block partner = model.add_block(points, targets);
  model.set_unaries(partner, draw_noise(points * targets));
  model.add(whole(partner), AllDifferent(targets));
  return model;
}

Model make_lambda_model() {
  Model model;
  const Block digits = model.add_block(4, 10);
  model.set_unaries(digits, draw_noise(4 * 10));
  model.add(whole(digits), Lambda([](Labels x) { return x[0] * x[1] == 10 * x[2] + x[3] ? 0 : infinity; }));
  return model;
}

void solve_and_print(std::string_view description, const Model& model, Status expected) {
  const Result result = solve(model);
  fmt::print("{:<42}{:<13}{:>11.3f}{:>9.1f}  {}\n", description, to_string(result.status), result.energy,
             1000 * result.seconds, result.solver);
  require(result.status <= expected, "status = {}; expected {}", to_string(result.status),
          to_string(expected));
}

}  // namespace

int main() {
  fmt::print("{:<42}{:<13}{:>11}{:>9}  solver\n", "model", "MAP", "energy", "ms");
  solve_and_print("three variables, two tables", make_table_model(), Status::exact);
  solve_and_print("a 48x64 grid with 64 labels", make_grid_model(48, 64), Status::approximate);
  solve_and_print("two parts, each anywhere in 480x640", make_part_model(480, 640), Status::exact);
  solve_and_print("a dense CRF on 120x160 pixels", make_dense_crf(120, 160), Status::approximate);
  solve_and_print("500 points matched to 600", make_matching_model(500, 600), Status::exact);
  solve_and_print("a factor written as a lambda", make_lambda_model(), Status::exact);
}
