// Upright people, 200 pixels tall, in cluttered frames: photographs or generated figures.
#pragma once

#include <functional>

#include "clutter.hpp"
#include "factorloom/pose/dataset.hpp"
#include "factorloom/pose/resample.hpp"

namespace pedestrians {

using namespace clutter;

inline constexpr double person_height = 200;

/// In the order of `pose::Skeleton::human`.
enum Joint : std::uint8_t {
  r_ankle,
  r_knee,
  r_hip,
  l_hip,
  l_knee,
  l_ankle,
  r_wrist,
  r_elbow,
  r_shoulder,
  l_shoulder,
  l_elbow,
  l_wrist,
  neck,
  head_top
};

struct Scene {
  Image frame;
  pose::Pose joints;
};

/// Scenes are made when they are needed, from any thread.
struct Scenes {
  Index count = 0;
  std::function<Scene(Index)> make;
};

inline Point get_midpoint(Point a, Point b) { return (a + b) * 0.5; }

/// The body and both legs point down within 25 degrees, and the head is the highest joint.
inline bool is_upright(const pose::Pose& joints) {
  const auto points_down = [](Point top, Point bottom) {
    return std::abs(bottom.x - top.x) < 0.466 * (bottom.y - top.y);
  };
  return points_down(joints[neck], get_midpoint(joints[r_hip], joints[l_hip])) &&
         points_down(joints[r_hip], joints[r_ankle]) && points_down(joints[l_hip], joints[l_ankle]) &&
         pose::Box::around(joints).low.y == joints[head_top].y;
}

/// Fades the patch in over its outer `fade` pixels, so that its border is not a cue.
inline void paste(const Image& patch, Index top, Index left, double fade, Image& frame) {
  for (Index y = std::max<Index>(0, -top); y < std::min(patch.height, frame.height - top); ++y) {
    for (Index x = std::max<Index>(0, -left); x < std::min(patch.width, frame.width - left); ++x) {
      const auto depth = static_cast<double>(std::min({y + 1, x + 1, patch.height - y, patch.width - x}));
      float& pixel = *frame.pixel((top + y) * frame.width + left + x);
      pixel += static_cast<float>(std::min(1.0, depth / fade)) * (*patch.pixel(y * patch.width + x) - pixel);
    }
  }
}

/// The upright people of one split of Leeds Sports Pose, each on a 640 by 480 mosaic of four images without
/// people. The two splits share no background.
inline Scenes load_photographs(const std::string& directory, const std::string& split) {
  std::vector<pose::Example> people =
      pose::read_examples(directory + "/lsp/joints_oc.csv", pose::Skeleton::human(), {.split = split});
  std::erase_if(people, [](const pose::Example& person) { return !is_upright(person.pose); });
  const std::vector<std::string> paths = pose::images_in(directory + "/negatives");
  std::vector<Image> backgrounds;
  const std::size_t half = paths.size() / 2;
  for (std::size_t i = 0; i < half; ++i)
    backgrounds.push_back(to_grey(read_image(paths[i + (split == "train" ? 0 : half)])));

  const auto make = [people, backgrounds](Index index) {
    Random random(1, index);
    Scene scene{Image::black(480, 640, 1), people[index].pose};
    for (Index tile = 0; tile < 4; ++tile)
      paste(backgrounds[random.below(std::ssize(backgrounds))], tile / 2 * 240, tile % 2 * 320, 1,
            scene.frame);
    const double scale = person_height / pose::Box::around(scene.joints).size().y;
    const Image crop = pose::resize(to_grey(read_image(people[index].path)), scale);
    const Index top = random.below(std::max<Index>(1, 480 - crop.height));
    const Index left = random.below(std::max<Index>(1, 640 - crop.width));
    paste(crop, top, left, 8, scene.frame);
    for (Point& joint : scene.joints)
      joint = pose::scaled(joint, scale) + Point{static_cast<double>(left), static_cast<double>(top)};
    return scene;
  };
  return {std::ssize(people), make};
}

/// Stick figures among strokes that look like limbs and torsos, with a few more in front.
inline Scenes generate_figures(Index count, std::uint64_t seed) {
  const auto make = [seed](Index index) {
    Random random(seed, index);
    Scene scene{draw_background(260, 320, 40, 35, 16, random),
                {{-16, 200},
                 {-14, 152},
                 {-11, 104},
                 {11, 104},
                 {14, 152},
                 {16, 200},
                 {-32, 104},
                 {-30, 72},
                 {-20, 38},
                 {20, 38},
                 {30, 72},
                 {32, 104},
                 {0, 30},
                 {0, 0}}};
    for (int i = 0; i < 4; ++i) {
      const Point top = draw_position(scene.frame, random);
      draw_stroke(scene.frame, top, top + Point{0, 44}, 38, draw_gray_level(random));
    }
    pose::Pose& joints = scene.joints;
    const Point position{random.uniform(50, 270), random.uniform(10, 50)};
    for (Point& joint : joints) joint = joint + position + draw_jitter(3, random);
    const double gray = draw_gray_level(random);
    for (const Joint start : {r_ankle, r_knee, l_hip, l_knee, r_wrist, r_elbow, l_shoulder, l_elbow})
      draw_stroke(scene.frame, joints[start], joints[start + 1], start < r_wrist ? 16 : 10, gray);
    draw_stroke(scene.frame, joints[neck] + Point{0, 20},
                get_midpoint(joints[r_hip], joints[l_hip]) - Point{0, 10}, 38, gray);
    draw_stroke(scene.frame, joints[head_top] + Point{0, 12}, joints[neck] - Point{0, 12}, 24, gray);
    for (int i = 0; i < 3; ++i) {
      const Point from = position + Point{0, 70} + draw_jitter(25, random);
      const Point to = from + draw_jitter(35, random);
      draw_stroke(scene.frame, from, to, 16, draw_gray_level(random));
    }
    return scene;
  };
  return {count, make};
}

}  // namespace pedestrians
