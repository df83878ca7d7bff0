#include <algorithm>

#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/models/limits.hpp"
#include "factorloom/models/segment.hpp"

namespace factorloom {
namespace {

int run_segment(const cli::Invocation& arguments) {
  const std::string output = arguments.text("--output");
  get_output_format(output);
  require_writable(output);
  const Image image = read_image(arguments.text("IMAGE"));
  const Image scribbles = read_image(arguments.text("SCRIBBLES"));
  SegmentOptions options;
  options.smoothness = arguments.number("--smoothness", options.smoothness);
  options.rounds = arguments.integer("--rounds", options.rounds);

  const cli::Inference inference(arguments);
  const auto solve = [&](const Model& model, const Query& query) { return inference.solve(model, query); };
  Result result =
      run_within_limits(arguments.control(), [&] { return segment(image, scribbles, solve, options); });
  result.seconds = inference.seconds();
  cli::Report report(result);
  if (result.has_answer()) {
    write_labels(output, result.labels, image.shape(), make_gray_palette(2));
    report.say(fmt::format("wrote the mask to {}; {} of {} pixels are foreground", output,
                           std::ranges::count(result.labels, 1), image.pixel_count()));
  }
  return report.print(arguments);
}

}  // namespace

void register_segment(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(Command{
      .name = "segment",
      .summary = "Segment an object, given foreground and background scribbles",
      .parameters = {{"IMAGE", "PNG, JPEG or .npy", required},
                     {"SCRIBBLES",
                      "a gray image: 255 is foreground, 0 is background, anything else is unmarked",
                      required},
                     {"--smoothness", "the cost per pixel of a boundary without contrast (default 50)"},
                     {"--rounds", "the number of fits of the color models (default 2)"},
                     {"-o,--output", "the mask: a .png with white foreground, or a .npy of 0 and 1",
                      required}},
      .run = run_segment});
}

}  // namespace factorloom
