#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/denoise.hpp"
#include "factorloom/models/grid.hpp"
#include "factorloom/models/limits.hpp"

namespace factorloom {
namespace {

DistanceCost choose_prior(const cli::Invocation& arguments, const Image& image,
                          const std::optional<Image>& mask) {
  if (arguments.has("--weight")) {
    require(!arguments.has("--noise"), "--noise selects the weight, so it cannot be combined with --weight");
    return make_named_distance(arguments.text("--pairwise", "linear"), arguments.number("--weight"),
                               arguments.number("--truncate", infinity));
  }
  require(!arguments.has("--pairwise") && !arguments.has("--truncate"),
          "--pairwise and --truncate need --weight");
  const double noise = arguments.has("--noise") ? arguments.number("--noise") : estimate_noise(image, mask);
  require(noise >= 0 && noise < infinity, "--noise = {}; expected a finite number >= 0", noise);
  return choose_noise_prior(noise, image);
}

void write_image(const std::string& path, const Image& image) {
  if (get_output_format(path) == OutputFormat::png)
    return write_png(path, image, has_high_bit_depth(image) ? 16 : 8);
  write_npy(path, image.samples, image.channels == 1 ? image.shape() : image.shape() * Shape(image.channels));
}

int run_denoise(const cli::Invocation& arguments) {
  const std::string output = arguments.text("--output");
  get_output_format(output);
  require_writable(output);
  const Image image = read_image(arguments.text("IMAGE"));
  std::optional<Image> mask;
  if (arguments.has("--mask")) mask = read_image(arguments.text("--mask"));

  const cli::Inference inference(arguments);
  Control control = arguments.control();
  DistanceCost prior;
  Image restored;
  Result result = run_within_limits(control, [&] {
    prior = choose_prior(arguments, image, mask);
    control.time_limit = std::max(0.0, control.time_limit - inference.seconds());
    const auto solve = [&](const Model& model, const Query& query) { return inference.solve(model, query); };
    Restored denoised = denoise(image, mask, prior, solve, control);
    restored = std::move(denoised.image);
    return denoised.result;
  });
  result.seconds = inference.seconds();
  cli::Report report(result);
  if (result.has_answer()) {
    report.add("weight", prior.weight);
    write_image(output, restored);
    report.say(fmt::format("wrote {}, smoothed with weight {:g}", output, prior.weight));
  }
  return report.print(arguments);
}

}  // namespace

void register_denoise(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(Command{
      .name = "denoise",
      .summary = "Remove noise from an image, and fill in missing pixels",
      .parameters =
          {{"IMAGE", "PNG, JPEG or .npy", required},
           {"--mask", "an image that is 0 where pixels are missing"},
           {"--noise",
            "the standard deviation of the noise, in gray levels (default: estimated from the image)"},
           {"--weight", "W: an edge costs W * min(d, T) (default: derived from the noise)"},
           {"--pairwise", "the distance d between levels: potts, linear (default) or quadratic"},
           {"--truncate", "T (default: none)"},
           {"-o,--output", "the restored image, as .png or .npy", required}},
      .run = run_denoise});
}

}  // namespace factorloom
