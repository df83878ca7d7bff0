#include <algorithm>
#include <filesystem>
#include <set>

#include "commands.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/json.hpp"

namespace factorloom::pose {
namespace {

// Returns the output path prefix of each image. Duplicate names get a numeric suffix.
std::vector<std::string> make_output_prefixes(std::span<const std::string> images,
                                              const std::filesystem::path& output_directory) {
  std::error_code error;
  std::filesystem::create_directories(output_directory, error);
  require(!error, "cannot create the directory {}: {}", output_directory.string(), error.message());
  std::set<std::string> used_stems;
  std::vector<std::string> prefixes;
  for (const std::string& image : images) {
    const std::string name = std::filesystem::path(image).stem();
    std::string stem = name;
    for (int copy = 2; !used_stems.insert(stem).second; ++copy) stem = fmt::format("{}-{}", name, copy);
    prefixes.push_back(output_directory / stem);
  }
  return prefixes;
}

void write_images(const std::string& stem, const Image& image, const Detections& found,
                  const Skeleton& skeleton) {
  write_png(fmt::format("{}.pose.png", stem), draw_people(image, found.people, skeleton));
  for (const HeatMap& map : found.heat_maps) {
    std::string name = map.name;
    std::ranges::replace(name, '/', '_');
    write_png(fmt::format("{}.heat.{}.png", stem, name), draw_heat_map(image, map));
  }
}

std::string format_people_json(std::span<const Person> people, const Skeleton& skeleton) {
  std::vector<std::string> items;
  for (const auto& [score, pose, joint_scores] : people) {
    json::Object joints(json::Style::report);
    for (int j = 0; j < skeleton.size(); ++j)
      joints.add_json(skeleton.joints[j].name, fmt::format("[{:.2f},{:.2f}]", pose[j].x, pose[j].y));
    json::Object person(json::Style::report);
    items.push_back(person.add_number("score", score).add_json("joints", joints.finish()).finish());
  }
  return json::format_list(items, ",");
}

void print_people(const std::string& image, double seconds, std::span<const Person> people,
                  const Skeleton& skeleton) {
  fmt::print("{}: {} {} in {:.3f} s\n", image, people.size(), people.size() == 1 ? "person" : "people",
             seconds);
  for (const Person& person : people) {
    fmt::print("  score {:.3f}\n", person.score);
    for (int j = 0; j < skeleton.size(); ++j)
      fmt::print("    {:<12}{:8.1f}{:8.1f}\n", skeleton.joints[j].name, person.pose[j].x, person.pose[j].y);
  }
}

}  // namespace

int run_detect(const cli::Invocation& arguments, Kinds kinds) {
  const auto images = arguments.texts("IMAGE");
  require(!images.empty(), "expected at least one IMAGE");
  require(arguments.has("--output") || !arguments.has("--heat-maps"),
          "--heat-maps requires an output directory (-o)");
  const DetectorConfig config(arguments, kinds);
  const Skeleton& skeleton = config.detector->skeleton();
  const double threshold = arguments.number("--threshold", config.detector->threshold());
  const auto prefixes = arguments.has("--output") ? make_output_prefixes(images, arguments.text("--output"))
                                                  : std::vector<std::string>();

  std::vector<std::vector<Person>> people(images.size());
  std::vector<double> seconds(images.size());
  const auto errors = for_each_image(arguments, std::ssize(images), [&](Index i) {
    const Image image = read_image(images[i]);
    const cli::Inference timer(arguments);
    Detections found = detect_people(config, image, images[i]);
    seconds[i] = timer.seconds();
    while (found.people.size() > 1 && found.people.back().score < threshold) found.people.pop_back();
    people[i] = found.people;
    if (!prefixes.empty()) write_images(prefixes[i], image, found, skeleton);
  });

  for (std::size_t i = 0; i < images.size(); ++i) {
    if (arguments.json()) {
      json::Object entry(json::Style::report);
      entry.add_string("image", images[i]).add_number("seconds", seconds[i]);
      entry.add_json("people", format_people_json(people[i], skeleton));
      if (!errors[i].empty()) entry.add_string("error", errors[i]);
      fmt::print("{}{}{}\n", i == 0 ? "[" : " ", entry.finish(), i + 1 == images.size() ? "]" : ",");
    } else if (errors[i].empty()) {
      print_people(images[i], seconds[i], people[i], skeleton);
    }
  }
  return std::ranges::all_of(errors, &std::string::empty) ? 0 : 2;
}

}  // namespace factorloom::pose
