#include <algorithm>
#include <set>

#include "factorloom/error.hpp"
#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/models/densecrf.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {
namespace {

// Returns an array whose last axis holds the labels. `fill(first_site, values)` writes one chunk of sites.
template <class T, class Fill>
Array generate_unaries(const Shape& shape, const Fill& fill) {
  require(shape.rank() > 0 && shape.size() > 0, "the unaries cannot have the shape {}", shape.text());
  const Index label_count = shape[shape.rank() - 1];
  const auto values = std::make_shared<Buffer<T>>(shape.size());
  parallel_for(shape.size() / label_count, 32768 / label_count + 1, [&](Index begin, Index end) {
    check_planning_deadline();
    fill(begin, std::span(values->data() + begin * label_count, (end - begin) * label_count));
  });
  return Array::adopt(values, shape);
}

// Returns a copy in the same precision, to which `transform(values, label_count)` has been applied.
template <class Transform>
Array transform_array(const Array& array, const Transform& transform) {
  const auto fill = [&](Index site, auto values) {
    const Index label_count = array.shape()[array.shape().rank() - 1];
    array.read(site * label_count, values);
    transform(values, label_count);
  };
  return array.is_float() ? generate_unaries<float>(array.shape(), fill)
                          : generate_unaries<double>(array.shape(), fill);
}

std::int32_t encode_color(const Color& color) { return color[0] << 16 | color[1] << 8 | color[2]; }

}  // namespace

Array convert_probabilities(const Array& probabilities) {
  const ValueSummary range = probabilities.range();
  require(!range.has_nan, "the probabilities contain NaN");
  require(range.lowest >= 0, "the probabilities cannot be negative, but one is {}", range.lowest);
  require(range.highest < infinity, "the probabilities must be finite");
  return transform_array(probabilities, [&]<class T>(std::span<T> values, Index label_count) {
    for (Index first = 0; range.lowest == 0 && first < std::ssize(values); first += label_count) {
      const std::span<T> site = values.subspan(first, label_count);
      if (std::ranges::count(site, 0) == label_count) std::ranges::fill(site, 1);
    }
    get_label_row_kernels<T>().minus_log(values.data(), std::ssize(values));
  });
}

Array convert_logits(const Array& logits) {
  const ValueSummary range = logits.range();
  require(!range.has_nan, "the logits contain NaN");
  require(range.highest < infinity, "a logit cannot be plus infinity");
  return transform_array(logits, [](auto values, Index) {
    for (auto& value : values) value = -value;
  });
}

Annotation::Annotation(const Image& image) : shape_(image.shape()), codes_(image.pixel_count()) {
  constexpr Index grain = 16384;
  std::vector<std::set<std::int32_t>> codes_by_chunk(image.pixel_count() / grain + 1);
  const int channel_stride = image.channels == 3 ? 1 : 0;
  parallel_for(image.pixel_count(), grain, [&](Index begin, Index end) {
    std::set<std::int32_t>& chunk_codes = codes_by_chunk[begin / grain];
    std::int32_t previous_code = 0;
    for (Index site = begin; site < end && std::ssize(chunk_codes) <= max_color_count + 1; ++site) {
      if (!image.alpha.empty() && image.alpha[site] < 128) continue;
      // Rounds up, so that a small 16-bit sample is not read as black.
      const auto sample = [&](int channel) {
        return static_cast<std::uint8_t>(image.pixel(site)[channel * channel_stride] + 0.999F);
      };
      codes_[site] = encode_color({sample(0), sample(1), sample(2)});
      if (codes_[site] != previous_code) chunk_codes.insert(previous_code = codes_[site]);
    }
  });
  std::set<std::int32_t>& all_codes = codes_by_chunk[0];
  for (std::set<std::int32_t>& chunk_codes : std::span(codes_by_chunk).subspan(1))
    all_codes.merge(chunk_codes);
  all_codes.erase(0);
  require(!all_codes.empty(), "the annotation marks nothing: it is all black or transparent");
  require(std::ssize(all_codes) <= max_color_count,
          "the annotation has more than {} colors; draw it without antialiasing, and save it as PNG",
          max_color_count);
  for (const std::int32_t code : all_codes) {
    colors_.push_back({static_cast<std::uint8_t>(code >> 16), static_cast<std::uint8_t>(code >> 8),
                       static_cast<std::uint8_t>(code)});
  }
}

Array Annotation::make_unaries(Label label_count, double confidence) const {
  require(label_count >= std::max<Index>(2, std::ssize(colors_)),
          "an annotation with {} colors needs at least {} labels, not {}", colors_.size(),
          std::max<Index>(2, std::ssize(colors_)), label_count);
  require(confidence * label_count > 1 && confidence <= 1,
          "with {} labels the confidence must be above {:.3g} and at most 1, not {}", label_count,
          1.0 / label_count, confidence);
  const auto marked = static_cast<float>(-std::log(confidence));
  const auto other = static_cast<float>(-std::log((1 - confidence) / (label_count - 1)));
  const auto unmarked = static_cast<float>(std::log(label_count));
  return generate_unaries<float>(shape_ * label_count, [&](Index first, std::span<float> values) {
    const std::span codes = std::span(codes_).subspan(first, values.size() / label_count);
    for (Index begin = 0, end = 0; begin < std::ssize(codes); begin = end) {
      while (end < std::ssize(codes) && codes[end] == codes[begin]) ++end;
      std::fill(values.begin() + begin * label_count, values.begin() + end * label_count,
                codes[begin] == 0 ? unmarked : other);
      if (codes[begin] == 0) continue;
      const Index label = std::ranges::lower_bound(colors_, codes[begin], {}, encode_color) - colors_.begin();
      for (Index site = begin; site < end; ++site) values[site * label_count + label] = marked;
    }
  });
}

}  // namespace factorloom
