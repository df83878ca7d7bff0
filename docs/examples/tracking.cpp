// Tracking by data association. In each frame every track selects one detection, or none if it was missed; a
// detection that no track selects is clutter. Each track then moves by all the detections, weighted by their
// marginals (joint probabilistic data association).
#include <fmt/core.h>

#include <complex>
#include <numbers>

#include "factorloom/kernels/random.hpp"
#include "factorloom/solvers/matching.hpp"

using namespace factorloom;
using Point = std::complex<double>;

struct Track {
  Point position;
  Point velocity;
};

constexpr double noise = 0.3;                  // of a detection, along each axis
constexpr double prediction_deviation = 0.45;  // of a detection about a track's prediction
constexpr double detection_rate = 0.9;
constexpr int clutter_count = 10;  // per frame
constexpr double field_size = 100;

Model make_association_model(const std::vector<Track>& tracks, const std::vector<Point>& detections) {
  const double peak_density =
      detection_rate / (2 * std::numbers::pi * prediction_deviation * prediction_deviation);
  std::vector<double> energies;
  for (const Track& track : tracks) {
    for (const Point detection : detections) {
      energies.push_back(std::norm(detection - track.position) /
                             (2 * prediction_deviation * prediction_deviation) -
                         std::log(peak_density));
    }
    energies.push_back(-std::log(1 - detection_rate));  // the last label: missed
  }
  const int columns = static_cast<int>(detections.size());
  const double clutter = -std::log(clutter_count / (field_size * field_size));

  Model model;
  const Block associations = model.add_block(std::ssize(tracks), columns + 1);
  model.set_unaries(associations, std::move(energies));
  model.add(whole(associations), AllDifferent(columns, {.columns = {clutter}}));
  return model;
}

int main() {
  Random random(1);
  const auto draw_position = [&] {
    return Point{random.uniform(0, field_size), random.uniform(0, field_size)};
  };
  std::vector<Track> targets(30);
  for (Track& target : targets) {
    target.position = draw_position();
    target.velocity = (draw_position() - target.position) / 100.0;
  }
  std::vector<Track> tracks = targets;

  int correct_count = 0;
  int association_count = 0;
  for (int frame = 0; frame < 100; ++frame) {
    std::vector<Point> detections;
    std::vector<Label> ground_truth;
    for (Track& target : targets) {
      target.position += target.velocity;
      ground_truth.push_back(random.chance(detection_rate) ? static_cast<Label>(detections.size()) : -1);
      if (ground_truth.back() >= 0)
        detections.push_back(target.position + noise * Point{random.normal(), random.normal()});
    }
    for (int k = 0; k < clutter_count; ++k) detections.push_back(draw_position());
    for (Track& track : tracks) track.position += track.velocity;

    const Model model = make_association_model(tracks, detections);
    const Result best = Matching().solve(model);
    const Result posterior = Matching().solve(model, {.task = Task::marginals});
    for (Variable t = 0; t < std::ssize(tracks); ++t, ++association_count) {
      correct_count +=
          best.labels[t] == (ground_truth[t] >= 0 ? ground_truth[t] : std::ssize(detections)) ? 1 : 0;
      Point innovation;
      for (Index d = 0; d < std::ssize(detections); ++d)
        innovation += posterior.marginals[t][d] * (detections[d] - tracks[t].position);
      tracks[t].position += 0.3 * innovation;
      tracks[t].velocity += 0.02 * innovation;
    }
  }

  int followed = 0;
  for (std::size_t t = 0; t < tracks.size(); ++t)
    followed += std::abs(tracks[t].position - targets[t].position) < 1 ? 1 : 0;
  fmt::print("{} of {} associations are correct; {} of {} targets were followed to the end\n", correct_count,
             association_count, followed, targets.size());
  return correct_count > 0.95 * association_count && followed == std::ssize(targets) ? 0 : 1;
}
