#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/grid.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/models/limits.hpp"

namespace factorloom {
namespace {

int run_grid(const cli::Invocation& arguments) {
  const std::string output = arguments.text("--output");
  const OutputFormat format = get_output_format(output);
  require_writable(output);
  const DistanceCost cost = make_named_distance(arguments.text("--pairwise"), arguments.number("--weight"),
                                                arguments.number("--truncate", infinity));
  const Array unaries = read_npy(arguments.text("UNARY"));
  require(format == OutputFormat::npy || unaries.shape().rank() != 4,
          "{}: the labels of a 3-D grid need a .npy file", output);
  std::optional<Array> edge_weights;
  if (arguments.has("--edge-weights")) edge_weights = read_npy(arguments.text("--edge-weights"));

  const cli::Inference inference(arguments);
  Model model;
  const Result result = run_within_limits(arguments.control(), [&] {
    model = grid_model(unaries, cost, edge_weights);
    return inference.solve(model);
  });
  cli::Report report(result);
  if (result.has_answer()) {
    const Block& sites = model.blocks()[0];
    const bool is_ordered = !cost.is_potts() || sites.label_count() == 2;
    write_labels(output, result.labels, sites.shape,
                 (is_ordered ? make_gray_palette : make_distinct_palette)(sites.label_count()));
    report.say(fmt::format("wrote {} labels to {}", sites.shape.text(), output));
  }
  return report.print(arguments);
}

}  // namespace

void register_grid(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(Command{
      .name = "grid",
      .summary = "Label a 2-D or 3-D grid, given unary energies and a cost between neighbors",
      .parameters = {{"UNARY", "energies as .npy, of shape (H, W, K) or (D, H, W, K)", required},
                     {"--pairwise", "the distance d between labels: potts, linear or quadratic", required},
                     {"--weight", "W: an edge costs W * its edge weight * min(d, T)", required},
                     {"--truncate", "T (default: none)"},
                     {"--edge-weights",
                      ".npy of shape (axes, H, W) or (axes, D, H, W): the edge from each site to the next"},
                     {"-o,--output", "the labels, as .npy or as a .png image", required}},
      .run = run_grid});
}

}  // namespace factorloom
