#include "factorloom/models/pictorial.hpp"

#include <algorithm>

#include "candidates.hpp"
#include "factorloom/pose/resample.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom::pose {
namespace {

// A pyramid level, or a tile of a large level. It detects the people whose first part lies in `box`.
struct Level {
  double scale = 1;
  Box box;
};

// Tiling bounds the memory for any image size.
void add_levels(const Image& image, double scale, std::vector<Level>& levels) {
  constexpr double max_tile_side = 1300;  // in pixels of the level
  const Point size{static_cast<double>(image.width), static_cast<double>(image.height)};
  const double columns = std::ceil(size.x * scale / max_tile_side);
  const double rows = std::ceil(size.y * scale / max_tile_side);
  const auto corner = [&](int row, int column) {
    return Point{size.x * column / columns, size.y * row / rows};
  };
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column)
      levels.push_back({scale, {corner(row, column), corner(row + 1, column + 1)}});
  }
}

// The model of one level.
struct LevelModel {
  LevelModel(const PictorialDetector& detector, const Image& image, const Level& level) {
    const PartMixture& mixture = detector.mixture();
    const bool is_entire_image = level.box.size().x == static_cast<double>(image.width) &&
                                 level.box.size().y == static_cast<double>(image.height);
    if (is_entire_image) {
      map = extract_features(image, mixture.window.octaves(), level.scale);
    } else {
      const Crop tile(image, {level.box.low, level.box.high}, 1.2 * mixture.height / level.scale, 1);
      map = extract_features(tile.image, mixture.window.octaves(), level.scale);
      corner = tile.corner;
    }
    unaries = detector.unaries(map);
    model = make_part_model(mixture, detector.joints(), map.shape(), unaries);
  }

  FeatureMap map;
  Point corner;
  Buffer<float> unaries;
  Model model;
};

bool is_near(const Box& box, Point point, double margin) {
  return point.x >= box.low.x - margin && point.x <= box.high.x + margin && point.y >= box.low.y - margin &&
         point.y <= box.high.y + margin;
}

}  // namespace

PictorialDetector::PictorialDetector(PartMixture mixture)
    : mixture_(std::move(mixture)), bank_(mixture_.window, mixture_.filters()), joints_(mixture_.joints()) {}

Detections PictorialDetector::detect(const Image& image, const Search& search) const {
  constexpr double size_weight = 0.2;  // selected on a validation subset of the Leeds training images
  const Deadline deadline(search.time_limit);
  bool timed_out = false;
  std::vector<Person> candidates;
  Level best_level;
  double best_score = -infinity;
  bool has_detection = false;
  const auto search_scales = [&](const std::vector<double>& scales) {
    std::vector<Level> levels;
    for (const double scale : scales) add_levels(image, scale, levels);
    std::ranges::reverse(levels);  // the cheapest level first
    for (const Level& level : levels) {
      timed_out = !candidates.empty() && deadline.interrupted();
      if (timed_out) return;
      const LevelModel level_model(*this, image, level);
      // The count is several times the number of people that fit into the level.
      for (Person& person : find_best_poses(mixture_, level_model.model, level_model.map,
                                            4 + level_model.map.cell_count() / 250, search)) {
        for (Point& joint : person.pose) joint = joint + level_model.corner;
        if (!is_near(level.box, person.pose[mixture_.parts[0].joint], 2 * cell_size / level.scale)) continue;
        has_detection = has_detection || person.score >= threshold();
        if (search.person_height == 0)
          person.score += size_weight * get_size_prior(image, mixture_.height / level.scale);
        if (person.score > best_score) std::tie(best_score, best_level) = std::pair(person.score, level);
        candidates.push_back(std::move(person));
      }
    }
  };
  search_scales(get_pyramid_scales(image, mixture_.height, search.person_height, max_tiled_pixel_count));
  if (!timed_out && search.person_height == 0 && !has_detection)
    search_scales(get_finer_scales(image, mixture_.height));

  Detections detections{.people = suppress_non_maxima(candidates, search.max_people), .timed_out = timed_out};
  for (Person& person : detections.people) refine_by_votes(person, candidates);
  if (search.heat_maps && !candidates.empty()) {
    const LevelModel level_model(*this, image, best_level);
    detections.heat_maps = compute_joint_marginals(mixture_, level_model.model, level_model.map, search);
    for (HeatMap& heat : detections.heat_maps) heat.corner = level_model.corner;
  }
  return detections;
}

}  // namespace factorloom::pose
