// Synthetic figures with a custom skeleton, for the tests of the pose models.
#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/pose/detector.hpp"
#include "factorloom/pose/resample.hpp"
#include "support.hpp"

namespace factorloom::pose {

inline Image make_noise_image(Index height, Index width, Random& random, double amplitude = 255) {
  Image image = Image::black(height, width, 3);
  for (float& sample : image.samples) sample = static_cast<float>(random.uniform(0, amplitude));
  return image;
}

inline constexpr std::string_view tripod_csv =
    "joint,parent,mirror,between\ntop,,,\nhip,top,,0\nleft,hip,right,0\nright,hip,left,0\n";

inline Skeleton read_tripod_skeleton() {
  return read_skeleton(write_scratch_file("skeleton.csv", tripod_csv));
}

// Draws stick figures about 40 pixels tall on noise.
inline std::vector<Example> draw_tripods(int count, int seed) {
  Random random(seed);
  const Skeleton skeleton = read_tripod_skeleton();
  std::vector<Example> examples;
  for (int i = 0; i < count; ++i) {
    const Point hip{random.uniform(24, 28), random.uniform(24, 28)};
    const auto limb = [&](double angle) {
      return hip + Similarity{.angle = angle + random.uniform(-0.25, 0.25)}({0, 19});
    };
    const Person person{.pose = {limb(3.14), hip, limb(0.6), limb(-0.6)}};
    const std::string name = fmt::format("{}-{}.png", seed, i);
    examples.push_back({name, get_scratch_path(name), person.pose});
    write_png(examples.back().path,
              draw_people(make_noise_image(52, 52, random, 50), {&person, 1}, skeleton));
  }
  return examples;
}

inline double measure_tripod_pcp(const Detector& detector) {
  Scorer scorer(detector.skeleton());
  for (const Example& example : draw_tripods(6, 2))
    scorer.add_image({&example.pose, 1},
                     detector.detect(read_image(example.path), {.person_height = 40}).people);
  return sum_counts(scorer.pcp()).percent();
}

}  // namespace factorloom::pose
