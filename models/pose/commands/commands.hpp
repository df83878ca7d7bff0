// Code that the three pose commands share.
#pragma once

#include "factorloom/cli/invocation.hpp"
#include "factorloom/pose/detector.hpp"

namespace factorloom::pose {

using Kinds = std::span<const ModelKind>;

int run_detect(const cli::Invocation& arguments, Kinds kinds);
int run_train(const cli::Invocation& arguments, Kinds kinds);
int run_evaluate(const cli::Invocation& arguments, Kinds kinds);

/// Returns the model kind called `name`. Throws, listing the valid names, if there is none.
const ModelKind& find_model_kind(Kinds kinds, std::string_view name);
/// Returns the embedded weights of the kind called `name`, or else reads the file `name`.
Weights load_weights(Kinds kinds, const std::string& name);
DatasetOptions parse_dataset_options(const cli::Invocation& arguments);
void reject_unknown_options(const OptionReader& options, std::string_view model);

/// The detector, solver and search parameters that the arguments select.
struct DetectorConfig {
  DetectorConfig(const cli::Invocation& arguments, Kinds kinds);

  std::unique_ptr<Detector> detector;
  std::unique_ptr<Solver> solver;
  Search search;
};

/// Calls `task(i)` in parallel for each of `count` images, and reports progress. Prints and returns the error
/// message of each task that threw. The messages of the other tasks are empty.
std::vector<std::string> for_each_image(const cli::Invocation& arguments, Index count,
                                        const std::function<void(Index)>& task);

/// Runs the detector on an image. Error messages start with `path`.
Detections detect_people(const DetectorConfig& config, const Image& image, const std::string& path);

}  // namespace factorloom::pose
