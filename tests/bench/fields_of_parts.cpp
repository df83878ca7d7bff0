// bench_fields_of_parts WEIGHTS HEIGHT WIDTH COPIES
// Times ten updates of a pose model's fields on random maps of HEIGHT x WIDTH cells, with each link repeated
// COPIES times.
#include "factorloom/kernels/random.hpp"
#include "factorloom/models/pose_fields.hpp"
#include "timing.hpp"

using namespace factorloom;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  fields::FieldsOfParts parts = pose::PoseFields::from_weights(pose::Weights::read(arguments.at(1))).fields;
  const Shape grid{std::stoi(arguments.at(2)), std::stoi(arguments.at(3))};
  const int copies = std::stoi(arguments.at(4));
  Index terms = 0;
  for (const auto& link : std::exchange(parts.links, {})) {
    for (int copy = 0; copy < copies; ++copy) {
      for (FieldPairs::Term& term : parts.links.emplace_back(link).terms) {
        for (double& energy : term.table) energy /= copies;
        ++terms;
      }
    }
  }
  Random random(1);
  const auto draw_uniform = [&](const Shape& shape, double low, double high) {
    std::vector<float> values(shape.size());
    for (float& value : values) value = static_cast<float>(random.uniform(low, high));
    return Array(std::move(values), shape);
  };
  fields::Maps maps{.colours = draw_uniform(grid * 3, 100, 160)};
  for (const auto& part : parts.parts)
    maps.scores.push_back(draw_uniform(Shape(part.types) * grid, -0.5, 0.5));
  const double seconds = bench::measure_min_seconds(2, [&] {
    MeanField(fields::field_updates())
        .solve(fields_model(parts, maps), {.task = Task::marginals}, {.threads = 1});
  });
  fmt::print(R"({{"seconds": {}, "links": {}, "terms": {}}})", seconds, parts.links.size(), terms);
}
