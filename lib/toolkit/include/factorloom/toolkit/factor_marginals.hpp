#pragma once

#include <functional>

#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom {

/// Returns zeroed tables in the layout of `Result::factor_marginals`.
std::vector<std::vector<double>> make_factor_marginals(const Model& model);
/// Returns the size of those tables in bytes.
double estimate_factor_marginal_bytes(const Model& model);

/// Throws `Refusal` if a factor has weight zero. It is then not in the factor graph, so messages cannot give
/// its marginal.
void require_marginals_from_messages(const Model& model);

/// Computes the factor marginals from messages. `incoming(edge, label)` is the message from a variable to a
/// factor.
std::vector<std::vector<double>> factor_marginals_from_messages(
    const Model& model, const FactorGraph& graph, const LabelTable& marginals,
    const std::function<double(FactorGraph::Edge, Label)>& incoming);

}  // namespace factorloom
