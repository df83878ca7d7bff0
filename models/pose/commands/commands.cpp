#include "commands.hpp"

#include <malloc.h>

#include <algorithm>
#include <mutex>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/text.hpp"

namespace factorloom::pose {
namespace {

// Every pyramid level allocates some megabytes for a few milliseconds. By default glibc unmaps them each
// time, and the kernel must zero the pages again.
void retain_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

// The `run` of a pose command. It holds the list of models, so that `add_model` can find it in the registry.
struct PoseCommand {
  int operator()(const cli::Invocation& arguments) const {
    retain_freed_memory();
    const ThreadLimit threads(arguments.control().threads);
    return run(arguments, *kinds);
  }

  int (*run)(const cli::Invocation&, Kinds);
  std::shared_ptr<std::vector<ModelKind>> kinds;
};

std::vector<Parameter> concatenate(std::initializer_list<std::vector<Parameter>> lists) {
  std::vector<Parameter> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void add_commands(Registry& registry, const std::shared_ptr<std::vector<ModelKind>>& kinds) {
  using enum Parameter::Kind;
  const std::vector<Parameter> common = {{"--options", "key=value,... for the model"},
                                         {"--threads", "Default: every core"},
                                         {"--seed", "For training and randomized solvers (default 0)"}};
  const std::vector<Parameter> detection = {
      {"--model", "pictorial (default), poselet, fields-of-parts, or a file from `pose train`"},
      {"--person-height",
       "In pixels, if known: faster, and required for people under a sixteenth of the image"},
      {"--max-people", "Per image (default 20)"},
      {"--solver", "NAME[:key=value,...], replaces the model's default solver"},
      {"--time-limit", "Seconds per image, after which no further pyramid level is started"},
      {"--memory-limit", "For each solve, such as 512M or 4G (default: half of what is free)"}};
  const std::vector<Parameter> data = {
      {"LABELS", "CSV with the columns image, and NAME_x and NAME_y for each joint", required},
      {"--images", "The image directory (default: `images` beside LABELS, or that of LABELS)"},
      {"--split", "Keep the rows with this value in the column `split`"},
      {"--rows", "FIRST-LAST: keep only this range of the selected rows, counted from 1"},
      {"--origin", "The coordinates of the top left pixel in LABELS (default 1)"},
      cli::make_decimal_parameter(),
      {"--skip-incomplete", "Skip rows with a missing joint", flag},
      {"--skeleton",
       "CSV with the columns joint, parent, and optionally mirror and between (default: 14 human joints)"}};
  registry.add(Command{
      "pose detect", "Find people and their joints in photographs",
      concatenate({{{"IMAGE", "PNG or JPEG", repeated},
                    {"-o,--output", "The directory for images of the poses"},
                    {"--heat-maps", "Also write each joint's marginal there", flag},
                    {"--threshold", "The minimum score of people after the best (default: the model's)"}},
                   detection,
                   common}),
      false, PoseCommand{run_detect, kinds}});
  registry.add(Command{"pose train", "Train a pose model; run it again to resume",
                       concatenate({data,
                                    {{"-o,--output", "The weights file", required},
                                     {"--model", "pictorial (default), poselet or fields-of-parts"},
                                     {"--negatives", "A directory of images without people"},
                                     {"--start", "A trained model to start from: a name or a file"},
                                     {"--credit", "An attribution of the data; stored in the weights file"}},
                                    common}),
                       false, PoseCommand{run_train, kinds}});
  registry.add(
      Command{"pose evaluate", "Score a model, or a file of predictions, by strict PCP, PCK and APK",
              concatenate({data,
                           {{"--predictions", "CSV of joints or of sticks, to score instead of a model"}},
                           detection,
                           common}),
              false, PoseCommand{run_evaluate, kinds}});
}

}  // namespace

void add_model(Registry& registry, ModelKind kind) {
  for (const Command& command : registry.commands()) {
    const auto* pose_command = command.run.target<PoseCommand>();
    if (pose_command == nullptr) continue;
    require(std::ranges::count(*pose_command->kinds, kind.name, &ModelKind::name) == 0,
            "there is already a pose model called {}", kind.name);
    pose_command->kinds->push_back(std::move(kind));
    return;
  }
  add_commands(registry, std::make_shared<std::vector<ModelKind>>(1, kind));
}

const ModelKind& find_model_kind(Kinds kinds, std::string_view name) {
  std::string names;
  for (const ModelKind& kind : kinds) {
    if (equal_ignoring_case(kind.name, name)) return kind;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kind.name);
  }
  fail("there is no pose model '{}'; there are {}", name, names);
}

Weights load_weights(Kinds kinds, const std::string& name) {
  const auto is_named = [&](const ModelKind& kind) { return equal_ignoring_case(kind.name, name); };
  if (std::ranges::none_of(kinds, is_named)) return Weights::read(name);
  const ModelKind& kind = find_model_kind(kinds, name);
  require(!kind.shipped.empty(), "{} has no embedded weights; train it with `pose train`", name);
  return Weights::parse(kind.shipped, name);
}

DatasetOptions parse_dataset_options(const cli::Invocation& arguments) {
  DatasetOptions options{.images = arguments.text("--images"),
                         .split = arguments.text("--split"),
                         .origin = arguments.number("--origin", 1),
                         .skip_incomplete = arguments.has("--skip-incomplete")};
  require(options.origin == 0 || options.origin == 1, "--origin = {}; expected 0 or 1", options.origin);
  if (arguments.has("--rows")) {
    const std::string text = arguments.text("--rows");
    const auto ends = split(text, '-');
    options.first_row = parse_integer(ends.front()).value_or(0);
    options.last_row = parse_integer(ends.back()).value_or(0);
    require(ends.size() == 2 && options.first_row >= 1 && options.last_row >= options.first_row,
            "--rows needs a range such as 1-800, not '{}'", text);
  }
  options.decimal_mark = cli::decimal_mark(arguments);
  return options;
}

DetectorConfig::DetectorConfig(const cli::Invocation& arguments, Kinds kinds) {
  const std::string name = arguments.text("--model", "pictorial");
  const Weights weights = load_weights(kinds, name);
  OptionReader options(arguments.text("--options"));
  try {
    detector = find_model_kind(kinds, weights.text("model")).load(weights, options);
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
  reject_unknown_options(options, weights.text("model"));
  if (arguments.has("--solver")) solver = arguments.registry().solver(arguments.text("--solver"));
  const Control control = arguments.control();
  search.person_height = arguments.number("--person-height");
  search.max_people = arguments.integer("--max-people", search.max_people);
  search.heat_maps = arguments.has("--heat-maps");
  search.solver = solver.get();
  search.control.memory_limit = control.memory_limit;
  search.control.seed = control.seed;
  search.time_limit = control.time_limit;
  require(!arguments.has("--person-height") || (search.person_height > 0 && search.person_height < 1e6),
          "--person-height = {}; expected a number in (0, 1e6)", search.person_height);
  require(search.max_people > 0, "--max-people = {}; expected a positive integer", search.max_people);
}

void reject_unknown_options(const OptionReader& options, std::string_view model) {
  try {
    options.reject_unknown(model);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    fail("the model {}", message.substr(message.find(model)));
  }
}

std::vector<std::string> for_each_image(const cli::Invocation& arguments, Index count,
                                        const std::function<void(Index)>& task) {
  const cli::Inference timer(arguments);
  const Control control = arguments.control();
  std::vector<std::string> errors(count);
  std::mutex output;
  Index done = 0;
  parallel_tasks(count, [&](Index i) {
    try {
      task(i);
    } catch (const Error& error) {
      errors[i] = error.what();
    }
    const std::lock_guard lock(output);
    if (!errors[i].empty()) fmt::print(stderr, "factorloom: {}\n", errors[i]);
    if (++done == count) return;
    control.progress({.solver = "images",
                      .seconds = timer.seconds(),
                      .fraction_done = static_cast<double>(done) / static_cast<double>(count)});
  });
  return errors;
}

Detections detect_people(const DetectorConfig& config, const Image& image, const std::string& path) {
  try {
    Detections found = config.detector->detect(image, config.search);
    if (found.timed_out)
      fmt::print(stderr, "factorloom: {}: the time limit expired before every scale was searched\n", path);
    return found;
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace factorloom::pose
