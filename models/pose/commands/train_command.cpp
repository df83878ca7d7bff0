#include <zlib.h>

#include <filesystem>

#include "commands.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"

namespace factorloom::pose {
namespace {

// A checksum of the inputs and options, which identifies the run that a checkpoint belongs to.
class Fingerprint {
 public:
  void add(const void* data, std::size_t size) {
    sum_ = crc32_z(sum_, static_cast<const Bytef*>(data), size);
  }
  void add(std::string_view text) { add(text.data(), text.size()); }
  std::string to_string() const { return fmt::format("{:08x}", sum_); }

 private:
  uLong sum_ = 0;
};

// Adds the image to the fingerprint. If it cannot be read, prints a warning and returns false.
bool is_readable(const std::string& path, Fingerprint& fingerprint) {
  try {
    const Image image = read_image(path);
    fingerprint.add(image.samples.data(), image.samples.size() * sizeof(float));
    return true;
  } catch (const Error& error) {
    fmt::print(stderr, "factorloom: skipped: {}\n", error.what());
    return false;
  }
}

Training read_training(const cli::Invocation& arguments, Kinds kinds, Fingerprint& fingerprint) {
  Training training{.skeleton = Skeleton::human(), .seed = arguments.control().seed};
  if (arguments.has("--start")) {
    training.start = load_weights(kinds, arguments.text("--start"));
    training.skeleton = training.start->skeleton();
    fingerprint.add(training.start->bytes());
  }
  if (arguments.has("--skeleton")) training.skeleton = read_skeleton(arguments.text("--skeleton"));
  require(!training.start || training.start->skeleton() == training.skeleton,
          "the skeleton of {} differs from {}", arguments.text("--start"), arguments.text("--skeleton"));
  for (Example& example :
       read_examples(arguments.text("LABELS"), training.skeleton, parse_dataset_options(arguments))) {
    fingerprint.add(example.pose.data(), example.pose.size() * sizeof(Point));
    if (is_readable(example.path, fingerprint)) training.examples.push_back(std::move(example));
  }
  require(!training.examples.empty(), "none of the images of {} can be read; --images sets their directory",
          arguments.text("LABELS"));
  if (arguments.has("--negatives")) {
    for (const std::string& path : images_in(arguments.text("--negatives"))) {
      if (is_readable(path, fingerprint)) training.negatives.push_back(path);
    }
  }
  return training;
}

// Returns the command with the arguments that determine the result. Paths are reduced to their base names.
std::string format_command(const cli::Invocation& arguments, const ModelKind& kind) {
  const auto get_basename = [&](std::string_view name) {
    return (std::filesystem::path(arguments.text(name)) / "").parent_path().filename().string();
  };
  std::string text = fmt::format("factorloom pose train {} --model {}", get_basename("LABELS"), kind.name);
  for (const char* name : {"--skeleton", "--negatives", "--start"}) {
    if (arguments.has(name)) text += fmt::format(" {} {}", name, get_basename(name));
  }
  for (const char* name : {"--split", "--rows", "--origin", "--options", "--seed"}) {
    if (arguments.has(name)) text += fmt::format(" {} {}", name, arguments.text(name));
  }
  return text;
}

}  // namespace

int run_train(const cli::Invocation& arguments, Kinds kinds) {
  const ModelKind& kind = find_model_kind(kinds, arguments.text("--model", "pictorial"));
  OptionReader options(arguments.text("--options"));
  const auto train = kind.trainer(options);
  reject_unknown_options(options, kind.name);
  const std::string output = arguments.text("--output");
  const std::string checkpoint = output + ".checkpoint";
  require_writable(output);
  require_writable(checkpoint);

  const cli::Inference timer(arguments);
  Fingerprint fingerprint;
  Training training = read_training(arguments, kinds, fingerprint);
  Weights metadata{.texts = {{"model", kind.name}, {"command", format_command(arguments, kind)}}};
  metadata.set_skeleton(training.skeleton);
  fingerprint.add(metadata.bytes());
  training.report = [&](std::string_view line) {
    fmt::print(stderr, "{:7.1f} s  {}\n", timer.seconds(), line);
  };
  training.save = [&](Weights state) {
    state.texts["run"] = fingerprint.to_string();
    write_file(checkpoint, state.bytes());
  };
  if (std::filesystem::exists(checkpoint)) {
    training.checkpoint = Weights::read(checkpoint);
    require(training.checkpoint->texts["run"] == fingerprint.to_string(),
            "{} is from a run with other data or options; delete it to start again", checkpoint);
    training.report(fmt::format("resuming from {}", checkpoint));
  }
  training.report(fmt::format("training {} on {} people and {} images without people", kind.name,
                              training.examples.size(), training.negatives.size()));

  Weights weights = train(training);
  weights.set_skeleton(training.skeleton);
  for (const auto& [name, text] : metadata.texts) weights.texts[name] = text;
  weights.texts["credit"] = arguments.text("--credit");
  write_file(output, weights.bytes());
  std::filesystem::remove(checkpoint);
  if (arguments.json()) {
    json::Object report(json::Style::report);
    report.add_string("model", kind.name).add_string("output", output);
    report.add_integer("people", std::ssize(training.examples)).add_number("seconds", timer.seconds());
    fmt::print("{}\n", report.finish());
  } else {
    fmt::print("wrote {} after {:.0f} s\n", output, timer.seconds());
  }
  return 0;
}

}  // namespace factorloom::pose
