#include "factorloom/factorloom.hpp"
#include "factorloom/models/denoise.hpp"
#include "factorloom/models/grid.hpp"
#include "factorloom/models/segment.hpp"
#include "factorloom/models/stereo.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

Image read_test_image(const std::string& name) {
  return read_image(get_data_path("vision/" + name + ".png"));
}
Result solve_with_auto(const Model& model, const Query& query) { return solve(model, query); }

// Truncated absolute differences, with 20 * min(|a - b|, 2) between neighbors.
Model build_plain_stereo_model(const std::string& scene, Label labels) {
  const Image left = read_test_image("stereo/" + scene + "/left");
  const Image right = read_test_image("stereo/" + scene + "/right");
  std::vector<float> unaries(left.pixel_count() * labels, 60);
  for (Index site = 0; site < left.pixel_count(); ++site) {
    for (Label d = 0; d < labels && d <= site % left.width; ++d) {
      float sum = 0;
      for (int c = 0; c < 3; ++c) sum += std::abs(left.pixel(site)[c] - right.pixel(site - d)[c]);
      unaries[site * labels + d] = std::min(sum, 60.F);
    }
  }
  return grid_model({std::move(unaries), left.shape() * Shape(labels)}, linear(20, 2));
}

// `is_wrong(site)` counts only where `is_scored(site)`.
template <class Scored, class Wrong>
double compute_error_percent(Index sites, const Scored& is_scored, const Wrong& is_wrong) {
  double scored_count = 0;
  double error_count = 0;
  for (Index site = 0; site < sites; ++site) {
    scored_count += is_scored(site) ? 1 : 0;
    error_count += is_scored(site) && is_wrong(site) ? 1 : 0;
  }
  return 100 * error_count / scored_count;
}

struct Scene {
  std::string name;
  Label disparities;
  float scale;
  double max_error_percent;
  double expansion_energy;  // of GCO, run to convergence
  double known_energy;      // the lowest that GCO or the Middlebury TRW-S reaches
};

const Scene scenes[] = {{"tsukuba", 16, 16, 2, 1081016, 1078556},
                        {"venus", 20, 8, 1, 2210575, 2210018},
                        {"teddy", 60, 4, 8, 3262982, 3262982}};

}  // namespace

TEST_CASE("TRW-S: the bound on Tsukuba is within 0.01% of the best known energy") {
  const Result result = solve(build_plain_stereo_model("tsukuba", 16), "trws");
  CHECK(result.lower_bound >= 1078500);
  CHECK(result.lower_bound <= scenes[0].known_energy);
}

TEST_CASE("Auto: the energy on plain stereo models is at most that of expansion") {
  for (const Scene& scene : scenes) {
    CAPTURE(scene.name);
    const Result result = solve(build_plain_stereo_model(scene.name, scene.disparities));
    CHECK(result.energy <= scene.expansion_energy);
    CHECK(result.lower_bound <= std::min(result.energy, scene.known_energy));
  }
}

TEST_CASE("Stereo: default options stay below the bad-pixel limits") {
  for (const Scene& scene : scenes) {
    CAPTURE(scene.name);
    const auto read_scene_image = [&](const std::string& name) {
      return read_test_image("stereo/" + scene.name + "/" + name);
    };
    const Result result = solve(stereo_model(read_scene_image("left"), read_scene_image("right"),
                                             {.disparities = scene.disparities}));
    const Image ground_truth = read_scene_image("disp");
    const Image visible = read_scene_image("nonocc");
    const auto is_visible = [&](Index site) { return visible.samples[site] == 255; };
    const auto is_bad = [&](Index site) {
      return std::abs(result.labels[site] - ground_truth.samples[site] / scene.scale) > 1;
    };
    CHECK(compute_error_percent(ground_truth.pixel_count(), is_visible, is_bad) <= scene.max_error_percent);
  }
}

TEST_CASE("Segment: default options mislabel under 2% of the pixels") {
  for (const std::string name : {"flower", "llama", "banana1"}) {
    CAPTURE(name);
    const auto read_scene_image = [&](const std::string& stem) {
      return read_test_image("grabcut/" + name + "/" + stem);
    };
    const Result result = segment(read_scene_image("image"), read_scene_image("scribbles"), solve_with_auto);
    const Image ground_truth = read_scene_image("truth");
    const auto is_unmixed = [&](Index site) { return ground_truth.samples[site] != 128; };
    const auto is_wrong = [&](Index site) { return result.labels[site] * 255 != ground_truth.samples[site]; };
    CHECK(compute_error_percent(ground_truth.pixel_count(), is_unmixed, is_wrong) < 2);
  }
}

TEST_CASE("Denoise: the energy on penguin and house is within 1% of the bound") {
  for (const auto& [name, prior] : {std::pair{"penguin", quadratic(25, 200)}, {"house", quadratic(5)}}) {
    const std::string stem = std::string("denoise/") + name;
    CAPTURE(stem);
    const Result result =
        denoise(read_test_image(stem + "-input"), read_test_image(stem + "-mask"), prior, solve_with_auto)
            .result;
    CHECK(result.energy <= 1.01 * result.lower_bound);
    CHECK(result.energy >= result.lower_bound);
  }
}
