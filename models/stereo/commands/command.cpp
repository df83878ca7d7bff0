#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/models/limits.hpp"
#include "factorloom/models/stereo.hpp"

namespace factorloom {
namespace {

int run_stereo(const cli::Invocation& arguments) {
  const std::string output = arguments.text("--output");
  const OutputFormat format = get_output_format(output);
  require_writable(output);
  const Image left = read_image(arguments.text("LEFT"));
  const Image right = read_image(arguments.text("RIGHT"));
  StereoOptions options{.disparities = arguments.integer("--disparities")};
  options.smoothness = arguments.number("--smoothness", options.smoothness);

  const cli::Inference inference(arguments);
  const Result result = run_within_limits(
      arguments.control(), [&] { return inference.solve(stereo_model(left, right, options)); });
  cli::Report report(result);
  if (result.has_answer()) {
    write_labels(output, result.labels, left.shape(),
                 make_gray_palette(static_cast<Label>(options.disparities)));
    report.say(fmt::format("wrote the disparities to {}{}", output,
                           format == OutputFormat::png
                               ? fmt::format(", from black for 0 to white for {}", options.disparities - 1)
                               : ""));
  }
  return report.print(arguments);
}

}  // namespace

void register_stereo(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(
      Command{.name = "stereo",
              .summary = "Find the disparities of the left image of a rectified pair",
              .parameters = {{"LEFT", "PNG, JPEG or .npy", required},
                             {"RIGHT", "an image of the same size", required},
                             {"--disparities", "K: disparities run from 0 to K - 1", required},
                             {"--smoothness",
                              "the cost of a step of disparity, where a mismatch costs 1 (default 0.25)"},
                             {"-o,--output", "the disparities, as .npy or as a .png image", required}},
              .run = run_stereo});
}

}  // namespace factorloom
