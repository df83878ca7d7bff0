// Decodes objects from marginals.
#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/models/fields_of_parts.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "odds.hpp"

namespace factorloom::fields {
namespace {

using Peak = Detection::Part;

double get_distance(const Peak& a, const Peak& b) { return std::hypot(a.y - b.y, a.x - b.x); }

// Returns the local maxima of one part by descending log-odds, each at the centroid of the odds around it.
std::vector<Peak> find_peaks(const Beliefs& beliefs, std::span<const double> log_odds) {
  std::vector<Peak> peaks;
  for (Index site = 0; site < std::ssize(log_odds); ++site) {
    const Index y = site / beliefs.width;
    const Index x = site % beliefs.width;
    const auto visit_neighborhood = [&](const auto& predicate) {
      for (Index v = std::max<Index>(0, y - 1); v < std::min(beliefs.height, y + 2); ++v) {
        for (Index u = std::max<Index>(0, x - 1); u < std::min(beliefs.width, x + 2); ++u) {
          if (!predicate(v, u, log_odds[v * beliefs.width + u] - log_odds[site])) return false;
        }
      }
      return true;
    };
    // Ties are broken in favor of the first site.
    if (!visit_neighborhood([&](Index v, Index u, double above) {
          return above < 0 || (above == 0 && v * beliefs.width + u >= site);
        }))
      continue;
    Peak peak;
    double mass = 0;
    visit_neighborhood([&](Index v, Index u, double above) {
      const double weight = std::exp(above);
      mass += weight;
      peak.y += weight * static_cast<double>(v);
      peak.x += weight * static_cast<double>(u);
      return true;
    });
    peaks.push_back({peak.y / mass, peak.x / mass, log_odds[site] + std::log(mass)});
  }
  std::ranges::stable_sort(peaks, std::greater(), &Peak::log_odds);
  return peaks;
}

// Selects one peak per part, by solving a tree model that penalizes distances beyond each part's `reach`.
Detection assemble_object(const FieldsOfParts& fields, const std::vector<std::vector<Peak>>& peaks,
                          const Peak& root) {
  constexpr std::size_t max_peak_count = 10;
  constexpr double cost_per_site = 2;
  std::vector<std::vector<Peak>> choices(peaks.size());
  std::vector<double> radii(peaks.size());
  choices[0] = {root};
  Model model;
  model.add_variable(1);
  for (Variable p = 1; p < std::ssize(peaks); ++p) {
    const FieldsOfParts::Part& part = fields.parts[p];
    radii[p] = radii[part.parent] + part.reach;
    for (auto peak = peaks[p].begin(); peak != peaks[p].end() && choices[p].size() < max_peak_count; ++peak) {
      if (get_distance(*peak, root) <= radii[p]) choices[p].push_back(*peak);
    }
    if (choices[p].empty())
      choices[p] = {
          std::ranges::min(peaks[p], {}, [&](const Peak& peak) { return get_distance(peak, root); })};
    std::vector<double> energies;
    for (const Peak& above : choices[part.parent]) {
      for (const Peak& peak : choices[p])
        energies.push_back(cost_per_site * std::max(0.0, get_distance(above, peak) - part.reach) -
                           peak.log_odds);
    }
    model.add_table({part.parent, model.add_variable(std::ssize(choices[p]))}, energies);
  }
  const std::vector<Label> labels = TreeBp().solve(model).labels;
  Detection found;
  for (std::size_t p = 0; p < peaks.size(); ++p)
    found.score +=
        found.parts.emplace_back(choices[p][labels[p]]).log_odds / static_cast<double>(peaks.size());
  return found;
}

}  // namespace

Beliefs::Beliefs(const FieldsOfParts& fields, const Model& model, const LabelTable& marginals) {
  require(!fields.parts.empty() && model.blocks().size() == fields.parts.size() &&
              model.blocks()[0].shape.rank() == 3 && marginals.size() == model.variable_count(),
          "the marginals are not those of these parts");
  height = model.blocks()[0].shape[1];
  width = model.blocks()[0].shape[2];
  for (std::size_t p = 0; p < fields.parts.size(); ++p) {
    std::vector<double>& part_log_odds =
        log_odds.emplace_back(sum_state_weights(model.blocks()[p], marginals));
    for (double& value : part_log_odds) value = std::log(value) - fields.parts[p].level;
  }
}

std::vector<Detection> find_objects(const FieldsOfParts& fields, const Beliefs& beliefs, Index max_count) {
  fields.validate();
  require(beliefs.log_odds.size() == fields.parts.size(), "the beliefs are not those of these parts");
  std::vector<std::vector<Peak>> peaks;
  for (const std::vector<double>& log_odds : beliefs.log_odds) {
    require(std::ssize(log_odds) == beliefs.height * beliefs.width, "the beliefs do not fit their grid");
    require(!peaks.emplace_back(find_peaks(beliefs, log_odds)).empty(), "the beliefs must be finite");
  }
  std::vector<Detection> objects;
  for (Index i = 0; i < std::min(max_count, std::ssize(peaks[0])); ++i)
    objects.push_back(assemble_object(fields, peaks, peaks[0][i]));
  std::ranges::stable_sort(objects, std::greater(), &Detection::score);
  return objects;
}

}  // namespace factorloom::fields
