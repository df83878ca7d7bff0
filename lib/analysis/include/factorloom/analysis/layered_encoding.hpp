#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "factorloom/analysis/pair_structure.hpp"

namespace factorloom {

/// A submodular table on labels a and b, decomposed for a layered flow network (Ishikawa, 2003) as first[a] +
/// second[b] + the costs of the cross edges that are cut.
struct LayeredEncoding {
  struct CrossEdge {
    Label i = 0;
    Label j = 0;
    double forward = 0;   ///< the cost if a < i and b >= j
    double backward = 0;  ///< the cost if a >= i and b < j
  };

  std::vector<double> first;
  std::vector<double> second;
  std::vector<CrossEdge> cross_edges;  ///< their costs are non-negative and may be infinite
  /// The maximum difference from a table entry, among the differences that exceed the rounding of that entry.
  double error = 0;
};

/// Returns the encoding of `sign` * `table`, or nothing if that is not submodular.
std::optional<LayeredEncoding> encode_layers(const PairTable& table, double sign);

/// Calls `visit(scope, encoding, weight)`, with a positive weight, for each factor on two or more variables.
/// Throws `Refusal` at a factor that has no encoding.
void for_each_layered_encoding(const Model& model,
                               const std::function<void(Scope, const LayeredEncoding&, double)>& visit);

}  // namespace factorloom
