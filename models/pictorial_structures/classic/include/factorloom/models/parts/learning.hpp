// Maximum-likelihood estimation of structures from labeled placements.
#pragma once

#include <utility>

#include "factorloom/io/cost_table.hpp"
#include "factorloom/models/parts/structure.hpp"

namespace factorloom::parts {

/// Labeled configurations. Each link is learned from the examples that label all of its parts.
struct Examples {
  std::vector<std::string> parts;
  std::vector<Configuration> configurations;
  bool rotates = false;
  bool scales = false;
};

enum class Graph : std::uint8_t { tree, star, two_fan };

/// Standard deviations whose squares are added to the learned variances, to avoid a singular covariance.
struct Noise {
  double position = 0;  ///< in pixels
  double angle = 0;     ///< in degrees
  double scale = 0;     ///< of ln(scale)
};

struct LearningOptions {
  Graph graph = Graph::tree;
  /// The pairs of parts that a tree joins. If it is empty, the maximum-likelihood spanning tree is used.
  std::vector<std::pair<std::string, std::string>> links;
  /// The center of a star, or both references of a 2-fan. If it is empty, they maximize the likelihood.
  std::vector<std::string> references;
  bool full_covariance = false;
  Noise noise;
};

/// Returns the maximum-likelihood structure. Throws, naming the parts, if a link has too few examples or a
/// singular covariance.
Structure learn_structure(const Examples& examples, const LearningOptions& options = {});

struct ExampleSelection {
  std::vector<std::string> parts;  ///< in the requested order; empty selects all, in column order
  std::string split;               ///< if given, only rows with this value in the column "split"
  DecimalMark decimal_mark = DecimalMark::unknown;
};

/// Reads a CSV file with one example per row, the columns PART_x and PART_y, and optionally PART_angle and
/// PART_scale. Other columns are ignored, and empty cells leave a part unlabeled.
Examples read_examples(const std::string& path, const ExampleSelection& selection = {});

}  // namespace factorloom::parts
