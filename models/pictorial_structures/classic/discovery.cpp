#include "factorloom/models/parts/discovery.hpp"

#include <algorithm>

#include "edge_templates.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"
#include "initial_star.hpp"

namespace factorloom::parts {
namespace {

// A patch of one image, identified by its top left corner.
struct Patch {
  Index image = 0;
  Peak corner;
};

// Returns up to `count` positive maxima that are at least half a template apart. Overwrites `map`.
std::vector<Peak> find_highest_peaks(std::span<float> map, Index width, Index size, Index count) {
  const Index height = std::ssize(map) / width;
  std::vector<Peak> peaks;
  while (std::ssize(peaks) < count) {
    const double score = extremes(map).highest;
    if (score <= 0) break;
    const auto [y, x] = std::div(std::ranges::find(map, static_cast<float>(score)) - map.begin(), width);
    peaks.push_back({x, y, score});
    for (Index row = std::max<Index>(0, y - size / 2); row <= std::min(height - 1, y + size / 2); ++row) {
      float* line = &map[row * width];
      std::fill(line + std::max<Index>(0, x - size / 2), line + std::min(width, x + size / 2 + 1), 0.F);
    }
  }
  return peaks;
}

class TrainingImages {
 public:
  TrainingImages(std::span<const Image> images, Index size) : size_(size) {
    std::array<double, EdgeTemplate::labels> counts{1, 1, 1, 1, 1};
    double pixels = EdgeTemplate::labels;
    for (const Image& image : images) {
      require(std::min(image.height, image.width) >= size,
              "image {} has {} by {} pixels, and is smaller than the templates of size {}", maps_.size(),
              image.width, image.height, size);
      for (const std::uint8_t label : maps_.emplace_back(image).labels) ++counts[label];
      pixels += static_cast<double>(image.pixel_count());
    }
    for (Index label = 0; label < EdgeTemplate::labels; ++label) background_[label] = counts[label] / pixels;
  }

  // Returns a patch centered on an edge, or an arbitrary one after 1000 attempts.
  Patch draw_patch(Random& random) const {
    Patch patch;
    for (int attempt = 0; attempt < 1000; ++attempt) {
      patch.image = random.below(std::ssize(maps_));
      const EdgeMap& map = maps_[patch.image];
      patch.corner = {random.below(map.width - size_ + 1), random.below(map.height - size_ + 1)};
      if (map.labels[(patch.corner.y + size_ / 2) * map.width + patch.corner.x + size_ / 2] != 0) break;
    }
    return patch;
  }

  // Estimates log-likelihood ratios from the label frequencies in the patches, with the background
  // distribution as a prior of two patches.
  EdgeTemplate estimate_template(std::span<const Patch> patches) const {
    constexpr double smoothing = 2;
    // Neighboring labels are correlated. Counted as independent, they would outweigh the springs.
    constexpr double pixels_per_observation = 4;
    EdgeTemplate result{size_, std::vector<float>(size_ * size_ * EdgeTemplate::labels)};
    for (const auto& [image, corner] : patches) {
      const EdgeMap& map = maps_[image];
      for (Index y = 0; y < size_; ++y) {
        for (Index x = 0; x < size_; ++x)
          ++result.weights[(y * size_ + x) * EdgeTemplate::labels +
                           map.labels[(corner.y + y) * map.width + corner.x + x]];
      }
    }
    for (Index i = 0; i < std::ssize(result.weights); ++i) {
      const double ratio = (result.weights[i] / background_[i % EdgeTemplate::labels] + smoothing) /
                           (static_cast<double>(patches.size()) + smoothing);
      result.weights[i] = static_cast<float>(std::log(ratio) / pixels_per_observation);
    }
    return result;
  }

  std::vector<PeaksByImage> find_peaks(std::span<const EdgeTemplate> templates, Index peaks) const {
    constexpr Index bank_size = 16;
    std::vector found(templates.size(), PeaksByImage(maps_.size()));
    parallel_tasks(std::ssize(maps_), [&](Index image) {
      for (Index first = 0; first < std::ssize(templates); first += bank_size) {
        const std::span bank = templates.subspan(first, std::min(bank_size, std::ssize(templates) - first));
        std::vector<float> scores = score_templates(maps_[image], bank);
        const Index cells = std::ssize(scores) / std::ssize(bank);
        for (Index t = 0; t < std::ssize(bank); ++t) {
          found[first + t][image] = find_highest_peaks(std::span(scores).subspan(t * cells, cells),
                                                       maps_[image].width - size_ + 1, size_, peaks);
        }
      }
    });
    return found;
  }

 private:
  Index size_;
  std::vector<EdgeMap> maps_;
  std::array<double, EdgeTemplate::labels> background_{};
};

// Returns random patches, each averaged with its best matches in the higher-scoring half of the images.
std::vector<EdgeTemplate> make_candidate_templates(const TrainingImages& training,
                                                   const DiscoveryOptions& options) {
  Random random(options.seed);
  std::vector<EdgeTemplate> templates(options.candidates);
  for (EdgeTemplate& candidate : templates)
    candidate = training.estimate_template(std::array{training.draw_patch(random)});
  for (int round = 0; round < 2; ++round) {
    const std::vector<PeaksByImage> found = training.find_peaks(templates, 1);
    for (Index t = 0; t < options.candidates; ++t) {
      std::vector<Patch> patches;
      for (Index image = 0; image < std::ssize(found[t]); ++image) {
        for (const Peak& peak : found[t][image]) patches.push_back({image, peak});
      }
      std::ranges::stable_sort(patches, std::greater(),
                               [](const Patch& patch) { return patch.corner.score; });
      templates[t] = training.estimate_template(
          std::span(patches).first(std::min(patches.size(), (found[t].size() + 1) / 2)));
    }
  }
  return templates;
}

double compute_median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

// Marks `part` as missing where its offset from the center is over four robust standard deviations from the
// median. Such placements are clutter, and would increase the variance of the link in every iteration.
void remove_outliers(std::vector<Configuration>& configurations, Index part) {
  for (const auto axis : {&Placement::x, &Placement::y}) {
    const auto offset = [&](const Configuration& star) { return star[part].*axis - star[0].*axis; };
    std::vector<double> offsets;
    for (const Configuration& star : configurations) {
      if (!std::isnan(offset(star))) offsets.push_back(offset(star));
    }
    if (offsets.empty()) return;
    const double median_offset = compute_median(offsets);
    for (double& value : offsets) value = std::abs(value - median_offset);
    const double deviation =
        1.4826 * std::max(1.0, compute_median(offsets));  // from the median absolute deviation
    for (Configuration& star : configurations) {
      if (std::abs(offset(star) - median_offset) > 4 * deviation) star[part] = {};
    }
  }
}

// Placements are top left corners. A part whose score is below that of the background counts as occluded.
Structure fit_structure(const TrainingImages& training, const Examples& examples) {
  Structure structure = learn_structure(
      examples, {.graph = Graph::star, .references = {examples.parts[0]}, .noise = {.position = 0.5}});
  for (Index p = 0; p < std::ssize(structure.parts); ++p) {
    std::vector<Patch> patches;
    for (Index image = 0; image < std::ssize(examples.configurations); ++image) {
      const Placement& corner = examples.configurations[image][p];
      if (!corner.is_missing()) patches.push_back({image, {std::lround(corner.x), std::lround(corner.y)}});
    }
    structure.parts[p].appearance = training.estimate_template(patches);
    structure.parts[p].occlusion_cost = 0;
  }
  return structure;
}

// Sets each example to the MAP configuration in its image, and returns the total energy.
double match_examples(const Structure& structure, std::span<const Image> images, Examples& examples) {
  std::vector<double> energies(images.size());
  parallel_tasks(std::ssize(images), [&](Index image) {
    const ThreadLimit one_thread(1);
    ScoreMaps maps = template_scores(structure, images[image]);
    maps.origin = {};
    const Detection best = detect(structure, maps).found.at(0);
    energies[image] = best.energy;
    for (Index p = 0; p < std::ssize(structure.parts); ++p)
      examples.configurations[image][p] =
          best.configuration[p].occluded ? Placement() : best.configuration[p];
  });
  double total = 0;
  for (const double energy : energies) total += energy;
  return total;
}

}  // namespace

Structure discover_structure(std::span<const Image> images, const DiscoveryOptions& options) {
  require(images.size() >= 4, "part discovery got {} images; expected at least 4", images.size());
  require(options.parts >= 2 && options.parts <= 100, "parts = {}; expected 2 to 100", options.parts);
  require(options.template_size >= 3 && options.template_size <= 128,
          "template_size = {}; expected 3 to 128 pixels", options.template_size);
  require(options.candidates >= options.parts && options.candidates <= 10'000,
          "candidates = {}; expected {} to 10000", options.candidates, options.parts);
  const TrainingImages training(images, options.template_size);
  constexpr Index peaks_per_image = 3;
  InitialStar star =
      choose_initial_star(training.find_peaks(make_candidate_templates(training, options), peaks_per_image),
                          options.parts, options.template_size);
  require(std::ssize(star.candidates) == options.parts,
          "fewer than {} parts have consistent offsets in these images; reduce parts or template_size, or "
          "increase candidates",
          options.parts);

  Examples examples{.configurations = std::move(star.placements)};
  for (Index p = 0; p < options.parts; ++p) examples.parts.push_back(fmt::format("part{}", p + 1));
  Structure structure = fit_structure(training, examples);
  // Hard expectation-maximization, until the energy stops changing.
  double energy = infinity;
  for (int round = 0; round < 12; ++round) {
    const double previous_energy = std::exchange(energy, match_examples(structure, images, examples));
    if (energy == previous_energy) break;
    for (Index p = 1; p < options.parts; ++p) remove_outliers(examples.configurations, p);
    structure = fit_structure(training, examples);
  }
  return structure;
}

}  // namespace factorloom::parts
