// Every step renders augmented copies of a batch of training people, and backpropagates their margin loss to
// the tables, the biases and the filters.
#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/models/field_learning.hpp"
#include "field_initialization.hpp"

namespace factorloom::pose {
namespace {

constexpr Index people_per_step = 4;
constexpr double filter_decay = 0.01;

// Adds each patch times the gradient of its score. Most gradients are tiny, so they are stochastically
// rounded to multiples of one quantum, which preserves their expectation.
void add_filter_gradient(const Window& window, const FeatureMap& features, std::span<const float> by_scores,
                         Random& random, float* gradient) {
  constexpr float expected_patch_count = 12000;
  const Index cells = features.cell_count();
  const Index size = window.size();
  const float quantum = std::transform_reduce(by_scores.begin(), by_scores.end(), 1e-30F, std::plus(),
                                              [](float x) { return std::abs(x); }) /
                        expected_patch_count;
  Buffer<float> patches(cells * size);
  std::vector<char> is_read(cells);
  auto remainder = static_cast<float>(random.uniform()) * quantum;
  for (Index i = 0; i < std::ssize(by_scores); ++i) {
    const float derivative = by_scores[i];
    if (std::abs(derivative) < quantum) {
      if ((remainder -= std::abs(derivative)) > 0) continue;
      remainder += quantum;
    }
    const Index cell = i % cells;
    if (std::exchange(is_read[cell], 1) == 0)
      window.read(features, {cell / features.width, cell % features.width},
                  std::span(&patches[cell * size], size));
    get_label_row_kernels<float>().add(&patches[cell * size],
                                       std::copysign(std::max(quantum, std::abs(derivative)), derivative),
                                       gradient + i / cells * size, size);
  }
}

// The filters were trained on the same people. Dropout keeps the tables from overfitting to their scores.
void drop_features(FeatureMap& features, Random& random) {
  constexpr int one_in = 8;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < features.values.size(); ++i, bits /= one_in) {
    if (i % 21 == 0) bits = random.next();
    features.values[i] *= static_cast<float>(bits % one_in != 0) * (one_in / (one_in - 1.0F));
  }
}

class FieldTrainer {
 public:
  FieldTrainer(const Training& training, const FieldTrainingOptions& options, const Augmenter& people,
               PoseFields& model)
      : training_(training),
        options_(options),
        people_(people),
        model_(model),
        mirror_(model),
        layout_{model.skeleton, get_parts(model.skeleton)},
        bank_(model.window, model.filters),
        values_(parameters_of(model.fields)),
        steps_(parameter_steps(model.fields)),
        first_filter_(std::ssize(values_)),
        adam_(values_.size() + model.filters.size()) {
    const double power = get_label_row_kernels<float>().dot(model.filters.data(), model.filters.data(),
                                                            std::ssize(model.filters));
    const double typical_weight = std::sqrt(power / static_cast<double>(model.filters.size())) + 1e-6;
    steps_.insert(steps_.end(), model.filters.size(),
                  static_cast<float>(typical_weight * options.filter_rate / options.rate));
    values_.insert(values_.end(), model.filters.begin(), model.filters.end());
    if (const auto& saved = training.checkpoint) {
      adam_.count = saved->integers("steps", 0, 1 << 24, 1)[0];
      adam_.usual_norm = saved->array("norm", 1)[0];
      adam_.mean = saved->array("mean", std::ssize(values_));
      adam_.square = saved->array("square", std::ssize(values_));
      values_ = saved->array("values", std::ssize(values_));
    }
  }

  void run() {
    const Index total = (options_.passes * people_.size() + people_per_step - 1) / people_per_step;
    double loss_sum = 0;
    double step_count = 0;
    for (apply_parameters(); adam_.count < total; apply_parameters()) {
      // The learning rate has a linear warm-up and a linear decay to zero.
      const double done = static_cast<double>(adam_.count);
      loss_sum += step(options_.rate *
                       std::min({1.0, (done + 1) / 20, 1.5 * (1 - done / static_cast<double>(total))}));
      ++step_count;
      if (adam_.count % training_.steps_between_saves != 0 && adam_.count < total) continue;
      training_.save({.arrays = {{"steps", {static_cast<float>(adam_.count)}},
                                 {"norm", {adam_.usual_norm}},
                                 {"mean", adam_.mean},
                                 {"square", adam_.square},
                                 {"values", values_}}});
      training_.report(fmt::format("{} of {} steps, margin loss {:.3f} per part", adam_.count, total,
                                   std::exchange(loss_sum, 0) / std::exchange(step_count, 0)));
    }
  }

 private:
  void apply_parameters() {
    set_parameters(model_.fields, std::span(values_).first(first_filter_));
    model_.filters.assign(values_.begin() + first_filter_, values_.end());
    bank_ = FilterBank(model_.window, model_.filters);
  }

  // The gradient is symmetrized, which is equivalent to also training on each example's mirror image.
  double step(double rate) {
    std::vector<fields::Lesson> gradients(people_per_step);
    parallel_tasks(people_per_step,
                   [&](Index i) { gradients[i] = compute_gradient(adam_.count * people_per_step + i); });
    std::vector<float> sum(values_.size());
    double loss = 0;
    for (const fields::Lesson& example : gradients) {
      get_label_row_kernels<float>().add(example.by_parameters.data(), 1, sum.data(), std::ssize(sum));
      loss += example.loss / people_per_step;
    }
    std::vector<float> gradient(sum.size());
    for (std::size_t i = 0; i < sum.size(); ++i)
      gradient[i] = sum[i] + mirror_.signs[i] * sum[mirror_.mirror_indices[i]];
    adam_.step(values_, gradient, steps_, rate);
    const auto decay_factor =
        static_cast<float>(1 - filter_decay * rate / options_.rate * options_.filter_rate);
    for (float& weight : std::span(values_).subspan(first_filter_)) weight *= decay_factor;
    return loss;
  }

  // Returns the loss and the gradient, filters included, as a pure function of `index` and the weights.
  fields::Lesson compute_gradient(Index index) const {
    Random random(training_.seed, 2 * index);
    const auto [image, pose] = draw_sample(index, random);
    FeatureMap features = extract_features(image, model_.window.octaves());
    drop_features(features, random);
    fields::Placement ground_truth;
    for (const Point pixels : pose.empty() ? pose : layout_.get_part_positions(pose))
      ground_truth.push_back({.y = features.to_cells(pixels).y, .x = features.to_cells(pixels).x});
    fields::Lesson result = margin_loss(model_.fields, model_.compute_maps(bank_, image, features),
                                        ground_truth, get_update_count(index));
    result.by_parameters.resize(values_.size());
    add_filter_gradient(model_.window, features, result.by_scores, random,
                        &result.by_parameters[first_filter_]);
    return result;
  }

  // Negative images and people at the wrong scale make scores comparable between images and scales.
  Augmenter::Sample draw_sample(Index index, Random& random) const {
    if (index % 16 == 15 && !training_.negatives.empty())
      return {training_.draw_negative(model_.height, random)};
    Augmenter::Sample person = people_.render(training_.get_example_index(index), random);
    if (index % 8 != 7) return person;
    const double octaves = random.uniform(0.5, 1);
    const Image resized = resize(person.image, std::exp2(random.chance(0.6) ? octaves : -octaves));
    return {draw_crop(resized, 1.1 * model_.height, random)};
  }

  // Two to four updates train nearly as well at a third of the cost, so only the last eighth of the examples
  // uses all updates.
  Index get_update_count(Index index) const {
    return 8 * index >= 7 * options_.passes * people_.size() ? options_.updates
                                                             : std::min(options_.updates, 2 + index % 3);
  }

  const Training& training_;
  const FieldTrainingOptions& options_;
  const Augmenter& people_;
  PoseFields& model_;
  MirrorMap mirror_;
  PartMixture layout_;  // used only for the part positions
  FilterBank bank_;
  std::vector<float> values_;  // the fields' parameters, then the filters
  std::vector<float> steps_;
  Index first_filter_;
  fields::Adam adam_;
};

}  // namespace

void FieldTrainingOptions::read(OptionReader& reader) {
  reader.read("passes", passes, "the number of passes over the labeled people", {1, 10000});
  reader.read("updates", updates, "the number of mean-field updates to backpropagate through", {0, 100});
  reader.read("bilateral", bilateral, "whether the model has links on position and color");
  reader.read("rate", rate, "the peak learning rate of the tables",
              {.min = 0, .max = 1, .excludes_min = true});
  reader.read("filter_rate", filter_rate,
              "the peak learning rate of the filters, relative to a typical weight", {0, 1});
}

PoseFields train_fields(const Training& training, const FieldTrainingOptions& options) {
  constexpr double bilateral_width = 6;  // cells
  constexpr double colour_width = 15;
  validate_options(options);
  require(training.start.has_value(),
          "fields-of-parts starts from a trained model: give --start pictorial, or a file from `pose train`");
  const Weights& start = *training.start;
  const bool is_fine_tuning = start.arrays.contains("links");
  const Augmenter people(training.examples, training.skeleton, start.height());
  Random random(training.seed);
  PoseFields model = is_fine_tuning
                         ? PoseFields::from_weights(start)
                         : make_fields_from_mixture(PartMixture::from_weights(start), people, random);
  const auto is_bilateral = &fields::FieldsOfParts::Link::is_bilateral;
  if (!options.bilateral) {
    std::erase_if(model.fields.links, std::mem_fn(is_bilateral));
  } else if (std::ranges::none_of(model.fields.links, is_bilateral)) {
    link_by_colour(model.fields, bilateral_width, colour_width);
  }
  FieldTrainer(training, options, people, model).run();
  return model;
}

}  // namespace factorloom::pose
