#include "factorloom/models/denoise.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/models/grid.hpp"
#include "factorloom/models/limits.hpp"
#include "factorloom/solvers/total_variation.hpp"

namespace factorloom {
namespace {

constexpr Label level_count = 256;

// One channel of an image: level l of a pixel costs data_weight * (l - value)^2.
struct Channel {
  Channel(Index rows, Index columns) : height(rows), width(columns), values(size()), data_weights(size()) {}
  Index size() const { return height * width; }

  Index height;
  Index width;
  std::vector<float> values;
  std::vector<float> data_weights;  // zero where the pixel is missing
};

bool is_observed(const std::optional<Image>& mask, Index site) {
  return !mask || *std::max_element(mask->pixel(site), mask->pixel(site) + mask->channels) != 0;
}

Channel extract_channel(const Image& image, int index, const std::optional<Image>& mask) {
  Channel channel(image.height, image.width);
  for (Index site = 0; site < channel.size(); ++site) {
    channel.values[site] = image.pixel(site)[index];
    channel.data_weights[site] = is_observed(mask, site) ? 1 : 0;
  }
  require(std::ranges::max(channel.data_weights) > 0, "the mask is 0 everywhere, so every pixel is missing");
  return channel;
}

// Multigrid interpolation: fills the channel at half the resolution, then relaxes each missing pixel to the
// mean of its neighbors.
void interpolate_missing(Channel& channel) {
  auto& [height, width, values, data_weights] = channel;
  std::vector<Index> missing;
  for (Index site = 0; site < channel.size(); ++site) {
    if (data_weights[site] == 0) missing.push_back(site);
  }
  if (missing.empty()) return;
  Channel coarse((height + 1) / 2, (width + 1) / 2);
  const auto get_parent = [&](Index site) { return site / width / 2 * coarse.width + site % width / 2; };
  for (Index site = 0; site < channel.size(); ++site) {
    coarse.values[get_parent(site)] += data_weights[site] * values[site];
    coarse.data_weights[get_parent(site)] += data_weights[site];
  }
  for (Index site = 0; site < coarse.size(); ++site)
    coarse.values[site] /= std::max(coarse.data_weights[site], 1.F);
  interpolate_missing(coarse);

  for (const Index site : missing) values[site] = coarse.values[get_parent(site)];
  for (int sweep = 0; sweep < 16; ++sweep) {
    for (const Index site : missing) {
      const Index x = site % width;
      values[site] = (values[x > 0 ? site - 1 : site] + values[x + 1 < width ? site + 1 : site] +
                      values[site >= width ? site - width : site] +
                      values[site + width < channel.size() ? site + width : site]) /
                     4;
    }
  }
}

Model build_tabulated_model(const Channel& channel, const DistanceCost& prior) {
  const auto unaries = std::make_shared<Buffer<float>>(channel.size() * level_count);
  for (Index site = 0; site < channel.size(); ++site) {
    if (site % 1024 == 0) check_planning_deadline();
    const float value = channel.values[site];
    const float data_weight = channel.data_weights[site];
    for (Label level = 0; level < level_count; ++level) {
      const float difference = static_cast<float>(level) - value;
      (*unaries)[site * level_count + level] = data_weight * difference * difference;
    }
  }
  return grid_model(Array::adopt(unaries, {channel.height, channel.width, level_count}), prior);
}

// A gray level has `steps` labels. A small data weight on the interpolated values breaks the ties in holes.
Model build_total_variation_model(Channel channel, double weight, float steps) {
  if (steps > 1) {
    for (float& value : channel.values) value = std::round(value * steps);
  }
  interpolate_missing(channel);
  std::ranges::replace(channel.data_weights, 0.F, static_cast<float>(std::min(1.0, weight / 1024)));
  Model model;
  const Block pixels = model.add_block({channel.height, channel.width}, 255 * static_cast<Index>(steps) + 1);
  std::vector<Variable> variables(channel.size());
  std::iota(variables.begin(), variables.end(), 0);
  model.add(listed(1, std::move(variables)), SquaredError(std::move(channel.values)),
            std::move(channel.data_weights));
  model.add(neighbours(pixels), linear(weight * steps));
  return model;
}

}  // namespace

// The second difference along both axes cancels shading and axis-aligned edges, and multiplies the standard
// deviation of noise by 6 (Immerkaer, CVIU 1996). The median of its magnitude is robust to texture.
double estimate_noise(const Image& image, const std::optional<Image>& mask) {
  if (mask) require_same_size(image, "the image", *mask, "the mask");
  LargeVector<float> magnitudes;
  for (Index y = 1; y + 1 < image.height; y += 1 + image.height / 512) {
    check_planning_deadline();
    for (Index x = 1; x + 1 < image.width; ++x) {
      constexpr float taps[3] = {1, -2, 1};
      float responses[3] = {};
      bool is_complete = true;
      for (Index i = 0; i < 9; ++i) {
        const Index site = (y + i / 3 - 1) * image.width + x + i % 3 - 1;
        for (int c = 0; c < image.channels; ++c)
          responses[c] += taps[i / 3] * taps[i % 3] * image.pixel(site)[c];
        is_complete &= is_observed(mask, site);
      }
      for (int c = 0; is_complete && c < image.channels; ++c) magnitudes.push_back(std::abs(responses[c]));
    }
  }
  if (magnitudes.empty()) return 0;
  const auto median = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, median);
  constexpr double half_normal_median = 0.6745;
  return *median / (6 * half_normal_median);
}

DistanceCost choose_noise_prior(double deviation, const Image& image) {
  // Cameras often use only 10 to 14 of a file's 16 bits.
  const double white = has_high_bit_depth(image) ? std::ranges::max(image.samples) : 255;
  deviation *= 255 / white;
  // Four neighbors move a pixel by at most twice the weight, so this leaves a clean image unchanged.
  constexpr double min_weight = 0.125;
  // Fitted to the best weights for photographs with added noise of 5 to 40 levels.
  const double fitted_weight = 1.5 * deviation * deviation / (deviation + 6);
  return {.weight = std::max(min_weight, std::round(8 * fitted_weight) / 8) * white / 255};
}

Restored denoise(const Image& image, const std::optional<Image>& mask, const DistanceCost& prior,
                 const SolveFunction& solve, Control control) {
  if (mask) require_same_size(image, "the image", *mask, "the mask");
  require_memory(image.pixel_count() * (4 * image.channels + (mask ? 24 : 16)));
  const Deadline deadline(control.time_limit);
  const bool is_total_variation =
      prior.norm == Norm::linear && prior.truncation >= level_count - 1 && prior.weight > 0;
  const float steps = is_total_variation && has_high_bit_depth(image) ? 257 : 1;
  const auto solve_channel = [&](int index) {
    if (!is_total_variation)
      return solve(build_tabulated_model(extract_channel(image, index, mask), prior), {});
    // Once one channel has a solution the others are completed too, which takes linear time after the
    // deadline.
    if (index == 0) check_planning_deadline();
    const Model model = build_total_variation_model(extract_channel(image, index, mask), prior.weight, steps);
    if (index == 0) check_planning_deadline();
    control.time_limit = std::max(0.0, deadline.seconds_left());
    return TotalVariation(solve).solve(model, {}, control);
  };

  Restored restored{image, {.status = Status::exact, .energy = 0, .lower_bound = 0}};
  Result& total = restored.result;
  for (int c = 0; c < image.channels; ++c) {
    const Result result = solve_channel(c);
    if (!result.has_answer()) return {{}, result};
    total.status = std::max(total.status, result.status);
    total.stopped_by = std::max(total.stopped_by, result.stopped_by);
    if (c == 0) total.solver = result.solver;
    total.energy += result.energy / (steps * steps);
    total.lower_bound += result.lower_bound / (steps * steps);
    for (Index site = 0; site < image.pixel_count(); ++site)
      restored.image.pixel(site)[c] = static_cast<float>(result.labels[site]) / steps;
  }
  return restored;
}

}  // namespace factorloom
