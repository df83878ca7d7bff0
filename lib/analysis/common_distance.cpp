#include "factorloom/analysis/common_distance.hpp"

#include <algorithm>

#include "factorloom/graph/arity.hpp"

namespace factorloom {

std::optional<OffsetDistance> find_distance(const Potential& potential, Label label_count) {
  if (const auto* cost = potential.as<DistanceCost>()) return OffsetDistance{0, *cost};
  const Table* table = potential.as<Table>();
  if (table == nullptr || !table->is_shared() || table->label_counts(0).size() != 2) return {};
  return recognize_distance({table->energies(0), label_count, label_count});
}

std::optional<CommonDistance> find_common_distance(const Model& model) {
  CommonDistance common{.label_count = model.common_label_count()};
  if (common.label_count < 2 || common.label_count > 1 << 23) return {};
  for (const Group& group : model.groups()) {
    const std::optional<OffsetDistance> found = find_distance(*group.potential, common.label_count);
    if (!found && get_max_arity(group) < 2) continue;
    if (!found || found->offset != 0) return {};
    const auto [norm, scale, truncation] = found->cost;
    const auto [min_weight, max_weight] = std::minmax({scale * group.min_weight, scale * group.max_weight});
    if (min_weight < 0) return {};
    if (max_weight == 0) continue;
    const double max_distance = std::min(truncation, distance(norm, common.label_count - 1));
    const DistanceCost unit{max_distance <= 1 ? Norm::linear : norm, 1, max_distance};
    if (!common.terms.empty() && unit != common.unit) return {};
    common.unit = unit;
    common.terms.push_back({&group, scale});
    common.max_weight = std::max(common.max_weight, max_weight);
  }
  if (common.terms.empty() || common.max_cost() < 1e-18 ||
      std::max(common.max_cost(), common.max_weight) > 1e28) {
    return {};
  }
  return common;
}

}  // namespace factorloom
