#include "edge_templates.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom::parts {
namespace {

// Quantizes a gradient to 0, 45, 90 or 135 degrees, using the cosine and sine of twice its angle.
std::uint8_t quantize_orientation(float dx, float dy) {
  const float cosine = dx * dx - dy * dy;
  const float sine = 2 * dx * dy;
  if (std::abs(cosine) >= std::abs(sine)) return cosine > 0 ? 1 : 3;
  return sine > 0 ? 2 : 4;
}

}  // namespace

EdgeMap::EdgeMap(const Image& image) : height(image.height), width(image.width), labels(image.pixel_count()) {
  const Image gray = to_grey(image);
  std::vector<float> strengths(labels.size());
  double total = 0;
  for (Index y = 1; y + 1 < height; ++y) {
    for (Index at = y * width + 1; at + 1 < (y + 1) * width; ++at) {
      const float* row = gray.pixel(at);
      const float* above = row - width;
      const float* below = row + width;
      const float dx = (above[1] + 2 * row[1] + below[1]) - (above[-1] + 2 * row[-1] + below[-1]);
      const float dy = (below[-1] + 2 * below[0] + below[1]) - (above[-1] + 2 * above[0] + above[1]);
      total += strengths[at] = dx * dx + dy * dy;
      labels[at] = quantize_orientation(dx, dy);
    }
  }
  const double threshold = total / static_cast<double>(labels.size());
  for (Index at = 0; at < std::ssize(labels); ++at) labels[at] = strengths[at] > threshold ? labels[at] : 0;
}

// Edges are sparse. Every score therefore starts as that of a patch without edges, and each edge adds its
// difference to the surrounding scores. The innermost loop runs over templates.
std::vector<float> score_templates(const EdgeMap& edges, std::span<const EdgeTemplate> templates) {
  const Index count = std::ssize(templates);
  const Index size = templates[0].size;
  const Index row_length = size * count;
  std::vector<float> base_scores(count);
  std::vector<float> changes(EdgeTemplate::labels * size *
                             row_length);  // at [label][y][size - 1 - x][template]
  for (Index t = 0; t < count; ++t) {
    for (Index pixel = 0; pixel < size * size; ++pixel) {
      const float* weights = &templates[t].weights[pixel * EdgeTemplate::labels];
      base_scores[t] += weights[0];
      for (Index label = 1; label < EdgeTemplate::labels; ++label)
        changes[(label * size + pixel / size) * row_length + (size - 1 - pixel % size) * count + t] =
            weights[label] - weights[0];
    }
  }
  // For each edge of each row, the offsets into `sums` and `changes`.
  std::vector<std::vector<std::pair<Index, Index>>> rows(edges.height);
  for (Index at = 0; at < std::ssize(edges.labels); ++at) {
    if (edges.labels[at] != 0)
      rows[at / edges.width].emplace_back(at % edges.width * count, edges.labels[at] * size * row_length);
  }

  const Index height = edges.height - size + 1;
  const Index width = edges.width - size + 1;
  std::vector<float> scores(count * height * width);
  std::vector<float> sums((edges.width + size - 1) * count);
  for (Index y = 0; y < height; ++y) {
    std::ranges::fill(sums, 0.F);
    for (Index down = 0; down < size; ++down) {
      for (const auto& [to, from] : rows[y + down]) {
        float* sum = &sums[to];
        const float* change = &changes[from + down * row_length];
        for (Index i = 0; i < row_length; ++i) sum[i] += change[i];
      }
    }
    for (Index t = 0; t < count; ++t) {
      for (Index x = 0; x < width; ++x)
        scores[(t * height + y) * width + x] = base_scores[t] + sums[(x + size - 1) * count + t];
    }
  }
  return scores;
}

ScoreMaps template_scores(const Structure& structure, const Image& image) {
  structure.validate();
  require(structure.axis_count() == 2,
          "templates neither rotate nor scale, so this structure needs score maps");
  std::vector<EdgeTemplate> templates;
  const Index size = structure.parts[0].appearance.size;
  for (const Part& part : structure.parts) {
    require(part.appearance.size > 0,
            "'{}' has no template, so this structure needs score maps, not an image", part.name);
    require(part.appearance.size == size, "the template of '{}' differs in size from the first", part.name);
    templates.push_back(part.appearance);
  }
  require(std::min(image.height, image.width) >= size,
          "an image of {} by {} pixels is smaller than the templates of size {}", image.width, image.height,
          size);
  const double center = static_cast<double>(size - 1) / 2;
  return {.scores = Array(score_templates(EdgeMap(image), templates),
                          {std::ssize(templates), image.height - size + 1, image.width - size + 1}),
          .origin = {center, center}};
}

}  // namespace factorloom::parts
