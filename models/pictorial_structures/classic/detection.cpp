#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/models/parts/matching.hpp"

namespace factorloom::parts {
namespace {

double get_default_radius(const Configuration& configuration, double stride) {
  const auto count = static_cast<double>(configuration.size());
  double mean_x = 0;
  double mean_y = 0;
  for (const Placement& part : configuration) {
    mean_x += part.x / count;
    mean_y += part.y / count;
  }
  double variance = 0;
  for (const Placement& part : configuration)
    variance += (std::pow(part.x - mean_x, 2) + std::pow(part.y - mean_y, 2)) / count;
  return std::max(std::sqrt(variance) / 2, 1.5 * stride);
}

}  // namespace

Detections detect(const Structure& structure, const ScoreMaps& maps, const DetectionOptions& options,
                  const SolveFunction& solve_model) {
  require(options.count >= 1, "DetectionOptions::count = {}; expected a positive integer", options.count);
  require(!std::isnan(options.radius) && !std::isnan(options.highest_energy),
          "DetectionOptions::radius and highest_energy must not be NaN");
  Detections detections;
  ModelOptions model_options = options.model;
  while (std::ssize(detections.found) < options.count) {
    const PartModel model(structure, maps, model_options);
    const Result result = model.solve({}, solve_model);
    Result& summary = detections.result;
    if (detections.found.empty()) {
      summary = result;
    } else {
      summary.seconds += result.seconds;
      if (result.stopped_by != Stop::finished) summary.stopped_by = result.stopped_by;
      if (result.status != Status::exact && result.status != Status::infeasible)
        summary.status = Status::approximate;
    }
    if (!result.has_answer() || result.energy > options.highest_energy) break;
    const Configuration found = model.configuration(result.labels);
    // Approximate solves can return detections out of order.
    detections.found.insert(std::ranges::upper_bound(detections.found, result.energy, {}, &Detection::energy),
                            {found, result.energy});
    model_options.exclusions.push_back(
        {found, options.radius < 0 ? get_default_radius(found, maps.stride) : options.radius});
  }
  return detections;
}

}  // namespace factorloom::parts
