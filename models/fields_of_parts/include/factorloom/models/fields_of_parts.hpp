// Fields of Parts (Kiefel and Gehler 2014), for any object with score maps for its parts. There is a binary
// variable for each part, type and position, which says whether the part is there. Lengths are in sites of
// the maps.
#pragma once

#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/solvers/mean_field.hpp"

namespace factorloom::fields {

/// The type and position of a part. Integer coordinates are site centers.
struct State {
  int type = 0;
  double y = 0;
  double x = 0;
};
/// A state for each part of one object.
using Placement = std::vector<State>;

/// The inputs for one image at one scale.
struct Maps {
  std::vector<Array> scores;  ///< by part, of shape (types, height, width); higher is better
  Array colours;  ///< (height, width) or (height, width, channels); only bilateral links need them
};

struct FieldsOfParts {
  struct Part {
    int types = 1;
    int parent = -1;  ///< an earlier part; -1 for the first
    int twin = -1;    ///< a part of similar appearance, such as the other hand; -1 for none
    /// Before any update, the log-odds of a state are gain * score + biases[type].
    double gain = 1;
    std::vector<double> biases;
    double level = 0;  ///< the offset that `Beliefs` subtracts from the log-odds
    double reach = 0;  ///< the maximum distance from its parent
  };
  /// A displacement kernel on position or, if `colour_width` is finite, a bilateral kernel without offsets.
  struct Link {
    int first = 0;
    int second = 0;
    double width = 1;
    double colour_width = infinity;
    std::vector<FieldPairs::Term> terms;

    bool is_bilateral() const { return colour_width < infinity; }
  };

  std::vector<Part> parts;
  std::vector<Link> links;

  /// Throws unless the parts form a tree, each has one bias per type, and all links join existing parts.
  void validate() const;
};

/// Adds untrained displacement links, whose offsets are the mean displacements in the examples for each
/// frequent pair of types. Also sets each part's `reach`.
void link_by_displacement(FieldsOfParts& fields, std::span<const Placement> examples);
/// Adds bilateral links from each part to itself, to the parts up to two tree edges away, and to its `twin`.
void link_by_colour(FieldsOfParts& fields, double width, double colour_width);
/// Initializes the gains, biases and levels from the statistics of the sample maps.
void calibrate(FieldsOfParts& fields, std::span<const Maps> samples);

/// Returns a model with one binary block of shape (types, height, width) per part, in order.
Model fields_model(const FieldsOfParts& fields, const Maps& maps);
/// Returns options that update the parts sequentially, for exactly `iterations` iterations.
MeanFieldOptions field_updates(Index iterations = 10);

/// For each part and position, the log-odds of presence: the logarithm of the sum of its types' squared odds,
/// minus the part's level.
struct Beliefs {
  Beliefs() = default;
  /// `marginals` must be those of `model`, which `fields_model` returned.
  Beliefs(const FieldsOfParts& fields, const Model& model, const LabelTable& marginals);

  Index height = 0;
  Index width = 0;
  std::vector<std::vector<double>> log_odds;  ///< by part, in C order
};

struct Detection {
  struct Part {
    double y = 0;
    double x = 0;
    double log_odds = 0;  ///< of the 3 x 3 sites around it
  };
  double score = 0;  ///< the mean of the parts' log-odds
  std::vector<Part> parts;
};

/// Returns one object for each of up to `max_count` peaks of the first part, by descending score. Each part
/// takes its highest peak unless that exceeds its `reach`. Objects may share parts.
std::vector<Detection> find_objects(const FieldsOfParts& fields, const Beliefs& beliefs, Index max_count = 1);

}  // namespace factorloom::fields
