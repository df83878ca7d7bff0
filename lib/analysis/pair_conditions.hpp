#pragma once

#include "factorloom/analysis/model_analysis.hpp"

namespace factorloom {

/// The uncached check behind `ModelAnalysis::require_condition`. The result and `max_edge_count` apply to
/// `PairCondition::submodular` only.
LayeredGraphSize check_condition(const Model& model, PairCondition condition, double max_edge_count);

/// Throws the `Refusal` for a factor that violates the condition.
[[noreturn]] void reject_factor(const Model& model, const Group& group, Index factor, Scope scope,
                                PairCondition condition);

}  // namespace factorloom
