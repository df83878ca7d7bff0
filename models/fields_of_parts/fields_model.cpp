#include <algorithm>
#include <map>

#include "factorloom/error.hpp"
#include "factorloom/models/fields_of_parts.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom::fields {
namespace {

Shape get_grid_shape(const FieldsOfParts& fields, const Maps& maps) {
  require(maps.scores.size() == fields.parts.size(), "{} parts need as many score maps, not {}",
          fields.parts.size(), maps.scores.size());
  const Shape& first = maps.scores[0].shape();
  const Shape grid = first.rank() == 3 ? Shape{first[1], first[2]} : Shape();
  for (std::size_t p = 0; p < maps.scores.size(); ++p) {
    const Shape& shape = maps.scores[p].shape();
    if (shape.rank() == 3 && shape.size() > 0 && shape == Shape(fields.parts[p].types) * grid) continue;
    fail("the scores of part {} need the shape ({}, height, width), on the grid of the others, not {}", p,
         fields.parts[p].types, shape.text());
  }
  return grid;
}

Array make_unaries(const FieldsOfParts::Part& part, const Array& scores) {
  const Index sites = scores.size() / part.types;
  const auto energies = std::make_shared<Buffer<float>>(2 * scores.size());
  std::vector<float> plane(sites);
  for (int type = 0; type < part.types; ++type) {
    scores.read(type * sites, plane);
    const auto gain = static_cast<float>(part.gain);
    const auto bias = static_cast<float>(part.biases[type]);
    float* const pairs = energies->data() + 2 * type * sites;
    for (Index i = 0; i < sites; ++i) {
      pairs[2 * i] = 0;
      pairs[2 * i + 1] = -(gain * plane[i] + bias);
    }
  }
  return Array::adopt(energies);
}

// Links with equal widths get copies of one kernel, so that they share its filtered fields.
class LinkKernels {
 public:
  LinkKernels(const Shape& grid, const Array& colors) : grid_(grid), colors_(colors) {}

  FieldPairs::Kernel operator()(const FieldsOfParts::Link& link) {
    constexpr double max_direct_width = 5;  // above this width, a kernel that subsamples the grid is faster
    const auto is_shifted = [](const FieldPairs::Term& term) { return term.dy != 0 || term.dx != 0; };
    if (!link.is_bilateral() &&
        (link.width <= max_direct_width || std::ranges::any_of(link.terms, is_shifted)))
      return link.width;
    const std::pair widths(link.width, link.colour_width);
    if (const auto cached = kernels_.find(widths); cached != kernels_.end()) return cached->second;
    KernelSettings settings{
        .position_widths = {link.width}, .normalise = false, .filtering = Filtering::separable};
    if (link.is_bilateral()) {
      require(!colors_.empty(), "bilateral links need the maps' colors");
      settings.features = colors_;
      settings.feature_widths = {link.colour_width};
      settings.filtering = Filtering::lattice;  // at every size, because the tables are trained with it
    }
    return kernels_.emplace(widths, GaussianKernel(grid_, settings)).first->second;
  }

 private:
  Shape grid_;
  Array colors_;
  std::map<std::pair<double, double>, GaussianKernel> kernels_;
};

}  // namespace

void FieldsOfParts::validate() const {
  const auto count = static_cast<int>(parts.size());
  require(count > 0, "a model needs at least one part");
  for (int p = 0; p < count; ++p) {
    const Part& part = parts[p];
    require(p == 0 ? part.parent == -1 : part.parent >= 0 && part.parent < p,
            "part {} cannot have the parent {}: the first has -1, and the others an earlier part", p,
            part.parent);
    require(part.twin >= -1 && part.twin < count, "part {} has twin = {}; expected -1 or a part index", p,
            part.twin);
    require(part.types > 0 && std::ssize(part.biases) == part.types, "part {} has {} types and {} biases", p,
            part.types, part.biases.size());
  }
  for (const Link& link : links) {
    require(std::min(link.first, link.second) >= 0 && std::max(link.first, link.second) < count,
            "a link joins parts {} and {} of {}", link.first, link.second, count);
    require(link.width > 0 && link.colour_width > 0, "a link's widths must be positive");
  }
}

void calibrate(FieldsOfParts& fields, std::span<const Maps> samples) {
  constexpr double deviation = 1;  // the standard deviation of the log-odds
  constexpr double mean_log_odds = -2;
  constexpr double initial_level = 6;
  require(!samples.empty(), "calibration requires at least one sample");
  for (FieldsOfParts::Part& part : fields.parts) part.biases.assign(std::max(0, part.types), 0);
  fields.validate();
  double sites = 0;
  for (const Maps& maps : samples) sites += static_cast<double>(get_grid_shape(fields, maps).size());
  for (std::size_t p = 0; p < fields.parts.size(); ++p) {
    FieldsOfParts::Part& part = fields.parts[p];
    double variance = 0;
    for (const Maps& maps : samples) {
      const Array& scores = maps.scores[p];
      for (Index i = 0, plane = scores.size() / part.types; i < scores.size(); ++i) {
        part.biases[i / plane] += scores[i] / sites;
        variance += scores[i] * scores[i] / sites / part.types;
      }
    }
    for (const double mean : part.biases) variance -= mean * mean / part.types;
    require(std::isfinite(variance), "the scores of part {} must be finite", p);
    part.level = initial_level;
    part.gain = variance > 1e-30 ? deviation / std::sqrt(variance) : 1;
    for (double& bias : part.biases) bias = mean_log_odds - part.gain * bias;
  }
}

Model fields_model(const FieldsOfParts& fields, const Maps& maps) {
  fields.validate();
  const Shape grid = get_grid_shape(fields, maps);
  Model model;
  for (std::size_t p = 0; p < fields.parts.size(); ++p)
    model.set_unaries(model.add_block(maps.scores[p].shape(), 2),
                      make_unaries(fields.parts[p], maps.scores[p]));
  LinkKernels get_kernel(grid, maps.colours);
  for (const FieldsOfParts::Link& link : fields.links) {
    const Block& first = model.blocks()[link.first];
    const Block& second = model.blocks()[link.second];
    model.add(all_pairs(first, second), FieldPairs(first, second, get_kernel(link), link.terms));
  }
  // An empty link marks the blocks as fields for the solvers.
  const Block& root = model.blocks()[0];
  if (fields.links.empty()) model.add(all_pairs(root), FieldPairs(root, root, 1.0, {}));
  return model;
}

MeanFieldOptions field_updates(Index iterations) {
  return {.schedule = MeanFieldOptions::Schedule::blocks, .iterations = iterations, .tolerance = 0};
}

}  // namespace factorloom::fields
