#include "factorloom/analysis/model_analysis.hpp"

#include "factorloom/analysis/cost_quantum.hpp"
#include "factorloom/error.hpp"
#include "factorloom/graph/arity.hpp"
#include "pair_conditions.hpp"

namespace factorloom {
namespace {

struct MaxArity {
  std::size_t value = 0;
};

// The cache is keyed by type, so each condition has its own.
template <PairCondition>
struct ConditionOutcome {
  std::string violation;  // empty if the condition holds
  LayeredGraphSize size;
};

template <PairCondition Condition>
LayeredGraphSize require_cached_condition(const Model& model, double max_edge_count = infinity) {
  const auto outcome = model.get_cached<ConditionOutcome<Condition>>(Dependency::factors, [&] {
    try {
      return ConditionOutcome<Condition>{.size = check_condition(model, Condition, max_edge_count)};
    } catch (const Refusal& refusal) {
      return ConditionOutcome<Condition>{.violation = refusal.what()};
    }
  });
  if (!outcome->violation.empty()) throw Refusal(outcome->violation);
  const bool is_sufficient =
      outcome->size.is_complete || static_cast<double>(outcome->size.cross_edge_count) > max_edge_count;
  return is_sufficient ? outcome->size : check_condition(model, Condition, max_edge_count);
}

}  // namespace

std::size_t ModelAnalysis::get_max_arity() const {
  return model_
      .get_cached<MaxArity>(Dependency::structure,
                            [&] { return MaxArity{factorloom::get_max_arity(model_)}; })
      ->value;
}

std::optional<GridView> ModelAnalysis::get_grid() const {
  return *model_.get_cached<std::optional<GridView>>(Dependency::structure,
                                                     [&] { return detect_grid(model_); });
}

std::optional<CommonDistance> ModelAnalysis::get_common_distance() const {
  return *model_.get_cached<std::optional<CommonDistance>>(Dependency::factors,
                                                           [&] { return find_common_distance(model_); });
}

double ModelAnalysis::get_cost_quantum() const { return factorloom::get_cost_quantum(model_); }

void ModelAnalysis::require_condition(PairCondition condition) const {
  using enum PairCondition;
  if (condition == metric) require_cached_condition<metric>(model_);
  if (condition == semi_metric) require_cached_condition<semi_metric>(model_);
  if (condition == submodular) require_cached_condition<submodular>(model_);
}

LayeredGraphSize ModelAnalysis::measure_layered_graph(double max_edge_count) const {
  return require_cached_condition<PairCondition::submodular>(model_, max_edge_count);
}

}  // namespace factorloom
