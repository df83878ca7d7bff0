// Minima that several independent max-flow programs agree on, and energies that GCO's expansion reaches.
#include "factorloom/factors/distance.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/moves.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// Label l costs the distance of one channel from levels[l], and similar neighbors have a high Potts weight.
Model make_two_level_model(const Image& image, const Shape& shape, int channel, std::array<float, 2> levels,
                           int strength, int softness) {
  std::vector<float> unaries;
  std::vector<float> weights(shape.rank() * shape.size());
  Model model;
  const Block block = model.add_block(shape, 2);
  for (Index site = 0; site < shape.size(); ++site) {
    for (const float level : levels) unaries.push_back(std::abs(image.pixel(site)[channel] - level));
  }
  neighbours(block).for_each([&](Index factor, Scope scope) {
    int squared = 0;
    for (int c = 0; c < image.channels; ++c) {
      const auto difference = static_cast<int>(image.pixel(scope[0])[c] - image.pixel(scope[1])[c]);
      squared += difference * difference;
    }
    const int weight = 1 + strength * softness / (softness + squared);
    weights[factor] = static_cast<float>(weight);
  });
  model.set_unaries(block, std::move(unaries));
  model.add(neighbours(block), potts(), std::move(weights));
  return model;
}

}  // namespace

TEST_CASE("GraphCut: finds the known minima of an image and a volume") {
  const Image retina = read_image(get_data_path("vision/large/retina.png"));
  const Result smooth = GraphCut().solve(make_two_level_model(retina, retina.shape(), 1, {70, 100}, 500, 10));
  CHECK(smooth.status == Status::exact);
  CHECK(smooth.energy == 11623056);
  const Image brain = read_image(get_data_path("vision/large/brain128.png"));
  CHECK(GraphCut().solve(make_two_level_model(brain, {128, 128, 128}, 0, {80, 110}, 10, 25)).energy ==
        38494316);
}

TEST_CASE("Expansion: ends between the known bound and GCO's energy on Tsukuba at any thread count") {
  const Image left = read_image(get_data_path("vision/stereo/tsukuba/left.png"));
  const Image right = read_image(get_data_path("vision/stereo/tsukuba/right.png"));
  constexpr Index disparities = 16;
  std::vector<float> unaries(left.pixel_count() * disparities, 60);
  for (Index site = 0; site < left.pixel_count(); ++site) {
    for (Index d = 0; d < disparities && d <= site % left.width; ++d) {
      float difference = 0;
      for (int c = 0; c < 3; ++c) difference += std::abs(left.pixel(site)[c] - right.pixel(site - d)[c]);
      unaries[site * disparities + d] = std::min(difference, 60.0F);
    }
  }
  Model model;
  const Block block = model.add_block(left.shape(), disparities);
  model.set_unaries(block, std::move(unaries));
  model.add(neighbours(block), linear(20, 2));
  const Result result = Expansion().solve(model, {}, {.threads = 1});
  CHECK(result.energy >= 1078551);
  CHECK(result.energy <= 1081016 * 1.001);
  CHECK((Expansion().solve(model, {}, {.threads = 2}).labels == result.labels));
}
