#include "scale_pooling.hpp"

#include <algorithm>

#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {
namespace {

// Selected on a validation subset of the Leeds training images.
constexpr double inverse_temperature = 0.7;  // scales the log-odds, which are overconfident on new images
constexpr double confidence_weight = 0.5;
constexpr double position_width = 1.5;  // in cells
constexpr double scale_width = 0.15;    // in octaves

// Returns the normalized odds of all parts as the channels of an image, and sets `level.confidence`.
Image normalize_odds(ScaleBeliefs& level) {
  const fields::Beliefs& beliefs = level.beliefs;
  const auto parts = static_cast<int>(beliefs.log_odds.size());
  Image odds = Image::black(beliefs.height, beliefs.width, parts);
  for (int p = 0; p < parts; ++p) {
    const std::vector<double>& log_odds = beliefs.log_odds[p];
    const double max_log_odds = std::max(0.0, inverse_temperature * std::ranges::max(log_odds));
    double total = std::exp(-max_log_odds);  // of the part's absence
    for (Index site = 0; site < odds.pixel_count(); ++site)
      total += odds.pixel(site)[p] =
          std::exp(static_cast<float>(std::max(-60.0, inverse_temperature * log_odds[site] - max_log_odds)));
    level.confidence += (max_log_odds + std::log(total)) / parts;
    const auto factor = static_cast<float>(1 / total);
    for (Index site = 0; site < odds.pixel_count(); ++site) odds.pixel(site)[p] *= factor;
  }
  return odds;
}

// Adds `fraction` times the odds of one level to another level, resampled with a separable Gaussian.
void add_blurred(const Image& from, double ratio, float fraction, Image& to) {
  constexpr double width = position_width;
  const auto blur_axis = [&](const float* in, Index inputs, float* out, Index outputs, Index length,
                             float factor) {
    for (Index o = 0; o < outputs; ++o) {
      const double center = scaled({static_cast<double>(o), 0}, ratio).x;
      for (auto i = std::max<Index>(0, std::llround(center - 2.5 * width));
           i < inputs && static_cast<double>(i) < center + 2.5 * width; ++i) {
        const float weight =
            factor *
            std::exp(static_cast<float>(-std::pow((static_cast<double>(i) - center) / width, 2) / 2)) /
            static_cast<float>(2.5 * width);
        get_label_row_kernels<float>().add(in + i * length, weight, out + o * length, length);
      }
    }
  };
  Image rows = Image::black(to.height, from.width, from.channels);
  blur_axis(from.pixel(0), from.height, rows.pixel(0), to.height, from.width * from.channels, fraction);
  for (Index y = 0; y < to.height; ++y)
    blur_axis(rows.pixel(y * from.width), from.width, to.pixel(y * to.width), to.width, to.channels, 1);
}

}  // namespace

std::vector<ScaleBeliefs> pool_scales(std::vector<ScaleBeliefs> levels) {
  std::vector<Image> odds;
  for (ScaleBeliefs& level : levels) odds.push_back(normalize_odds(level));
  for (ScaleBeliefs& level : levels) {
    std::vector<double> weights;
    level.weight = -infinity;
    for (const ScaleBeliefs& other : levels) {
      const double widths = std::log2(other.scale / level.scale) / scale_width;
      weights.push_back(std::abs(widths) < 2.2
                            ? confidence_weight * other.confidence + other.prior - widths * widths / 2
                            : -infinity);
      level.weight = -combine(Semiring::sum, -level.weight, -weights.back());
    }
    Image pooled = Image::black(level.beliefs.height, level.beliefs.width, odds[0].channels);
    for (std::size_t other = 0; other < levels.size(); ++other) {
      const auto fraction = static_cast<float>(std::exp(weights[other] - level.weight));
      if (fraction > 1e-3F) add_blurred(odds[other], levels[other].scale / level.scale, fraction, pooled);
    }
    for (int p = 0; p < pooled.channels; ++p) {
      for (Index site = 0; site < pooled.pixel_count(); ++site)
        level.beliefs.log_odds[p][site] = std::log(pooled.pixel(site)[p] + 1e-37F);
    }
  }
  return levels;
}

}  // namespace factorloom::pose
