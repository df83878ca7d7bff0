#include "factorloom/pose/features.hpp"

#include <algorithm>
#include <numbers>

#include "factorloom/error.hpp"
#include "factorloom/pose/resample.hpp"
#include "factorloom/runtime/buffer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "features.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE::hog {

namespace channel = pose::channel;
using pose::cell_size;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr D d{};
constexpr Index lanes = hn::MaxLanes(d);

// The planes that are pooled over each cell: 18 signed orientations, followed by these.
constexpr int bins = 2 * channel::orientations;
enum Pooled : std::uint8_t {
  skin = bins,
  green,
  saturation,
  luma,
  blue_chroma,
  red_chroma,
  ring_contrast,
  row_contrast,
  pooled_count
};

HWY_INLINE V broadcast(float value) { return hn::Set(d, value); }
HWY_INLINE V square(V value) { return hn::Mul(value, value); }
// The Cauchy kernel 1 / (1 + squared).
HWY_INLINE V cauchy_kernel(V squared) { return hn::Div(broadcast(1), hn::Add(broadcast(1), squared)); }

// Planes of values, with a margin that `extend` fills by replication. Full vectors may be read and written at
// the ends of rows.
class Planes {
 public:
  Planes(int count, Index height, Index width, Index margin)
      : height_(height),
        width_(width),
        margin_(margin),
        pitch_(width + 2 * margin + lanes),
        values_(count * height * pitch_, 0) {}

  // Row indices are clamped.
  float* row(int plane, Index y) {
    return &values_[(plane * height_ + std::clamp<Index>(y, 0, height_ - 1)) * pitch_ + margin_];
  }
  V load(int plane, Index y, Index x) { return hn::LoadU(d, row(plane, y) + x); }
  void store(int plane, Index y, Index x, V value) { hn::StoreU(value, d, row(plane, y) + x); }
  void extend(int plane) {
    for (Index y = 0; y < height_; ++y) {
      float* values = row(plane, y);
      std::fill_n(values - margin_, margin_, values[0]);
      std::fill_n(values + width_, margin_, values[width_ - 1]);
    }
  }
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (Index y = 0; y < height_; ++y) {
      for (Index x = 0; x < width_; x += lanes) body(y, x);
    }
  }

 private:
  Index height_, width_, margin_, pitch_;
  Buffer<float> values_;
};

// Returns the direction of (x, y) in bins, from 0 to 18, with an error below a quarter of a degree.
HWY_INLINE V get_orientation_bin(V x, V y) {
  const V horizontal = hn::Abs(x);
  const V vertical = hn::Abs(y);
  const V ratio =
      hn::Div(hn::Min(horizontal, vertical), hn::Max(hn::Max(horizontal, vertical), broadcast(1e-9F)));
  constexpr float per_radian = bins / (2 * std::numbers::pi_v<float>);
  V angle = hn::Mul(ratio, hn::MulAdd(broadcast(0.273F * per_radian), hn::Sub(broadcast(1), ratio),
                                      broadcast(bins / 8.0F)));
  angle = hn::IfThenElse(hn::Gt(vertical, horizontal), hn::Sub(broadcast(bins / 4.0F), angle), angle);
  angle = hn::IfThenElse(hn::Lt(x, broadcast(0)), hn::Sub(broadcast(bins / 2.0F), angle), angle);
  return hn::IfThenElse(hn::Lt(y, broadcast(0)), hn::Sub(broadcast(bins), angle), angle);
}

// Computes the pooled quantities for one vector of pixels. The gradient is that of the color channel with the
// largest magnitude.
HWY_INLINE void compute_pixel_features(Planes& rgb, Index y, Index x, V* out) {
  V horizontal = broadcast(0), vertical = broadcast(0), max_strength = broadcast(0);
  for (int c = 0; c < 3; ++c) {
    const V dx = hn::Sub(rgb.load(c, y, x + 1), rgb.load(c, y, x - 1));
    const V dy = hn::Sub(rgb.load(c, y + 1, x), rgb.load(c, y - 1, x));
    const V strength = hn::MulAdd(dx, dx, square(dy));
    const auto is_stronger = hn::Gt(strength, max_strength);
    horizontal = hn::IfThenElse(is_stronger, dx, horizontal);
    vertical = hn::IfThenElse(is_stronger, dy, vertical);
    max_strength = hn::Max(strength, max_strength);
  }
  const V magnitude = hn::Sqrt(max_strength);
  const V angle = get_orientation_bin(horizontal, vertical);
  for (int bin = 0; bin < bins; ++bin) {
    V distance = hn::Abs(hn::Sub(angle, broadcast(static_cast<float>(bin))));
    if (bin == 0) distance = hn::Min(distance, hn::Sub(broadcast(bins), distance));
    out[bin] = hn::Max(broadcast(0), hn::NegMulAdd(distance, magnitude, magnitude));
  }

  const V r = rgb.load(0, y, x), g = rgb.load(1, y, x), b = rgb.load(2, y, x);
  out[luma] =
      hn::MulAdd(broadcast(0.299F), r, hn::MulAdd(broadcast(0.587F), g, hn::Mul(broadcast(0.114F), b)));
  out[blue_chroma] = hn::Mul(broadcast(0.564F), hn::Sub(b, out[luma]));
  out[red_chroma] = hn::Mul(broadcast(0.713F), hn::Sub(r, out[luma]));
  // Skin lies in a narrow range of hues, at a moderate saturation, whatever its lightness.
  const V inverse_intensity = hn::Div(broadcast(1), hn::Add(hn::Add(r, g), hn::Add(b, broadcast(30))));
  const V warmth = hn::Mul(hn::Sub(r, b), inverse_intensity);
  const V hue = hn::Mul(hn::NegMulAdd(broadcast(0.62F), hn::Sub(r, b), hn::Sub(r, g)), inverse_intensity);
  out[skin] = square(cauchy_kernel(hn::Add(square(hn::Mul(hn::Sub(warmth, broadcast(0.17F)), broadcast(7))),
                                           square(hn::Mul(hue, broadcast(20))))));
  const V greenness = hn::Mul(hn::Sub(hn::Add(g, g), hn::Add(r, b)), inverse_intensity);
  out[green] = hn::Min(broadcast(1), hn::Max(broadcast(0), hn::Mul(greenness, broadcast(6))));
  const V range = hn::Sub(hn::Max(r, hn::Max(g, b)), hn::Min(r, hn::Min(g, b)));
  out[saturation] = hn::Min(broadcast(1), hn::Mul(hn::Mul(range, inverse_intensity), broadcast(2.5F)));
}

// Distributes each pixel bilinearly over its four nearest cells, so that a cell holds a weighted mean.
void pool_pixels(const Image& image, const pose::FeatureMap& map, Planes& cells) {
  constexpr Index half = cell_size / 2;
  constexpr float ramp[2 * cell_size] = {1 / 32.F, 3 / 32.F, 5 / 32.F, 7 / 32.F,
                                         7 / 32.F, 5 / 32.F, 3 / 32.F, 1 / 32.F};
  const Index width = map.width * cell_size;
  Planes rgb(3, image.height, image.width, cell_size + 1);
  for (int c = 0; c < 3; ++c) {
    for (Index y = 0; y < image.height; ++y) {
      const float* in = image.pixel(y * image.width) + c % image.channels;
      float* out = rgb.row(c, y);
      for (Index x = 0; x < image.width; ++x) out[x] = in[x * image.channels];
    }
    rgb.extend(c);
  }
  // Row 0 accumulates the second half of one row of cells, and row 1 the first half of the next.
  Planes columns(ring_contrast, 2, width, half);
  for (Index y = -1; y < map.height; ++y) {
    for (Index x = 0; x < width; x += lanes) {
      V values[cell_size][ring_contrast];
      for (Index i = 0; i < cell_size; ++i)
        compute_pixel_features(rgb, std::clamp<Index>(y * cell_size + half + i, 0, image.height - 1), x,
                               values[i]);
      for (int plane = 0; plane < ring_contrast; ++plane) {
        V second_half = columns.load(plane, 1, x);
        V first_half = broadcast(0);
        for (Index i = 0; i < cell_size; ++i) {
          second_half = hn::MulAdd(broadcast(ramp[cell_size + i]), values[i][plane], second_half);
          first_half = hn::MulAdd(broadcast(ramp[i]), values[i][plane], first_half);
        }
        columns.store(plane, 0, x, second_half);
        columns.store(plane, 1, x, first_half);
      }
    }
    for (int plane = 0; plane < ring_contrast && y >= 0; ++plane) {
      columns.extend(plane);
      const float* in = columns.row(plane, 0) - half;
      float* out = cells.row(plane, y);
      for (Index x = 0; x < map.width; ++x) {
        float total = 0;
        for (Index i = 0; i < 2 * cell_size; ++i) total += ramp[i] * in[x * cell_size + i];
        out[x] = total;
      }
    }
  }
  for (int plane = 0; plane < ring_contrast; ++plane) cells.extend(plane);
}

// Computes the color contrast channels. People differ from their surroundings, while backgrounds tend to be
// constant along rows.
void compute_color_contrast(Planes& cells) {
  constexpr Index ring[][2] = {{-10, 0}, {-9, 5}, {-5, 9}, {0, 10}, {5, 9}, {9, 5}, {10, 0}};
  cells.for_each([&](Index y, Index x) FACTORLOOM_VECTOR_LAMBDA {
    const auto similarity = [&](Index dy, Index dx) FACTORLOOM_VECTOR_LAMBDA {
      const auto distance = [&](int plane, float scale) FACTORLOOM_VECTOR_LAMBDA {
        return square(hn::Mul(hn::Sub(cells.load(plane, y, x), cells.load(plane, y + dy, x + dx)),
                              broadcast(1 / scale)));
      };
      return cauchy_kernel(
          hn::Add(distance(luma, 24), hn::Add(distance(blue_chroma, 5), distance(red_chroma, 5))));
    };
    V ring_sum = broadcast(0);
    for (const auto& [dy, dx] : ring)
      ring_sum = hn::Add(ring_sum, hn::Add(similarity(dy, dx), similarity(dy, -dx)));
    V row_sum = broadcast(0);
    for (const Index dx : {8, 12, 16})
      row_sum = hn::Add(row_sum, hn::Add(similarity(0, dx), similarity(0, -dx)));
    cells.store(ring_contrast, y, x,
                hn::NegMulAdd(broadcast(1), hn::Sqrt(hn::Mul(ring_sum, broadcast(1.0F / 14))), broadcast(1)));
    cells.store(row_contrast, y, x,
                hn::NegMulAdd(broadcast(1), hn::Sqrt(hn::Mul(row_sum, broadcast(1.0F / 6))), broadcast(1)));
  });
  cells.extend(ring_contrast);
  cells.extend(row_contrast);
}

// Doubles the size of cells that are `step` wide.
void widen_cells(Planes& cells, Planes& scratch, Index step) {
  const auto blend = [](V a, V b, V c) FACTORLOOM_VECTOR_LAMBDA {
    return hn::Mul(hn::Add(hn::Add(a, c), hn::Add(b, b)), broadcast(0.25F));
  };
  for (int plane = 0; plane < pooled_count; ++plane) {
    cells.for_each([&](Index y, Index x) FACTORLOOM_VECTOR_LAMBDA {
      scratch.store(
          0, y, x,
          blend(cells.load(plane, y, x - step), cells.load(plane, y, x), cells.load(plane, y, x + step)));
    });
    cells.for_each([&](Index y, Index x) FACTORLOOM_VECTOR_LAMBDA {
      cells.store(plane, y, x,
                  blend(scratch.load(0, y - step, x), scratch.load(0, y, x), scratch.load(0, y + step, x)));
    });
    cells.extend(plane);
  }
}

// Normalizes each cell by the four blocks of 2 x 2 cells that contain it, clips, and averages (Felzenszwalb
// et al. 2010).
HWY_INLINE void compute_cell_features(Planes& cells, Planes& energy, Index step, Index y, Index x, V* out) {
  constexpr float noise = 4;  // in squared gray levels; weaker gradients are not amplified
  V scales[4];
  for (int block = 0; block < 4; ++block) {
    const Index other_y = y + (block / 2 * 2 - 1) * step;
    const Index other_x = x + (block % 2 * 2 - 1) * step;
    const V total = hn::Add(hn::Add(energy.load(0, y, x), energy.load(0, y, other_x)),
                            hn::Add(energy.load(0, other_y, x), energy.load(0, other_y, other_x)));
    scales[block] = hn::Div(broadcast(1), hn::Sqrt(hn::Add(total, broadcast(noise))));
  }
  const auto normalize = [&](V value) FACTORLOOM_VECTOR_LAMBDA {
    V total = broadcast(0);
    for (const V scale : scales) total = hn::Add(total, hn::Min(hn::Mul(value, scale), broadcast(0.25F)));
    return hn::Mul(total, broadcast(0.5F));
  };
  for (int o = 0; o < channel::orientations; ++o) {
    const V forwards = cells.load(o, y, x);
    const V backwards = cells.load(o + channel::orientations, y, x);
    out[channel::edges + o] = hn::Sub(normalize(hn::Add(forwards, backwards)), broadcast(0.22F));
    out[channel::polarities + o] =
        hn::Mul(hn::Sub(normalize(forwards), normalize(backwards)), broadcast(0.5F));
  }
  const auto standardize = [](V value, float mean, float gain) FACTORLOOM_VECTOR_LAMBDA {
    return hn::Mul(hn::Sub(value, broadcast(mean)), broadcast(gain));
  };
  const V strength = hn::Sqrt(energy.load(0, y, x));
  out[channel::contrast] = standardize(hn::Div(strength, hn::Add(strength, broadcast(12))), 0.4F, 0.6F);
  out[channel::skin] = standardize(cells.load(skin, y, x), 0.2F, 0.7F);
  out[channel::lightness] = standardize(cells.load(luma, y, x), 115, 0.3F / 255);
  out[channel::green] = standardize(cells.load(green, y, x), 0.2F, 0.25F);
  out[channel::saturation] = standardize(cells.load(saturation, y, x), 0.35F, 0.3F);
  out[channel::ring_contrast] = standardize(cells.load(ring_contrast, y, x), 0.5F, 0.6F);
  out[channel::row_contrast] = standardize(cells.load(row_contrast, y, x), 0.4F, 0.5F);
  out[channel::inside] = broadcast(0.1F);
}

void fill_map(const Image& image, pose::FeatureMap& map) {
  constexpr Index margin = 16;
  Planes cells(pooled_count, map.height, map.width, margin);
  Planes energy(1, map.height, map.width, margin);
  pool_pixels(image, map, cells);
  compute_color_contrast(cells);
  for (Index first = 0, step = 1; first < map.channels; first += channel::per_octave, step *= 2) {
    if (step > 1) widen_cells(cells, energy, step / 2);
    cells.for_each([&](Index y, Index x) FACTORLOOM_VECTOR_LAMBDA {
      V total = broadcast(0);
      for (int o = 0; o < channel::orientations; ++o)
        total =
            hn::Add(total, square(hn::Add(cells.load(o, y, x), cells.load(o + channel::orientations, y, x))));
      energy.store(0, y, x, total);
    });
    energy.extend(0);
    cells.for_each([&](Index y, Index x) FACTORLOOM_VECTOR_LAMBDA {
      V vectors[channel::per_octave];
      compute_cell_features(cells, energy, step, y, x, vectors);
      alignas(64) float values[channel::per_octave][lanes];
      for (int c = 0; c < channel::per_octave; ++c) hn::Store(vectors[c], d, values[c]);
      for (Index n = 0; n < std::min(lanes, map.width - x); ++n) {
        float* out = &map.values[(y * map.width + x + n) * map.channels + first];
        for (int c = 0; c < channel::per_octave; ++c) out[c] = values[c][n];
      }
    });
  }
}

}  // namespace factorloom::HWY_NAMESPACE::hog

namespace factorloom::HWY_NAMESPACE {
void fill_feature_map(const Image& image, pose::FeatureMap& map) { hog::fill_map(image, map); }
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {
HWY_EXPORT(fill_feature_map);

pose::FeatureMap pose::extract_features(const Image& image, int octaves, double scale) {
  require(octaves >= 1 && octaves <= 4, "octaves = {}; expected 1 to 4", octaves);
  require(image.pixel_count() > 0, "an empty image has no features");
  const Image resized = scale == 1 ? Image() : resize(image, scale);
  const Image& source = scale == 1 ? image : resized;
  FeatureMap map{.height = (source.height + cell_size - 1) / cell_size,
                 .width = (source.width + cell_size - 1) / cell_size,
                 .channels = octaves * channel::per_octave,
                 .scale = scale};
  map.values.resize(map.cell_count() * map.channels);
  HWY_DYNAMIC_DISPATCH(fill_feature_map)(source, map);
  return map;
}

}  // namespace factorloom
#endif
