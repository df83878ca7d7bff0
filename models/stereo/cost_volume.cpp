#include "cost_volume.hpp"

#include <algorithm>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/deadline.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cost_volume.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

// A term adds weight * min(difference / truncation, 1) to the cost. Truncation limits the effect of
// occlusions and highlights. The gradient and census terms are invariant to a brightness offset.
struct CostTerm {
  float weight;
  float truncation;
};
constexpr CostTerm color_term{0.3F, 10};    // mean absolute difference, in gray levels
constexpr CostTerm gradient_term{0.5F, 2};  // of the horizontal gradient, in gray levels per pixel
constexpr CostTerm census_term{0.2F, 10};   // Hamming distance of the 5 x 5 census transforms

// The features of one row, stored from right to left so that disparities ascend in memory.
struct RowFeatures {
  RowFeatures(const Image& image, const Image& gray, Index y)
      : color(image.channels * image.width), gradient(image.width), census(image.width) {
    const Index width = image.width;
    std::vector<float> padded(width + 4);
    const auto read_row = [&](Index row) {
      const float* samples = gray.pixel(std::clamp<Index>(row, 0, image.height - 1) * width);
      for (Index i = 0; i < width + 4; ++i)
        padded[i] = samples[std::clamp<Index>(width + 1 - i, 0, width - 1)];
    };
    read_row(y);
    const std::vector<float> center(padded.begin() + 2, padded.end() - 2);
    for (Index i = 0; i < width; ++i) {
      gradient[i] = (padded[i + 1] - padded[i + 3]) / 2;
      for (int c = 0; c < image.channels; ++c)
        color[c * width + i] = image.pixel(y * width + width - 1 - i)[c];
    }
    for (Index row = y - 2; row <= y + 2; ++row) {
      read_row(row);
      for (Index shift = 0; shift < 5; ++shift) {
        for (Index i = 0; i < width; ++i) census[i] = census[i] * 2 + (padded[i + shift] < center[i] ? 1 : 0);
      }
    }
  }

  std::vector<float> color;  // channel by channel
  std::vector<float> gradient;
  std::vector<std::uint32_t> census;
};

// Compares the left pixel at `i` with the `count` right pixels from `i` on.
void match_pixel(const RowFeatures& left, const RowFeatures& right, Index i, Index count, float* costs) {
  const Index width = std::ssize(left.gradient);
  const Index channels = std::ssize(left.color) / width;
  for_each_vector<float>(count, [&](auto d, Index k) FACTORLOOM_VECTOR_LAMBDA {
    const hn::RebindToUnsigned<decltype(d)> bits;
    const auto cost = [&](CostTerm term, auto difference) FACTORLOOM_VECTOR_LAMBDA {
      return hn::Mul(hn::Min(difference, hn::Set(d, term.truncation)),
                     hn::Set(d, term.weight / term.truncation));
    };
    auto color = hn::Zero(d);
    for (Index offset = i; offset < channels * width; offset += width) {
      color =
          hn::Add(color, hn::AbsDiff(hn::Set(d, left.color[offset]), hn::LoadU(d, &right.color[offset + k])));
    }
    color = hn::Mul(color, hn::Set(d, 1.F / static_cast<float>(channels)));
    const auto gradient = hn::AbsDiff(hn::Set(d, left.gradient[i]), hn::LoadU(d, &right.gradient[i + k]));
    const auto hamming_distance =
        hn::PopulationCount(hn::Xor(hn::Set(bits, left.census[i]), hn::LoadU(bits, &right.census[i + k])));
    const auto census = hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<decltype(d)>(), hamming_distance));
    hn::StoreU(
        hn::Add(hn::Add(cost(color_term, color), cost(gradient_term, gradient)), cost(census_term, census)),
        d, costs + k);
  });
}

// Replaces the costs of each pixel on a line by their weighted mean over the line. The weight of another
// pixel is the product of the decays between the two. A forward and a backward recursion take linear time.
void aggregate_line(float* costs, const float* decays, Index length, Index stride, Index label_count) {
  Buffer<float> prefix_sums(length * label_count);  // the weighted sum over the pixels before each
  std::vector<float> prefix_weights(length);
  std::fill_n(prefix_sums.data(), label_count, 0);
  for (Index i = 0; i + 1 < length; ++i) {
    const float decay = decays[i * stride];
    const float* current = costs + i * stride * label_count;
    float* sums = &prefix_sums[i * label_count];
    prefix_weights[i + 1] = decay * (prefix_weights[i] + 1);
    for_each_vector<float>(label_count, [&](auto d, Index k) FACTORLOOM_VECTOR_LAMBDA {
      hn::StoreU(hn::Mul(hn::Set(d, decay), hn::Add(hn::LoadU(d, sums + k), hn::LoadU(d, current + k))), d,
                 sums + label_count + k);
    });
  }
  std::vector<float> suffix_sums(label_count);
  float suffix_weight = 0;
  for (Index i = length - 1; i >= 0; --i) {
    const float decay = decays[i * stride];
    float* current = costs + i * stride * label_count;
    suffix_weight = 1 + decay * suffix_weight;
    const float scale = 1 / (prefix_weights[i] + suffix_weight);
    for_each_vector<float>(label_count, [&](auto d, Index k) FACTORLOOM_VECTOR_LAMBDA {
      const auto sum =
          hn::MulAdd(hn::Set(d, decay), hn::LoadU(d, &suffix_sums[k]), hn::LoadU(d, current + k));
      hn::StoreU(sum, d, &suffix_sums[k]);
      hn::StoreU(hn::Mul(hn::Add(sum, hn::LoadU(d, &prefix_sums[i * label_count + k])), hn::Set(d, scale)), d,
                 current + k);
    });
  }
}

void fill_volume(const Image& left, const Image& right, Index label_count, const float* decays,
                 float* volume) {
  const Index width = left.width;
  const Image left_gray = to_grey(left);
  const Image right_gray = to_grey(right);
  parallel_tasks(left.height, [&](Index y) {
    check_planning_deadline();
    const RowFeatures left_row(left, left_gray, y);
    const RowFeatures right_row(right, right_gray, y);
    float* row = volume + y * width * label_count;
    for (Index x = width - 1; x >= 0; --x) {
      const Index visible_count = std::min(label_count, x + 1);
      float* costs = row + x * label_count;
      match_pixel(left_row, right_row, width - 1 - x, visible_count, costs);
      // A match outside the image copies the cost of the next pixel, which extends surfaces to the left.
      if (visible_count < label_count)
        std::copy(costs + label_count + visible_count, costs + 2 * label_count, costs + visible_count);
    }
    aggregate_line(row, decays + left.pixel_count() + y * width, width, 1, label_count);
  });
  parallel_tasks(width, [&](Index x) {
    check_planning_deadline();
    aggregate_line(volume + x * label_count, decays + x, left.height, width, label_count);
  });
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(fill_volume);

Array compute_cost_volume(const Image& left, const Image& right, Index disparities, const float* decays) {
  const Shape shape = left.shape() * Shape(disparities);
  const auto volume = std::make_shared<Buffer<float>>(shape.size());
  HWY_DYNAMIC_DISPATCH(fill_volume)(left, right, disparities, decays, volume->data());
  return Array::adopt(volume, shape);
}

}  // namespace factorloom
#endif
