#include <algorithm>

#include "factorloom/cli/invocation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/models/parts/discovery.hpp"
#include "factorloom/models/parts/learning.hpp"
#include "factorloom/text.hpp"
#include "parts_commands.hpp"

namespace factorloom::parts {
namespace {

std::vector<std::string> parse_names(const cli::Invocation& arguments, std::string_view parameter) {
  std::vector<std::string> names;
  for (const std::string& text : arguments.texts(parameter)) {
    for (const std::string_view name : split(text, ',')) names.emplace_back(name);
  }
  return names;
}

LearningOptions parse_learning_options(const cli::Invocation& arguments) {
  LearningOptions options{.references = parse_names(arguments, "--references"),
                          .full_covariance = arguments.choice("--covariance", {"diagonal", "full"}) == 1,
                          .noise = {arguments.number("--position-noise"), arguments.number("--angle-noise"),
                                    arguments.number("--scale-noise")}};
  options.graph =
      static_cast<Graph>(arguments.has("--graph") ? arguments.choice("--graph", {"tree", "star", "2-fan"})
                                                  : std::min<Index>(2, std::ssize(options.references)));
  for (const std::string& link : parse_names(arguments, "--links")) {
    const std::vector<std::string_view> ends = split(link, ':');
    require(ends.size() == 2, "--links needs pairs such as torso:head, not '{}'", link);
    options.links.emplace_back(ends[0], ends[1]);
  }
  return options;
}

int save_and_summarize(const cli::Invocation& arguments, const Structure& structure, Index examples) {
  const std::string output = arguments.text("--output");
  write_structure(output, structure);
  std::vector<std::string> links;
  std::string summary;
  for (const Link& link : structure.links) {
    const std::string& first = structure.parts[link.first].name;
    const std::string& second = structure.parts[link.second].name;
    links.push_back(json::format_strings(std::array{first, second}, json::Style::report));
    summary +=
        fmt::format("{} - {}: deviation {:.3g} in x, {:.3g} in y\n", first, second,
                    std::sqrt(link.covariance[0]), std::sqrt(link.covariance[structure.axis_count() + 1]));
  }
  if (arguments.json()) {
    json::Object report(json::Style::report);
    report.add_string("output", output).add_integer("examples", examples);
    fmt::print("{}\n", report.add_json("links", json::format_list(links, ",")).finish());
  } else {
    fmt::print("{}wrote {} parts, learned from {} examples, to {}\n", summary, structure.parts.size(),
               examples, output);
  }
  return 0;
}

int run_learn(const cli::Invocation& arguments) {
  require_writable(arguments.text("--output"));
  const LearningOptions options = parse_learning_options(arguments);
  const Examples examples = read_examples(
      arguments.text("LABELS"),
      {parse_names(arguments, "--parts"), arguments.text("--split"), cli::decimal_mark(arguments)});
  const ThreadLimit threads(arguments.control().threads);
  Structure structure = learn_structure(examples, options);
  set_occlusion_costs(arguments, structure);
  return save_and_summarize(arguments, structure, std::ssize(examples.configurations));
}

int run_discover(const cli::Invocation& arguments) {
  require_writable(arguments.text("--output"));
  const DiscoveryOptions defaults;
  const DiscoveryOptions options{arguments.integer("--parts", defaults.parts),
                                 arguments.integer("--template-size", defaults.template_size),
                                 arguments.integer("--candidates", defaults.candidates),
                                 arguments.control().seed};
  std::vector<Image> images;
  for (const std::string& path : arguments.texts("IMAGE")) {
    const Image& image = images.emplace_back(to_grey(read_image(path)));
    require(std::min(image.height, image.width) >= options.template_size,
            "{} has {} by {} pixels, and is smaller than the templates", path, image.width, image.height);
  }
  const ThreadLimit threads(arguments.control().threads);
  return save_and_summarize(arguments, discover_structure(images, options), std::ssize(images));
}

}  // namespace

Command make_learn_command() {
  using enum Parameter::Kind;
  return {
      .name = "parts learn",
      .summary = "Learn a pictorial structure's geometry from labeled positions",
      .parameters =
          {{"LABELS",
            "CSV with the columns PART_x, PART_y, and optionally PART_angle (degrees) and PART_scale",
            required},
           {"-o,--output", "the structure, as JSON", required},
           {"--graph", "tree, star or 2-fan (default: a tree, or what --references implies)"},
           {"--links", "the tree, as in torso:head,torso:leg (default: maximum likelihood)", repeated},
           {"--references", "the center of a star, or two parts for a 2-fan (default: maximum likelihood)"},
           {"--covariance", "diagonal (default) or full"},
           {"--parts", "only these parts, in this order, as in head,torso"},
           {"--split", "only the rows with this value in the column split"},
           cli::make_decimal_parameter(),
           make_occlusion_parameter(),
           {"--position-noise", "a standard deviation in pixels, added to the learned ones"},
           {"--angle-noise", "a standard deviation in degrees, added to the learned ones"},
           {"--scale-noise", "a standard deviation of ln(scale), added to the learned ones"},
           {"--threads", "Default: every core"}},
      .runs_inference = false,
      .run = run_learn};
}

Command make_discover_command() {
  using enum Parameter::Kind;
  return {.name = "parts discover",
          .summary = "Learn templates and their geometry from images of an object, without labels",
          .parameters = {{"IMAGE", "four or more images, each with the object at one size and orientation",
                          repeated},
                         {"-o,--output", "the structure, as JSON", required},
                         {"--parts", "the number of parts (default 4)"},
                         {"--template-size", "in pixels (default 13)"},
                         {"--candidates", "the number of random patches to select parts from (default 160)"},
                         {"--seed", "the seed of the random patches (default 0)"},
                         {"--threads", "Default: every core"}},
          .runs_inference = false,
          .run = run_discover};
}

}  // namespace factorloom::parts
