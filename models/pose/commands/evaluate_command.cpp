#include <algorithm>
#include <numeric>

#include "commands.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/json.hpp"

namespace factorloom::pose {
namespace {

struct LabeledImage {
  std::string name;
  std::string path;
  std::vector<Pose> poses;
};

std::vector<LabeledImage> group_by_image(const std::vector<Example>& examples) {
  std::vector<LabeledImage> images;
  std::map<std::string, std::size_t> indices;
  for (const Example& example : examples) {
    const auto [entry, is_new] = indices.try_emplace(example.name, images.size());
    if (is_new) images.push_back({example.name, example.path});
    images[entry->second].poses.push_back(example.pose);
  }
  return images;
}

// Formats the measures both as lines of text and as a JSON object.
class ScoreReport {
 public:
  void add(std::string_view key, double value) {
    object_.add_number(key, value);
    text_ += fmt::format("{:<18}{:8.4g}\n", key, value);
  }
  template <class Named>
  void add(const std::string& key, const std::vector<Named>& parts, const std::vector<double>& values) {
    add(key, std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
    json::Object by_part(json::Style::report);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      by_part.add_number(parts[i].name, values[i]);
      text_ += fmt::format("  {:<16}{:8.1f}\n", parts[i].name, values[i]);
    }
    object_.add_json(key + "_by_part", by_part.finish());
  }
  void print(bool as_json) { fmt::print("{}", as_json ? object_.finish() + '\n' : text_); }

 private:
  json::Object object_{json::Style::report};
  std::string text_;
};

std::vector<double> get_percentages(const std::vector<Counts>& all_counts) {
  std::vector<double> values;
  for (const Counts& counts : all_counts) values.push_back(counts.percent());
  return values;
}

// Predictions have no scores, and therefore no APK. An image without a prediction counts as wrong if --split
// or --rows selected it, and is otherwise skipped.
int score_predictions(const cli::Invocation& arguments) {
  const Skeleton skeleton =
      arguments.has("--skeleton") ? read_skeleton(arguments.text("--skeleton")) : Skeleton::human();
  const DatasetOptions options = parse_dataset_options(arguments);
  const std::string path = arguments.text("--predictions");
  const bool sticks = has_stick_columns(path, skeleton);
  std::map<std::string, std::vector<Person>> predictions;
  for (Example& row : (sticks ? read_sticks : read_examples)(path, skeleton,
                                                             {.origin = options.origin,
                                                              .skip_incomplete = options.skip_incomplete,
                                                              .decimal_mark = options.decimal_mark}))
    predictions[row.name].push_back({.pose = std::move(row.pose)});

  Scorer scorer(skeleton);
  const auto images = group_by_image(read_examples(arguments.text("LABELS"), skeleton, options));
  const bool selected = arguments.has("--split") || arguments.has("--rows");
  double scored = 0;
  double missing = 0;
  for (const LabeledImage& image : images) {
    const std::vector<Person>& found = predictions[image.name];
    missing += found.empty() ? 1 : 0;
    if (found.empty() && !selected) continue;
    ++scored;
    if (!sticks) scorer.add_image(image.poses, found);
    for (std::size_t i = 0; i < image.poses.size() && sticks; ++i)
      scorer.add_sticks(image.poses[i], i < found.size() ? found[i].pose : Pose());
  }
  require(missing < static_cast<double>(images.size()), "{} has no prediction for any of these images", path);
  ScoreReport report;
  report.add("images", scored);
  report.add(selected ? "missing" : "left_out", missing);
  report.add("pcp", skeleton.sticks(), get_percentages(scorer.pcp()));
  if (!sticks) report.add("pck", skeleton.joints, get_percentages(scorer.pck()));
  report.print(arguments.json());
  return 0;
}

}  // namespace

int run_evaluate(const cli::Invocation& arguments, Kinds kinds) {
  if (arguments.has("--predictions")) return score_predictions(arguments);
  const DetectorConfig config(arguments, kinds);
  const Skeleton& skeleton = config.detector->skeleton();
  require(!arguments.has("--skeleton") || read_skeleton(arguments.text("--skeleton")) == skeleton,
          "the model was trained with a skeleton that differs from {}", arguments.text("--skeleton"));
  const auto images =
      group_by_image(read_examples(arguments.text("LABELS"), skeleton, parse_dataset_options(arguments)));
  std::vector<std::vector<Person>> people(images.size());
  std::vector<double> seconds(images.size());
  const auto errors = for_each_image(arguments, std::ssize(images), [&](Index i) {
    const Image image = read_image(images[i].path);
    const cli::Inference timer(arguments);
    people[i] = detect_people(config, image, images[i].path).people;
    seconds[i] = timer.seconds();
  });

  // An image that failed counts as wrong for every joint.
  Scorer scorer(skeleton);
  for (std::size_t i = 0; i < images.size(); ++i) scorer.add_image(images[i].poses, people[i]);
  const auto failed = std::ssize(errors) - std::ranges::count(errors, "");
  ScoreReport report;
  report.add("images", static_cast<double>(images.size()));
  report.add("failed", static_cast<double>(failed));
  report.add("seconds", std::reduce(seconds.begin(), seconds.end()));
  report.add("pcp", skeleton.sticks(), get_percentages(scorer.pcp()));
  report.add("pck", skeleton.joints, get_percentages(scorer.pck()));
  report.add("apk", skeleton.joints, scorer.apk());
  report.print(arguments.json());
  return failed == 0 ? 0 : 2;
}

}  // namespace factorloom::pose
