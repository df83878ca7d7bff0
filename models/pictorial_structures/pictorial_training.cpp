// Every step renders augmented copies of a batch of training people, runs loss-augmented inference on them,
// and passes the feature differences to the structured SVM.
#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/models/pictorial.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "part_types.hpp"
#include "svm_training_loop.hpp"

namespace factorloom::pose {
namespace {

Point get_cell_center(Cell cell) { return {static_cast<double>(cell.x), static_cast<double>(cell.y)}; }

// Adds the features of a placement of all parts, and those of its mirror image, which keeps the weights
// symmetric.
void add_features(const PartMixture& mixture, const FeatureMap& map, std::span<const Placement> placements,
                  double sign, SparseVector& features) {
  std::vector<float> patch(mixture.window.size());
  for (int p = 0; p < mixture.part_count(); ++p) {
    const auto [type, cell] = placements[p];
    const int parent = mixture.parts[p].parent;
    const auto add = [&](int part, int part_type, int parent_type, double side) {
      features.add(mixture.get_filter_offset(part, part_type), patch, sign);
      if (parent < 0) return;
      const Point displacement = get_cell_center(cell) - get_cell_center(placements[parent].cell) -
                                 mixture.anchors[mixture.kind(p, type)];
      const auto x = static_cast<float>(side * displacement.x);
      const auto y = static_cast<float>(displacement.y);
      features.add(mixture.get_spring_offset(part, part_type), std::array{x * x, y * y, x, y}, sign);
      features.add(mixture.get_pair_offset(part, part_type, parent_type), sign);
    };
    const int parent_type = parent < 0 ? 0 : placements[parent].type;
    mixture.window.read(map, cell, patch);
    add(p, type, parent_type, 1);
    if (!mixture.skeleton.is_symmetric()) continue;
    mixture.window.mirror(patch);
    add(mixture.parts[p].mirror, mixture.mirror_type(p, type),
        parent < 0 ? 0 : mixture.mirror_type(parent, parent_type), -1);
  }
}

SvmOptions make_svm_options(const PartMixture& mixture, const PictorialOptions& options) {
  SvmOptions svm{options.regularisation, options.first_step, mixture.weights};
  svm.variances.assign(mixture.weight_count(), 1);
  svm.lowest.assign(mixture.weight_count(), -std::numeric_limits<float>::infinity());
  for (Index at = mixture.get_spring_offset(0, 0); at < mixture.get_pair_offset(0, 0, 0);
       at += PartMixture::term_count) {
    std::ranges::copy(std::array{0.02F, 0.02F, 0.1F, 0.1F}, svm.variances.begin() + at);
    std::fill_n(svm.lowest.begin() + at, 2, 0.01F);
  }
  return svm;
}

class PictorialTrainer {
 public:
  PictorialTrainer(const Training& training, const PictorialOptions& options, const Augmenter& people,
                   PartMixture& mixture, const PartTypes& types)
      : training_(training),
        options_(options),
        people_(people),
        mixture_(mixture),
        types_(types),
        bank_(mixture.window, mixture.filters()) {}

  void set_weights(const std::vector<float>& weights) {
    mixture_.weights = weights;
    joints_ = mixture_.joints();
    const Index size = mixture_.window.size();
    for (Index k = 0; k < bank_.count(); ++k) bank_.set(k, mixture_.filters().subspan(k * size, size));
  }

  // The ground truth competes with the other poses in its image or, with probability `rivals`, with those at
  // a wrong scale or in a negative image. The latter makes scores comparable between images and scales.
  Violation find_violation(Index example, Random& random) const {
    const auto [image, pose] = people_.render(example, random);
    const FeatureMap map = extract_features(image, mixture_.window.octaves());
    const Layout layout = get_layout(map, pose);
    const std::vector<int> types = types_.get_types(layout);
    std::vector<Placement> ground_truth;
    for (int p = 0; p < mixture_.part_count(); ++p)
      ground_truth.push_back({types[p], map.nearest(layout[p])});

    Violation violation;
    add_features(mixture_, map, ground_truth, 1, violation.difference);
    if (!random.chance(options_.rivals)) {
      add_most_violating_pose(map, layout, violation);
    } else if (!training_.negatives.empty() && random.chance(0.5)) {
      add_most_violating_pose(draw_negative(random), {}, violation);
    } else {
      const double octaves = random.chance(0.5) ? random.uniform(0.3, 0.6) : random.uniform(-0.8, -0.3);
      const FeatureMap other = extract_features(image, mixture_.window.octaves(), std::exp2(octaves));
      add_most_violating_pose(other, get_layout(other, pose), violation);
    }
    return violation;
  }

  // Returns the mean of the highest score in negative images and the lower quartile of the people's scores.
  // Without negative images, returns that quartile.
  double estimate_threshold(Random& random) const {
    std::vector<double> scores(std::min<Index>(100, 2 * people_.size()));
    double max_negative_score = -infinity;
    for (double& score : scores) {
      const Image image = people_.render(random.below(people_.size()), random).image;
      score = get_best_score(extract_features(image, mixture_.window.octaves()));
      if (!training_.negatives.empty())
        max_negative_score = std::max(max_negative_score, get_best_score(draw_negative(random)));
    }
    std::ranges::sort(scores);
    const double quartile = scores[scores.size() / 4];
    return training_.negatives.empty() ? quartile : (max_negative_score + quartile) / 2;
  }

 private:
  double get_best_score(const FeatureMap& map) const {
    const Buffer<float> unaries = bank_.apply(map);
    return -TreeBp().solve(make_part_model(mixture_, joints_, map.shape(), unaries)).energy /
           mixture_.part_count();
  }

  Layout get_layout(const FeatureMap& map, const Pose& pose) const {
    Layout layout = mixture_.get_part_positions(pose);
    for (Point& position : layout) position = map.to_cells(position);
    return layout;
  }

  FeatureMap draw_negative(Random& random) const {
    return extract_features(training_.draw_negative(mixture_.height, random), mixture_.window.octaves());
  }

  // Returns the loss of one part: 0 within 0.75 cells of the ground truth, rising linearly to 1 at `reach`.
  double get_part_loss(Cell cell, Point ground_truth) const {
    return std::clamp(((get_cell_center(cell) - ground_truth).length() - 0.75) / (options_.reach - 0.75), 0.0,
                      1.0);
  }

  // Runs loss-augmented inference on a map with the ground truth `layout`, which is empty for a negative
  // image.
  void add_most_violating_pose(const FeatureMap& map, const Layout& layout, Violation& violation) const {
    Buffer<float> unaries = bank_.apply(map);
    const Point reach{options_.reach, options_.reach};
    for (int p = 0; p < std::ssize(layout); ++p) {
      const Cell low = map.nearest(layout[p] - reach);
      const Cell high = map.nearest(layout[p] + reach);
      for (Index y = low.y; y <= high.y; ++y) {
        for (Index x = low.x; x <= high.x; ++x) {
          const auto loss_reduction = static_cast<float>(1 - get_part_loss({y, x}, layout[p]));
          for (int type = 0; type < mixture_.types; ++type)
            unaries[(mixture_.kind(p, type) * map.height + y) * map.width + x] += loss_reduction;
        }
      }
    }
    const Result result = TreeBp().solve(make_part_model(mixture_, joints_, map.shape(), unaries));
    const std::vector<Placement> found = get_placements(result.labels, map.shape());
    add_features(mixture_, map, found, -1, violation.difference);
    const double copies = mixture_.skeleton.is_symmetric() ? 2 : 1;
    for (int p = 0; p < mixture_.part_count(); ++p)
      violation.loss += copies * (layout.empty() ? 1 : get_part_loss(found[p].cell, layout[p]));
  }

  const Training& training_;
  const PictorialOptions& options_;
  const Augmenter& people_;
  PartMixture& mixture_;
  const PartTypes& types_;
  FilterBank bank_;
  std::vector<Joint> joints_;
};

}  // namespace

void PictorialOptions::read(OptionReader& reader) {
  reader.read("types", types, "the number of types per part; even", {2, 64});
  reader.read("passes", passes, "the number of passes over the labeled people", {1, 10000});
  reader.read("context", context, "the side of each filter's coarse grid; odd, or 0 for none", {0, 15});
  reader.read("height", height, "the height in pixels to which people are scaled", {32, 600});
  reader.read("regularisation", regularisation, "the regularization weight of the structured SVM",
              OptionRange::at_least(0).finite());
  reader.read("first_step", first_step, "the initial step size of the structured SVM",
              OptionRange::above(0).finite());
  reader.read("reach", reach, "the distance in cells at which a part's loss is 1", {1, 100});
  reader.read("rivals", rivals,
              "the fraction of examples that compete with another scale or a negative image",
              {.min = 0, .max = 1, .excludes_max = true});
  require(types % 2 == 0, "option types = {}; expected an even integer", types);
  require(context == 0 || context % 2 == 1, "option context = {}; expected 0 or an odd integer", context);
}

PartMixture train_pictorial(const Training& training, const PictorialOptions& options) {
  validate_options(options);
  require(!training.start, "pictorial is trained from scratch, so it takes no --start");
  PartMixture mixture{training.skeleton,
                      get_parts(training.skeleton),
                      static_cast<int>(options.types),
                      {{{5, 5, 0}}},
                      options.height};
  if (const auto side = static_cast<int>(options.context); side > 0)
    mixture.window.grids.push_back({side, side, 1});

  const Augmenter people(training.examples, training.skeleton, options.height);
  Random random(training.seed);
  const std::vector<Layout> layouts = sample_layouts(mixture, people, 40000, random);
  const PartTypes types(mixture, std::span(layouts).first(8000), random);
  fit_geometry(mixture, types, layouts);

  PictorialTrainer trainer(training, options, people, mixture, types);
  const SvmTrainingLoop loop{
      .name = "parts",
      .passes = options.passes,
      .terms = mixture.part_count() * (training.skeleton.is_symmetric() ? 2.0 : 1.0),
      .set_weights = [&](const std::vector<float>& weights) { trainer.set_weights(weights); },
      .violation = [&](Index example,
                       Random& example_random) { return trainer.find_violation(example, example_random); }};
  loop.run_passes(StructuredSvm(mixture.weight_count(), make_svm_options(mixture, options)), training);
  mixture.threshold = trainer.estimate_threshold(random);
  return mixture;
}

}  // namespace factorloom::pose
