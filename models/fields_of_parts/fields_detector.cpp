#include <algorithm>
#include <map>

#include "factorloom/error.hpp"
#include "factorloom/models/pose_fields.hpp"
#include "factorloom/pose/resample.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "scale_pooling.hpp"

namespace factorloom::pose {
void FieldSearchOptions::read(OptionReader& reader) {
  reader.read("updates", updates, "the number of mean-field updates", {0, 1000});
  reader.read("links", links, {"all", "displacement", "none"}, "which of the model's links to use");
}

FieldsDetector::FieldsDetector(PoseFields model, const FieldSearchOptions& options)
    : model_(std::move(model)),
      bank_(model_.window, model_.filters),
      updates_(validate_options(options).updates),
      part_of_joint_(model_.skeleton.size()) {
  using enum FieldSearchOptions::Links;
  std::erase_if(model_.fields.links, [&](const auto& link) {
    return options.links == none || (options.links == displacement && link.is_bilateral());
  });
  const std::vector<Part> parts = get_parts(model_.skeleton);
  for (int p = 0; p < std::ssize(parts); ++p) part_of_joint_[parts[p].joint] = p;
}

fields::Beliefs FieldsDetector::compute_beliefs(const Image& image, double scale, const Solver& solver,
                                                const Control& control) const {
  const Model model = fields_model(
      model_.fields,
      model_.compute_maps(bank_, image, extract_features(image, model_.window.octaves(), scale)));
  const Result result = solver.solve(model, {.task = Task::marginals}, control);
  require(result.has_answer(), "{} found no marginals", solver.name());
  return {model_.fields, model, result.marginals};
}

std::vector<HeatMap> FieldsDetector::compute_heat_maps(const Image& image, double scale,
                                                       const Control& control) const {
  std::vector<HeatMap> maps;
  std::vector<Index> stages{0, updates_ / 2, updates_};
  stages.erase(std::unique(stages.begin(), stages.end()), stages.end());
  for (const Index updates : stages) {
    const fields::Beliefs found =
        compute_beliefs(image, scale, MeanField(fields::field_updates(updates)), control);
    HeatMap combined{fmt::format("after-{}-updates", updates), found.height, found.width, cell_size / scale,
                     std::vector<float>(found.height * found.width)};
    for (int j = 0; j < model_.skeleton.size(); ++j) {
      const std::vector<double>& log_odds = found.log_odds[part_of_joint_[j]];
      const double max_log_odds = std::ranges::max(log_odds);
      HeatMap joint_map{model_.skeleton.joints[j].name, combined.height, combined.width, combined.cell};
      for (std::size_t i = 0; i < log_odds.size(); ++i)
        combined.values[i] =
            std::max(combined.values[i], joint_map.values.emplace_back(std::exp(log_odds[i] - max_log_odds)));
      if (updates == updates_) maps.push_back(std::move(joint_map));
    }
    maps.push_back(std::move(combined));
  }
  return maps;
}

Detections FieldsDetector::detect(const Image& image, const Search& search) const {
  constexpr double size_weight = 2.2;
  constexpr double person_weight = 0.7;  // the weight of the person's score in each joint's score
  const MeanField default_solver(fields::field_updates(updates_));
  std::vector<double> scales = get_pyramid_scales(image, model_.height, search.person_height);
  // The largest level is the most expensive, and the model is trained to detect its people in the next level.
  if (search.person_height == 0) scales.erase(scales.begin());
  Detections detections;
  std::vector<ScaleBeliefs> levels;
  const Deadline deadline(search.time_limit);
  for (auto scale = scales.rbegin(); scale != scales.rend() && !detections.timed_out; ++scale) {
    const double prior =
        search.person_height > 0 ? 0 : size_weight * get_size_prior(image, model_.height / *scale);
    levels.push_back(
        {*scale, prior,
         compute_beliefs(image, *scale, search.solver != nullptr ? *search.solver : default_solver,
                         search.control)});
    detections.timed_out = levels.size() < scales.size() && deadline.interrupted();
  }

  std::vector<Person> candidates;
  std::map<double, double> unnormalized;  // keyed by a candidate's score
  std::pair best_level(-infinity, scales[0]);
  for (const auto& [scale, prior, found, confidence, weight] : pool_scales(std::move(levels))) {
    for (const fields::Detection& object :
         find_objects(model_.fields, found, 2 + found.height * found.width / 500)) {
      Person& person = candidates.emplace_back(object.score + weight);
      for (const int p : part_of_joint_) {
        person.pose.push_back(scaled({object.parts[p].x, object.parts[p].y}, cell_size / scale));
        person.joint_scores.push_back(object.parts[p].log_odds + person_weight * object.score);
      }
      unnormalized[person.score] = object.score + confidence;
      best_level = std::max(best_level, {person.score, scale});
    }
  }
  detections.people = suppress_non_maxima(std::move(candidates), search.max_people);
  // Normalized scores rank the scales of one person best, but are not comparable between people.
  double upper_bound = infinity;
  for (Person& person : detections.people)
    person.score = upper_bound = std::min(upper_bound, unnormalized[person.score]);
  if (search.heat_maps) detections.heat_maps = compute_heat_maps(image, best_level.second, search.control);
  return detections;
}

}  // namespace factorloom::pose
