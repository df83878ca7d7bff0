#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/parts/discovery.hpp"
#include "factorloom/text.hpp"
#include "parts_commands.hpp"

namespace factorloom::parts {
namespace {

Array read_stacked_maps(std::span<const std::string> paths, const Structure& structure) {
  Array first = read_npy(paths[0]);
  if (paths.size() == 1 && (structure.parts.size() > 1 || first.shape().rank() > structure.axis_count()))
    return first;
  require(paths.size() == structure.parts.size(), "the structure has {} parts, but {} score maps are given",
          structure.parts.size(), paths.size());
  std::vector<double> values(paths.size() * first.size());
  for (Index p = 0; p < std::ssize(paths); ++p) {
    const Array map = p == 0 ? first : read_npy(paths[p]);
    require(map.shape() == first.shape(), "{} has the shape {}, but {} has {}", paths[p], map.shape().text(),
            paths[0], first.shape().text());
    map.read(0, std::span(values).subspan(p * map.size(), map.size()));
  }
  return {std::move(values), Shape(std::ssize(paths)) * first.shape()};
}

Array convert_to_scores(const cli::Invocation& arguments, const Array& maps) {
  const Index kind = arguments.choice("--values", {"scores", "energies", "probabilities"});
  if (kind == 0) return maps;
  std::vector<double> values(maps.size());
  maps.read(0, values);
  if (kind == 2) values = from_probabilities(std::move(values));
  for (double& value : values) value = -value;
  return {std::move(values), maps.shape()};
}

ScoreMaps read_maps(const cli::Invocation& arguments, const Structure& structure) {
  const std::span<const std::string> paths = arguments.texts("MAPS");
  require(!paths.empty(), "score maps or an image must follow the structure");
  if (paths.size() == 1 && get_file_extension(paths[0]) != ".npy") {
    for (const char* parameter : {"--values", "--stride", "--origin", "--scales"})
      require(!arguments.has(parameter), "{} applies to .npy score maps, not to an image", parameter);
    return template_scores(structure, read_image(paths[0]));
  }
  const ScoreMaps defaults;
  const std::vector<double> origin = arguments.numbers("--origin", {0, 0});
  const std::vector<double> scales =
      arguments.numbers("--scales", {defaults.first_scale, defaults.scale_step});
  require(arguments.has("--scales") == structure.scales,
          "--scales FIRST,STEP must be given if the structure's parts scale, and only then");
  return {convert_to_scores(arguments, read_stacked_maps(paths, structure)),
          arguments.number("--stride", 1),
          {origin[0], origin[1]},
          scales[0],
          scales[1]};
}

std::string format_detection_json(const Structure& structure, const Detection& detection) {
  json::Object parts(json::Style::report);
  for (Index p = 0; p < std::ssize(structure.parts); ++p) {
    const Placement& at = detection.configuration[p];
    json::Object part(json::Style::report);
    part.add_number("x", at.x).add_number("y", at.y);
    if (structure.rotates) part.add_number("angle", at.angle);
    if (structure.scales) part.add_number("scale", at.scale);
    parts.add_json(structure.parts[p].name, part.add_boolean("occluded", at.occluded).finish());
  }
  json::Object object(json::Style::report);
  return object.add_number("energy", detection.energy).add_json("parts", parts.finish()).finish();
}

void report_detections(cli::Report& report, std::string_view noun, const Structure& structure,
                       const std::vector<Detection>& list) {
  std::vector<std::string> items;
  for (Index i = 0; i < std::ssize(list); ++i) {
    items.push_back(format_detection_json(structure, list[i]));
    report.say(fmt::format("{} {}, energy {:.6g}", noun, i + 1, list[i].energy));
    for (Index p = 0; p < std::ssize(structure.parts); ++p) {
      const Placement& at = list[i].configuration[p];
      report.say(fmt::format("  {:14} x {:g}  y {:g}{}{}{}", structure.parts[p].name, at.x, at.y,
                             structure.rotates ? fmt::format("  angle {:g}", at.angle) : "",
                             structure.scales ? fmt::format("  scale {:.4g}", at.scale) : "",
                             at.occluded ? "  occluded" : ""));
    }
  }
  report.add_json(fmt::format("{}s", noun), json::format_list(items, ","));
}

// Merges the status and the log Z of a further query into `summary`.
void merge_result(Result& summary, const Result& part) {
  if (part.stopped_by != Stop::finished) summary.stopped_by = part.stopped_by;
  summary.status = std::max(summary.status, part.status);
  summary.log_z = part.log_z;
  summary.log_z_lower = part.log_z_lower;
  summary.log_z_upper = part.log_z_upper;
}

int run_match(const cli::Invocation& arguments) {
  Structure structure = read_structure(arguments.text("STRUCTURE"));
  set_occlusion_costs(arguments, structure);
  const ModelOptions model_options{
      .reference_pairs = arguments.integer("--reference-pairs", ModelOptions().reference_pairs)};
  const DetectionOptions options{arguments.integer("--detections", 1),
                                 arguments.number("--max-energy", infinity), arguments.number("--radius", -1),
                                 model_options};
  require(!arguments.has("--radius") || options.radius >= 0, "--radius = {}; expected a number >= 0",
          options.radius);
  const Index sample_count = arguments.integer("--samples");
  require(sample_count >= 0, "--samples = {}; expected an integer >= 0", sample_count);
  const std::string output = arguments.text("--marginals");
  if (arguments.has("--marginals")) {
    require(get_file_extension(output) == ".npy", "--marginals needs a .npy file, not '{}'", output);
    require_writable(output);
  }
  const ScoreMaps maps = read_maps(arguments, structure);

  const cli::Inference inference(arguments);
  const SolveFunction solve = [&](const Model& model, const Query& query) {
    return inference.solve(model, query);
  };
  auto [found, result] = detect(structure, maps, options, solve);
  std::vector<Detection> samples;
  std::vector<double> marginals;
  std::vector<double> occlusions;
  if (result.has_answer() && (sample_count > 0 || !output.empty())) {
    const PartModel model(structure, maps, model_options);
    if (sample_count > 0) {
      const Result sampled = model.solve({.task = Task::samples, .count = sample_count}, solve);
      merge_result(result, sampled);
      for (const auto& [labels, energy] : sampled.labelings)
        samples.push_back({model.configuration(labels), energy});
    }
    if (!output.empty()) {
      const Result marginal_result = model.solve({.task = Task::marginals}, solve);
      merge_result(result, marginal_result);
      for (int p = 0; p < std::ssize(structure.parts) && marginal_result.has_answer(); ++p) {
        marginals.insert(marginals.end(), marginal_result.marginals[p].begin(),
                         marginal_result.marginals[p].end());
        occlusions.push_back(model.occlusion_probability(marginal_result.marginals, p));
      }
    }
  }
  result.seconds = inference.seconds();

  cli::Report report(result, "some part has no allowed placement");
  if (structure.two_fan && result.status == Status::approximate)
    report.say("a 2-fan is exact only if --reference-pairs is at least the square of the number of cells");
  report_detections(report, "detection", structure, found);
  if (sample_count > 0) report_detections(report, "sample", structure, samples);
  if (!marginals.empty()) {
    write_npy(output, marginals, maps.scores.shape());
    report.add("occlusion_probabilities", occlusions);
    report.say(fmt::format("wrote {} marginals to {}", maps.scores.shape().text(), output));
  }
  return report.print(arguments);
}

}  // namespace

Parameter make_occlusion_parameter() {
  return {"--occlusion-cost", "the energy of an occluded part: COST, or PART=COST; inf forbids it",
          Parameter::Kind::repeated};
}

void set_occlusion_costs(const cli::Invocation& arguments, Structure& structure) {
  for (const bool named : {false, true}) {
    for (const std::string_view text : arguments.texts("--occlusion-cost")) {
      const std::size_t equals = text.rfind('=');
      if (named != (equals != std::string_view::npos)) continue;
      const double cost = parse_number(trim(named ? text.substr(equals + 1) : text)).value_or(NAN);
      require(cost > -infinity, "--occlusion-cost needs COST or PART=COST, not '{}'", text);
      if (named) {
        structure.parts[structure.find(trim(text.substr(0, equals)))].occlusion_cost = cost;
      } else {
        for (Part& part : structure.parts) part.occlusion_cost = cost;
      }
    }
  }
}

Command make_match_command() {
  using enum Parameter::Kind;
  return {
      .name = "parts match",
      .summary = "Match a pictorial structure to part score maps",
      .parameters =
          {{"STRUCTURE", "JSON, as from `parts learn` or `parts discover`", required},
           {"MAPS",
            ".npy of shape (parts, [scales,] [rotations,] H, W), one .npy for each part, or an image if the "
            "parts have templates",
            repeated},
           {"--values", "what the maps hold: scores (default; higher is better), energies or probabilities"},
           {"--stride", "pixels from one cell to the next (default 1)"},
           {"--origin", "X,Y of the first cell in pixels (default 0,0)"},
           {"--scales", "FIRST,STEP: level s has the scale FIRST * STEP^s"},
           make_occlusion_parameter(),
           {"--detections", "the maximum number of detections (default 1)"},
           {"--max-energy", "the maximum energy of a detection"},
           {"--radius", "pixels between the same part of two detections (default: from the object's size)"},
           {"--marginals", "write each part's posterior to this .npy file, shaped like the maps"},
           {"--samples", "the number of configurations to draw from the posterior"},
           {"--reference-pairs", "the maximum number of reference pairs of a 2-fan (default 250000)"}},
      .run = run_match};
}

}  // namespace factorloom::parts
