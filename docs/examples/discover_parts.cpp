// Learns the parts of an object, and their layout, from cluttered images without any labels. The object is
// four small shapes on springs. Each image also has a stray copy of every shape, so that no single part
// tells where the object is. Usage: example_discover_parts [SEED]
#include <fmt/core.h>

#include "clutter.hpp"
#include "factorloom/models/parts/discovery.hpp"

using namespace clutter;

namespace {

struct Sample {
  Image image;
  std::vector<Point> shapes;  // ground truth, used only for scoring
};

void draw_shape(Image& image, int shape, Point center, Random& random) {
  static const std::vector<std::vector<Point>> outlines = {
      {{-4, -4}, {4, -4}, {4, 4}, {-4, 4}, {-4, -4}},  // a square
      {{0, -5}, {5, 4}, {-5, 4}, {0, -5}},             // a triangle
      {{-4, -4}, {4, 4}, {0, 0}, {4, -4}, {-4, 4}},    // a cross
      {{0, -5}, {5, 0}, {0, 5}, {-5, 0}, {0, -5}}};    // a diamond
  const double gray = draw_gray_level(random);
  for (std::size_t i = 1; i < outlines[shape].size(); ++i)
    draw_stroke(image, center + outlines[shape][i - 1], center + outlines[shape][i], 1.5, gray);
}

Sample generate_scene(Random& random) {
  constexpr Point layout[] = {{0, 0}, {-3, -18}, {-17, 8}, {18, 5}};
  Sample sample{draw_background(96, 96, 25, 8, 1.5, random)};
  const Point center{random.uniform(29, 66), random.uniform(30, 76)};
  for (int shape = 0; shape < 4; ++shape) {
    draw_shape(sample.image, shape, draw_position(sample.image, random), random);
    sample.shapes.push_back(center + layout[shape] + draw_jitter(1.2, random));
    if (random.chance(0.9)) draw_shape(sample.image, shape, sample.shapes[shape], random);
  }
  return sample;
}

// Counts the images in which the offset of `part` from `shape` is within 2.5 pixels of its median. The median
// is the reference because a template need not be centered on its shape.
int count_hits(const std::vector<Sample>& samples, const std::vector<parts::Configuration>& found, int part,
               int shape) {
  std::vector<Point> offsets;
  for (std::size_t i = 0; i < samples.size(); ++i)
    offsets.push_back(Point{found[i][part].x, found[i][part].y} - samples[i].shapes[shape]);
  Point median;
  for (const auto axis : {&Point::x, &Point::y}) {
    std::ranges::sort(offsets, {}, axis);
    median.*axis = offsets[offsets.size() / 2].*axis;
  }
  if (median.length() > 6) return 0;
  return static_cast<int>(
      std::ranges::count_if(offsets, [&](Point offset) { return (offset - median).length() < 2.5; }));
}

}  // namespace

int main(int argc, char** argv) {
  Random random(argc > 1 ? std::stoull(argv[1]) : 0);
  std::vector<Image> images(30);
  for (Image& image : images) image = generate_scene(random).image;
  std::vector<Sample> held_out(100);
  for (Sample& sample : held_out) sample = generate_scene(random);

  const parts::Structure structure = parts::discover_structure(images, {.parts = 4, .template_size = 13});
  std::vector<parts::Configuration> found;
  for (const Sample& sample : held_out) {
    const parts::ScoreMaps maps = parts::template_scores(structure, sample.image);
    found.push_back(parts::detect(structure, maps).found[0].configuration);
  }

  int min_hits = 100;
  for (int shape = 0; shape < 4; ++shape) {
    int hits = 0;
    for (int part = 0; part < 4; ++part) hits = std::max(hits, count_hits(held_out, found, part, shape));
    fmt::print("shape {} is found in {} of {} new images\n", shape, hits, held_out.size());
    min_hits = std::min(min_hits, hits);
  }
  return min_hits >= 80 ? 0 : 1;
}
