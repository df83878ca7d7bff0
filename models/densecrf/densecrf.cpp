#include "factorloom/models/densecrf.hpp"

#include "factorloom/error.hpp"
#include "factorloom/factors/gaussian.hpp"

namespace factorloom {

Model dense_crf(const Array& colors, const Array& unaries, const DenseCrfOptions& options) {
  const Shape& shape = unaries.shape();
  require(shape.rank() >= 2 && shape.size() > 0,
          "the unaries have shape {}; expected the grid axes followed by a label axis", shape.text());
  const Shape grid(shape.extents().first(shape.rank() - 1));
  const GaussianKernel smoothness(grid, {.position_widths = {options.gaussian_width}});
  const GaussianKernel appearance(grid, {.position_widths = {options.bilateral_width},
                                         .features = colors,
                                         .feature_widths = {options.colour_width}});
  Model model;
  const Block sites = model.add_block(grid, shape[shape.rank() - 1]);
  model.set_unaries(sites, unaries);
  if (options.gaussian_weight != 0)
    model.add(all_pairs(sites), GaussianPairs(smoothness, options.gaussian_weight));
  if (options.bilateral_weight != 0)
    model.add(all_pairs(sites), GaussianPairs(appearance, options.bilateral_weight));
  return model;
}

MeanFieldOptions dense_crf_updates(Index iterations) {
  return {.schedule = MeanFieldOptions::Schedule::parallel,
          .iterations = iterations,
          .tolerance = 0,
          .self_messages = true};
}

}  // namespace factorloom
