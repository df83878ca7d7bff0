// A pedestrian detector: six HOG filters in a star around the torso, and three methods of locating the torso.
// Usage: example_pedestrians [DIRECTORY], where the directory holds lsp/ and negatives/. Without it, the
// people are generated figures. The last line of output is JSON.
#include <fmt/core.h>

#include <Eigen/Core>
#include <chrono>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/models/parts/learning.hpp"
#include "factorloom/models/parts/matching.hpp"
#include "factorloom/pose/filter_bank.hpp"
#include "pedestrian_scenes.hpp"

using namespace pedestrians;

namespace {

const std::vector<std::string> part_names = {"torso",       "head",        "r_upper_leg",
                                             "l_upper_leg", "r_lower_leg", "l_lower_leg"};
constexpr int torso = 0;
constexpr int part_count = 6;
constexpr int mirrored_part[] = {0, 1, 3, 2, 5, 4};
// 7 by 5 cells of 8 pixels, which the filters visit every 4 pixels.
const pose::Window window{{{.rows = 7, .columns = 5, .octave = 1}}};

parts::Configuration get_part_centers(const pose::Pose& joints) {
  parts::Configuration centers;
  for (const Point center :
       {get_midpoint(get_midpoint(joints[r_shoulder], joints[l_shoulder]),
                     get_midpoint(joints[r_hip], joints[l_hip])),
        get_midpoint(joints[neck], joints[head_top]), get_midpoint(joints[r_hip], joints[r_knee]),
        get_midpoint(joints[l_hip], joints[l_knee]), get_midpoint(joints[r_knee], joints[r_ankle]),
        get_midpoint(joints[l_knee], joints[l_ankle])}) {
    centers.push_back({center.x, center.y});
  }
  return centers;
}

// The gradient histograms around a point, without the color cues.
Eigen::VectorXf extract_hog_patch(const pose::FeatureMap& features, Point center) {
  Eigen::VectorXf patch(window.size());
  window.read(features, features.nearest(features.to_cells(center)),
              {patch.data(), static_cast<std::size_t>(patch.size())});
  for (Index i = 0; i < patch.size(); ++i)
    patch[i] = i % pose::channel::per_octave <= pose::channel::contrast ? patch[i] : 0;
  return patch;
}

struct Patch {
  Eigen::VectorXf values;
  int part = -1;  // -1 for the background
};

std::vector<Patch> extract_training_patches(const Scene& scene, Random random) {
  const pose::FeatureMap features = pose::extract_features(scene.frame, window.octaves());
  const parts::Configuration centers = get_part_centers(scene.joints);
  std::vector<Patch> patches;
  for (int part = 0; part < part_count; ++part) {
    Eigen::VectorXf values = extract_hog_patch(features, {centers[part].x, centers[part].y});
    patches.push_back({values, part});
    window.mirror({values.data(), static_cast<std::size_t>(values.size())});
    patches.push_back({values, mirrored_part[part]});
  }
  while (patches.size() < 100) {
    const Point position = draw_position(scene.frame, random);
    const auto is_close = [&](const parts::Placement& part) {
      return (position - Point{part.x, part.y}).length() < 20;
    };
    if (std::ranges::none_of(centers, is_close)) patches.push_back({extract_hog_patch(features, position)});
  }
  return patches;
}

// Logistic regression by stochastic gradient descent, so that a response is a log-likelihood ratio plus a
// constant, which the marginals need.
Eigen::VectorXf train_filter(const std::vector<std::vector<Patch>>& scenes, int part) {
  std::vector<const Patch*> order;
  float mean_square = 0;
  for (const std::vector<Patch>& patches : scenes) {
    for (const Patch& patch : patches) {
      if (patch.part != part && patch.part >= 0) continue;
      order.push_back(&patch);
      mean_square += (patch.values.squaredNorm() - mean_square) / static_cast<float>(order.size());
    }
  }
  Eigen::VectorXf weights = Eigen::VectorXf::Zero(window.size());
  float bias = -4;
  Random random(part);
  for (const float rate : {1.F, 1.F, 0.5F, 0.5F, 0.2F, 0.1F}) {
    random.shuffle(order);
    for (const Patch* patch : order) {
      const float error =
          (patch->part == part ? 1.F : 0.F) - 1 / (1 + std::exp(-weights.dot(patch->values) - bias));
      weights += rate * error / mean_square * patch->values;
      bias += rate * error / 20;
    }
  }
  return weights;
}

struct Detector {
  pose::FilterBank filters;
  parts::Structure structure;
};

Detector train(const Scenes& scenes) {
  std::vector<std::vector<Patch>> patches(scenes.count);
  parts::Examples examples{part_names, std::vector<parts::Configuration>(scenes.count)};
  parallel_tasks(scenes.count, [&](Index i) {
    const Scene scene = scenes.make(i);
    patches[i] = extract_training_patches(scene, Random(2, i));
    examples.configurations[i] = get_part_centers(scene.joints);
  });
  std::vector<float> weights;
  for (int part = 0; part < part_count; ++part) {
    const Eigen::VectorXf filter = train_filter(patches, part);
    weights.insert(weights.end(), filter.begin(), filter.end());
  }
  const parts::Structure star =
      parts::learn_structure(examples, {.graph = parts::Graph::star, .references = {"torso"}});
  return {pose::FilterBank(window, weights), star};
}

// By min-sum, by the marginal, and by the torso's score alone.
std::array<parts::Placement, 3> locate_torso(const Detector& detector, const Image& frame) {
  const pose::FeatureMap features = pose::extract_features(frame, window.octaves());
  const Buffer<float> scores = detector.filters.apply(features);
  const Point origin = features.to_pixels({0, 0});
  const parts::PartModel model(
      detector.structure, {.scores = Array::borrow(scores, {part_count, features.height, features.width}),
                           .stride = pose::cell_size,
                           .origin = {origin.x, origin.y}});

  const auto find_argmax = [](const auto& map) {
    return static_cast<Label>(std::ranges::max_element(map) - map.begin());
  };
  const Label min_sum = model.solve().labels[torso];
  const Label marginal = find_argmax(model.solve({.task = Task::marginals}).marginals[torso]);
  const Label unary_only = find_argmax(std::span(scores).first(features.cell_count()));
  return {model.placement(min_sum), model.placement(marginal), model.placement(unary_only)};
}

// Both boxes are 80 by 200. The torso lies a third of the way down its box.
bool is_correct(const parts::Placement& found, const pose::Pose& joints) {
  const Point size{80, person_height};
  const pose::Box ground_truth = pose::Box::around(joints);
  const Point offset =
      Point{found.x, found.y + size.y / 6} - get_midpoint(ground_truth.low, ground_truth.high);
  const double intersection =
      std::max(0.0, size.x - std::abs(offset.x)) * std::max(0.0, size.y - std::abs(offset.y));
  return intersection / (2 * size.x * size.y - intersection) > 0.5;
}

}  // namespace

int main(int argc, char** argv) try {
  const Scenes training = argc > 1 ? load_photographs(argv[1], "train") : generate_figures(40, 1);
  const Scenes test = argc > 1 ? load_photographs(argv[1], "test") : generate_figures(30, 2);
  const Detector detector = train(training);

  std::array<Index, 3> correct{};
  std::chrono::duration<double> elapsed{};
  for (Index i = 0; i < test.count; ++i) {
    const Scene scene = test.make(i);
    const auto start = std::chrono::steady_clock::now();
    const std::array<parts::Placement, 3> found = locate_torso(detector, scene.frame);
    elapsed += std::chrono::steady_clock::now() - start;
    for (int method = 0; method < 3; ++method)
      correct[method] += is_correct(found[method], scene.joints) ? 1 : 0;
  }
  constexpr std::string_view method_names[] = {"min-sum", "marginal", "torso alone"};
  const auto count = static_cast<double>(test.count);
  for (int method = 0; method < 3; ++method)
    fmt::print("{:12} {} of {} correct ({:.1f}%)\n", method_names[method], correct[method], test.count,
               100 * static_cast<double>(correct[method]) / count);
  fmt::print(
      "{{\"trained_on\": {}, \"people\": {}, \"min_sum\": {}, \"marginal\": {}, \"torso_alone\": {}, "
      "\"seconds\": {:.4f}}}\n",
      training.count, test.count, correct[0], correct[1], correct[2], elapsed.count() / count);
  return std::min(correct[0], correct[1]) > std::max(correct[2], test.count / 2) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
