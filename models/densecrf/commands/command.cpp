#include <algorithm>

#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/densecrf.hpp"
#include "factorloom/models/limits.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

constexpr Index default_label_count = 21;  // PASCAL VOC's, for which the default weights were made

struct Inputs {
  Shape grid;
  Array colors;
  Array scores;  // empty if there is an annotation
  Image annotation;
};

Array to_array(Image image, const Shape& grid) { return {std::move(image.samples), grid * image.channels}; }

// Reads an array of the volume's shape, with or without channels, or an image of its slices stacked
// vertically.
Array read_volume(const std::string& path, const Shape& grid) {
  if (get_file_extension(path) == ".npy") return read_npy(path);
  Image slices = read_image(path);
  require(slices.shape() == Shape{grid[0] * grid[1], grid[2]},
          "the unaries are a volume of shape {}, so the image must be an array of that shape or an image of "
          "shape ({}, {}), not {}",
          grid.text(), grid[0] * grid[1], grid[2], slices.shape().text());
  return to_array(std::move(slices), grid);
}

Inputs read_inputs(const cli::Invocation& arguments) {
  require(arguments.has("--unary") != arguments.has("--annotation"), "give either --unary or --annotation");
  require(!arguments.has("--probabilities") || !arguments.has("--logits"),
          "give either --probabilities or --logits");
  for (const char* name : {"--probabilities", "--logits"})
    require(arguments.has("--unary") || !arguments.has(name), "{} requires --unary", name);
  for (const char* name : {"--labels", "--confidence"})
    require(arguments.has("--annotation") || !arguments.has(name), "{} requires --annotation", name);
  Inputs inputs;
  if (arguments.has("--unary")) inputs.scores = read_npy(arguments.text("--unary"));
  const Shape& shape = inputs.scores.shape();
  if (shape.rank() == 4) {
    inputs.grid = Shape(shape.extents().first(3));
    inputs.colors = read_volume(arguments.text("IMAGE"), inputs.grid);
    return inputs;
  }
  Image image = to_rgb(read_image(arguments.text("IMAGE")));
  inputs.grid = image.shape();
  if (arguments.has("--annotation")) {
    inputs.annotation = read_image(arguments.text("--annotation"));
    require_same_size(image, "the image", inputs.annotation, "the annotation");
  } else if (shape.rank() != 3 || shape != inputs.grid * shape[2] || shape[2] == 0) {
    const bool has_label_axis_first = shape.rank() == 3 && shape == Shape(shape[0]) * inputs.grid;
    fail("{}: this image needs unaries of shape ({}, {}, labels), not {}{}", arguments.text("--unary"),
         image.height, image.width, shape.text(), has_label_axis_first ? "; move the label axis last" : "");
  }
  inputs.colors = to_array(std::move(image), inputs.grid);
  return inputs;
}

DenseCrfOptions read_kernel_options(const cli::Invocation& arguments) {
  const DenseCrfOptions defaults;
  const auto gaussian = arguments.numbers("--gaussian", {defaults.gaussian_width, defaults.gaussian_weight});
  const auto bilateral = arguments.numbers(
      "--bilateral", {defaults.bilateral_width, defaults.colour_width, defaults.bilateral_weight});
  require(gaussian[0] > 0, "--gaussian: the width must be positive, not {}", gaussian[0]);
  require(bilateral[0] > 0 && bilateral[1] > 0, "--bilateral: the widths must be positive, not {} and {}",
          bilateral[0], bilateral[1]);
  return {gaussian[0], gaussian[1], bilateral[0], bilateral[1], bilateral[2]};
}

// Options given to mean_field override those of DenseCRF, and not the solver's defaults.
std::unique_ptr<Solver> make_crf_solver(const cli::Invocation& arguments) {
  const std::string specification = arguments.text("--solver", "auto");
  const std::size_t colon = std::min(specification.find(':'), specification.size());
  if (specification != "auto" && specification.substr(0, colon) != "mean_field") {
    require(!arguments.has("--iterations"), "--iterations is for mean_field, not for {}", specification);
    return arguments.registry().solver(specification);
  }
  MeanFieldOptions options = dense_crf_updates();
  options.iterations = arguments.integer("--iterations", options.iterations);
  OptionReader reader(std::string_view(specification).substr(std::min(colon + 1, specification.size())));
  options.read(reader);
  reader.reject_unknown("mean_field");
  return std::make_unique<MeanField>(options);
}

Array make_unaries(const cli::Invocation& arguments, Inputs& inputs, std::vector<Color>& palette) {
  if (arguments.has("--annotation")) {
    const Annotation annotation(std::exchange(inputs.annotation, {}));
    palette = annotation.colors();
    const Index labels = arguments.integer("--labels", std::max(default_label_count, std::ssize(palette)));
    require(labels > 0 && labels <= Annotation::max_color_count, "--labels must be from 2 to {}, not {}",
            Annotation::max_color_count, labels);

    palette.resize(std::max(labels, std::ssize(palette)));
    return annotation.make_unaries(static_cast<Label>(labels), arguments.number("--confidence", 0.5));
  }
  Array scores = std::exchange(inputs.scores, {});
  palette = make_distinct_palette(static_cast<Label>(scores.shape()[inputs.grid.rank()]));
  if (!arguments.has("--probabilities") && !arguments.has("--logits")) return scores;

  return arguments.has("--logits") ? convert_logits(scores) : convert_probabilities(scores);
}

void validate_outputs(const cli::Invocation& arguments, const Shape& grid) {
  const bool writes_image =
      get_output_format(arguments.text("--output")) == OutputFormat::png || arguments.has("--overlay");
  require(!writes_image || grid.rank() == 2, "the labels of a volume can only be written to a .npy file");
  require(
      !arguments.has("--marginals") || get_output_format(arguments.text("--marginals")) == OutputFormat::npy,
      "--marginals needs a .npy file");
  require(!arguments.has("--overlay") || get_output_format(arguments.text("--overlay")) == OutputFormat::png,
          "--overlay needs a .png file");
  for (const char* name : {"--output", "--marginals", "--overlay"}) {
    if (arguments.has(name)) require_writable(arguments.text(name));
  }
}

void write_outputs(const cli::Invocation& arguments, const Inputs& inputs, const Result& result,
                   std::span<const Color> palette) {
  require(std::ssize(result.labels) == inputs.grid.size(), "{} returned no labels with its marginals",
          result.solver);
  write_labels(arguments.text("--output"), result.labels, inputs.grid, palette);
  if (arguments.has("--marginals")) {
    const std::vector<float> marginals(result.marginals.flat().begin(), result.marginals.flat().end());
    write_npy(arguments.text("--marginals"), marginals, inputs.grid * std::ssize(palette));
  }
  if (arguments.has("--overlay")) {
    Image overlay = to_rgb(render_labels(result.labels, inputs.grid, palette));
    for (Index i = 0; i < std::ssize(overlay.samples); ++i)
      overlay.samples[i] = (overlay.samples[i] + inputs.colors[i]) / 2;
    write_png(arguments.text("--overlay"), overlay);
  }
}

int run_densecrf(const cli::Invocation& arguments) {
  const DenseCrfOptions options = read_kernel_options(arguments);
  const std::unique_ptr<Solver> solver = make_crf_solver(arguments);
  Inputs inputs = read_inputs(arguments);
  validate_outputs(arguments, inputs.grid);

  const cli::Inference inference(arguments);
  std::vector<Color> palette;
  const Result result = run_within_limits(arguments.control(), [&] {
    const Model model = dense_crf(inputs.colors, make_unaries(arguments, inputs, palette), options);
    return inference.solve(*solver, model,
                           {.task = arguments.has("--marginals") ? Task::marginals : Task::map});
  });
  cli::Report report(result, "the unaries forbid every label of some pixel");
  if (result.has_answer()) {
    write_outputs(arguments, inputs, result, palette);
    report.say(fmt::format("wrote the labels to {}", arguments.text("--output")));
  }
  return report.print(arguments);
}

}  // namespace

void register_densecrf(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(Command{
      .name = "densecrf",
      .summary = "Refine a network's segmentation, or a rough annotation, with a fully connected CRF",
      .parameters =
          {{"IMAGE", "PNG, JPEG or .npy; for a volume, a .npy of shape (D, H, W) or (D, H, W, channels)",
            required},
           {"--unary", "a .npy of energies, of shape (H, W, K) or (D, H, W, K)"},
           {"--probabilities", "the unaries are probabilities", flag},
           {"--logits", "the unaries are logits or log-probabilities", flag},
           {"--annotation", "an image with one color per label, and black for unmarked pixels"},
           {"--labels",
            "with --annotation: the label count (default 21, or the color count if that is larger)"},
           {"--confidence", "with --annotation: the probability that a mark is correct (default 0.5)"},
           {"--gaussian", "SXY,W: the width and weight of the kernel on position (default 3,3)"},
           {"--bilateral",
            "SXY,SRGB,W: the widths and weight of the kernel on position and color (default 80,13,10)"},
           {"--iterations", "mean-field updates (default 10)"},
           {"--marginals", "also write the marginals to this .npy"},
           {"--overlay", "also draw the labels over the image, to this .png"},
           {"-o,--output", "the labels, as .npy or .png", required}},
      .run = run_densecrf});
}

}  // namespace factorloom
