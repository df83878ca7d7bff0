#include "factorloom/models/field_learning.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/solvers/unrolled_mean_field.hpp"
#include "odds.hpp"

namespace factorloom::fields {
namespace {

// The loss of one part, and its gradient with respect to the summed odds of each position and to the level.
struct PartLoss {
  PartLoss(std::span<const double> odds, Index width, double level, const State* ground_truth)
      : odds_gradient(odds.size()) {
    constexpr double margin = 1;
    constexpr double margin_width = 2;   // the distance at which the margin is 40% of its maximum
    constexpr double label_noise = 0.9;  // the standard deviation of the label noise
    constexpr double absence_weight = 0.2;
    struct Weights {
      double competing = std::exp(margin);
      double distant = 1;
      double correct = 0;
    };
    std::vector<Weights> weights(odds.size());
    if (ground_truth != nullptr) {
      const Index height = std::ssize(odds) / width;
      const double y = std::clamp<double>(ground_truth->y, 0, static_cast<double>(height - 1));
      const double x = std::clamp<double>(ground_truth->x, 0, static_cast<double>(width - 1));
      for (Index v = 0; v < height; ++v) {
        for (Index u = 0; u < width; ++u) {
          const double half_square =
              (std::pow(static_cast<double>(v) - y, 2) + std::pow(static_cast<double>(u) - x, 2)) / 2;
          if (half_square > 8 * margin_width * margin_width) continue;
          const double distant = 1 - std::exp(-half_square / (margin_width * margin_width));
          weights[v * width + u] = {std::exp(margin * distant), distant,
                                    std::exp(-half_square / (label_noise * label_noise))};
        }
      }
    }
    const double threshold = std::exp(level);
    Weights sums{threshold, threshold, 0};
    for (std::size_t i = 0; i < odds.size(); ++i) {
      sums = {sums.competing + weights[i].competing * odds[i], sums.distant + weights[i].distant * odds[i],
              sums.correct + weights[i].correct * odds[i]};
    }
    const Weights derivatives{ground_truth != nullptr ? 1 / sums.competing : 0, absence_weight / sums.distant,
                              ground_truth != nullptr ? -1 / sums.correct : 0};
    value = absence_weight * (std::log(sums.distant) - level) +
            (ground_truth != nullptr ? std::log(sums.competing / sums.correct) : 0);
    level_gradient = threshold * (derivatives.competing + derivatives.distant) - absence_weight;
    for (std::size_t i = 0; i < odds.size(); ++i)
      odds_gradient[i] = weights[i].competing * derivatives.competing +
                         weights[i].distant * derivatives.distant + weights[i].correct * derivatives.correct;
  }

  double value = 0;
  double level_gradient = 0;
  std::vector<double> odds_gradient;
};

void add_part_gradient(const FieldsOfParts::Part& part, const Array& scores, const double* unary_gradient,
                       double level_gradient, Lesson& lesson) {
  const Index sites = scores.size() / part.types;
  const std::size_t gain = lesson.by_parameters.size();
  lesson.by_parameters.insert(lesson.by_parameters.end(), {0, static_cast<float>(level_gradient)});
  std::vector<float> plane(sites);
  const std::vector<float> ones(sites, 1);
  std::vector<float> log_odds_gradient(sites);
  for (int type = 0; type < part.types; ++type, unary_gradient += 2 * sites) {
    scores.read(type * sites, plane);
    for (Index i = 0; i < sites; ++i) log_odds_gradient[i] = static_cast<float>(-unary_gradient[2 * i + 1]);
    lesson.by_parameters[gain] +=
        static_cast<float>(get_label_row_kernels<float>().dot(log_odds_gradient.data(), plane.data(), sites));
    lesson.by_parameters.push_back(
        static_cast<float>(get_label_row_kernels<float>().dot(log_odds_gradient.data(), ones.data(), sites)));
    for (float& derivative : log_odds_gradient) derivative *= static_cast<float>(part.gain);
    lesson.by_scores.insert(lesson.by_scores.end(), log_odds_gradient.begin(), log_odds_gradient.end());
  }
}

}  // namespace

std::vector<float> parameters_of(const FieldsOfParts& fields) {
  std::vector<double> values;
  for (const FieldsOfParts::Part& part : fields.parts) {
    values.insert(values.end(), {part.gain, part.level});
    values.insert(values.end(), part.biases.begin(), part.biases.end());
  }
  for (const FieldsOfParts::Link& link : fields.links) {
    for (const FieldPairs::Term& term : link.terms)
      values.insert(values.end(),
                    {term.coupling(), term.table[2] - term.table[0] + typical_marginal * term.coupling(),
                     term.table[1] - term.table[0] + typical_marginal * term.coupling()});
  }
  return {values.begin(), values.end()};
}

void set_parameters(FieldsOfParts& fields, std::span<const float> parameters) {
  const std::size_t count = parameters_of(fields).size();
  require(parameters.size() == count, "these fields have {} parameters, not {}", count, parameters.size());
  auto next = parameters.begin();
  for (FieldsOfParts::Part& part : fields.parts) {
    part.gain = *next++;
    part.level = *next++;
    for (double& bias : part.biases) bias = *next++;
  }
  for (FieldsOfParts::Link& link : fields.links) {
    for (FieldPairs::Term& term : link.terms) {
      term.table = make_term_table(next[0], next[1], next[2]);
      next += 3;
    }
  }
}

std::vector<float> parameter_steps(const FieldsOfParts& fields) {
  std::vector<double> steps;
  for (const FieldsOfParts::Part& part : fields.parts) {
    steps.insert(steps.end(), {0.3 * std::abs(part.gain), 5});
    steps.insert(steps.end(), part.types, 2);
  }
  for (const FieldsOfParts::Link& link : fields.links) {
    // The energy of a single label is multiplied by the total mass of the kernel, and many terms add to it.
    const double unary_step = (link.is_bilateral() ? 0.04 : 0.001) / (link.width * link.width);
    for (const FieldPairs::Term& term : link.terms) {
      const int pooled = (term.first_layer < 0 ? 1 : 0) + (term.second_layer < 0 ? 1 : 0);
      steps.insert(steps.end(),
                   {std::array{1.1, 0.2, 0.1}[pooled] / std::pow(link.width, 1.3), unary_step, unary_step});
    }
  }
  return {steps.begin(), steps.end()};
}

Lesson margin_loss(const FieldsOfParts& fields, const Maps& maps, const Placement& ground_truth,
                   Index iterations) {
  const Model model = fields_model(fields, maps);
  require(ground_truth.empty() || ground_truth.size() == fields.parts.size(),
          "the ground truth has {} of {} parts", ground_truth.size(), fields.parts.size());
  for (const State& state : ground_truth)
    require(std::isfinite(state.y + state.x), "the ground-truth positions must be finite");
  const UnrolledMeanField updates(model, {iterations, field_updates().schedule});
  const double part_weight = 1 / static_cast<double>(fields.parts.size());
  Lesson lesson;
  std::vector<double> level_gradients;
  LabelTable table = updates.marginals();  // overwritten with the gradient with respect to the log marginals
  for (std::size_t p = 0; p < fields.parts.size(); ++p) {
    const Block& block = model.blocks()[p];
    const PartLoss loss(sum_state_weights(block, table), block.shape[2], fields.parts[p].level,
                        ground_truth.empty() ? nullptr : &ground_truth[p]);
    lesson.loss += part_weight * loss.value;
    level_gradients.push_back(part_weight * loss.level_gradient);
    double* pairs = table[block.first].data();
    for (Index type = 0; type < block.shape[0]; ++type, pairs += 2 * loss.odds_gradient.size()) {
      for (std::size_t i = 0; i < loss.odds_gradient.size(); ++i) {
        const double derivative =
            sharpness * part_weight * loss.odds_gradient[i] * get_state_weight(pairs + 2 * i);
        pairs[2 * i] = -derivative;
        pairs[2 * i + 1] = derivative;
      }
    }
  }
  const MeanFieldGradients gradients = updates.gradients_from_logs(table);
  lesson.by_scores.reserve(model.variable_count());
  for (std::size_t p = 0; p < fields.parts.size(); ++p)
    add_part_gradient(fields.parts[p], maps.scores[p], gradients.unaries[model.blocks()[p].first].data(),
                      level_gradients[p], lesson);
  for (const MeanFieldGradients::Gaussian& group : gradients.groups) {
    for (auto entry = group.compatibility.begin(); entry != group.compatibility.end(); entry += 4) {
      for (const double derivative : {entry[3] - typical_marginal * (entry[1] + entry[2] + 2 * entry[3]),
                                      entry[2] + entry[3], entry[1] + entry[3]})
        lesson.by_parameters.push_back(static_cast<float>(derivative));
    }
  }
  return lesson;
}

void Adam::step(std::span<float> parameters, std::span<const float> gradient, std::span<const float> steps,
                double rate) {
  constexpr float beta1 = 0.9F;
  constexpr float beta2 = 0.995F;
  require(parameters.size() == mean.size() && gradient.size() == mean.size() && steps.size() == mean.size() &&
              square.size() == mean.size(),
          "the parameters, their gradient and their steps must all have {} elements", mean.size());
  std::vector<float> scaled(gradient.size());
  std::ranges::transform(gradient, steps, scaled.begin(), std::multiplies());
  const auto norm = static_cast<float>(
      std::sqrt(get_label_row_kernels<float>().dot(scaled.data(), scaled.data(), std::ssize(scaled))));
  require(std::isfinite(norm), "the gradient is not finite");
  if (usual_norm == 0) usual_norm = norm;
  const float clip_factor = norm > 1.5F * usual_norm ? 1.5F * usual_norm / norm : 1;
  usual_norm += 0.05F * (clip_factor * norm - usual_norm);
  ++count;
  const auto size =
      static_cast<float>(rate * std::sqrt(1 - std::pow(beta2, count)) / (1 - std::pow(beta1, count)));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const float derivative =
        clip_factor * gradient[i] + 1e-15F;  // the offset keeps the averages from becoming subnormal
    mean[i] += (1 - beta1) * (derivative - mean[i]);
    square[i] += (1 - beta2) * (derivative * derivative - square[i]);
    parameters[i] -= size * steps[i] * mean[i] / (std::sqrt(square[i]) + 1e-7F);
  }
}

}  // namespace factorloom::fields
