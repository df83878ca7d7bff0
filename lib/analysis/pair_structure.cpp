#include "factorloom/analysis/pair_structure.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom {
namespace {

bool matches_distance(const PairTable& table, const OffsetDistance& candidate, double tolerance) {
  for (Label a = 0; a < table.rows; ++a) {
    for (Label b = 0; b < table.columns; ++b) {
      if (!(std::abs(candidate.offset + candidate.cost(a, b) - table(a, b)) <= tolerance)) return false;
    }
  }
  return true;
}

}  // namespace

bool is_sum_at_most(double a, double b, double c, double d) {
  if (a + b <= c + d) return true;
  return a + b < infinity &&
         (a + b) - (c + d) <= 1e-5 * (std::abs(a) + std::abs(b) + std::abs(c) + std::abs(d));
}

bool is_structured(const Group& group) {
  return group.potential->as<Table>() == nullptr &&
         (group.scopes.pairs() != nullptr || group.potential->as<MinMessages>() != nullptr);
}

Index PairTables::count_entries(const Model& model, const Group& group, Index factor, Scope scope) {
  if (scope.size() != 2) throw Refusal(model.describe(group, factor, scope) + " is not pairwise");
  const Index size = Index{model.label_count(scope[0])} * model.label_count(scope[1]);
  if (size > max_entries && group.potential->as<Table>() == nullptr) {
    throw Refusal(fmt::format("{} has {} entries; at most {} can be tabulated",
                              model.describe(group, factor, scope), size, max_entries));
  }
  return size;
}

bool PairTables::load(const Group& group, Index factor, Scope scope) {
  if (scope.size() != 2) count_entries(model_, group, factor, scope);
  const Label counts[2] = {model_.label_count(scope[0]), model_.label_count(scope[1])};
  const bool has_same_shape =
      std::exchange(group_, &group) == &group && counts[0] == table_.rows && counts[1] == table_.columns;
  if (has_same_shape && !group.potential->varies_by_factor()) return false;
  std::span<const double> energies;
  if (const Table* table = group.potential->as<Table>()) {
    energies = table->energies(factor);
  } else {
    next_.resize(count_entries(model_, group, factor, scope));
    tabulate(*group.potential, factor, 1, counts, next_.data());
    energies = next_;
  }
  if ((entries_since_poll_ += std::ssize(energies)) > 1 << 13) {
    entries_since_poll_ = 0;
    check_planning_deadline();
  }
  if (has_same_shape && std::ranges::equal(energies, table_.energies)) return false;
  current_.swap(next_);
  table_ = {energies, counts[0], counts[1]};
  return true;
}

std::optional<OffsetDistance> recognize_distance(const PairTable& table, double precision) {
  if (table.rows != table.columns) return {};
  const Label last = table.rows - 1;
  const double offset = table(0, 0);
  if (last == 0)
    return offset < infinity ? std::optional(OffsetDistance{offset, {Norm::linear, 0, 1}}) : std::nullopt;
  const double magnitude = std::max(std::abs(offset), std::abs(table(0, last)));
  if (magnitude == infinity) return {};
  const double first_cost = table(0, 1) - offset;
  const double last_cost = table(0, last) - offset;
  const double tolerance =
      16 * std::numeric_limits<double>::epsilon() * magnitude + precision * std::abs(last_cost);
  if (const OffsetDistance potts{offset, {Norm::linear, first_cost, 1}};
      matches_distance(table, potts, tolerance))
    return potts;

  // The weight is most accurate at the largest distance that is not truncated.
  Label radius = last;
  while (radius > 1 && std::abs(table(0, radius) - table(0, last)) <= tolerance) --radius;
  for (const Norm norm : {Norm::linear, Norm::quadratic}) {
    const OffsetDistance untruncated{offset, {norm, last_cost / distance(norm, last), infinity}};
    if (matches_distance(table, untruncated, tolerance)) return untruncated;
    const double weight = (table(0, radius) - offset) / distance(norm, radius);
    const OffsetDistance truncated{offset, {norm, weight, last_cost / weight}};
    if (truncated.cost.truncation > 1 && matches_distance(table, truncated, tolerance)) return truncated;
  }
  return {};
}

bool is_metric(const DistanceCost& cost, Label label_count) {
  if (label_count < 2 || cost(0, 1) == 0) return true;
  return cost.weight > 0 && (cost.norm == Norm::linear || cost.truncation <= 2 || label_count == 2);
}

bool is_metric(const PairTable& table) {
  if (const auto found = recognize_distance(table); found && is_metric(found->cost, table.rows)) return true;
  for (Label c = 0; c < std::min(table.rows, table.columns); ++c) {
    if (table.energies.size() > 1024) check_planning_deadline();
    for (Label a = 0; a < table.rows; ++a) {
      for (Label b = 0; b < table.columns; ++b) {
        if (!is_sum_at_most(table(a, b), table(c, c), table(a, c), table(c, b))) return false;
      }
    }
  }
  return true;
}

bool is_semi_metric(const PairTable& table) {
  for (Label a = 0; a < std::min(table.rows, table.columns); ++a) {
    for (Label b = 0; b < a; ++b) {
      if (!is_sum_at_most(table(a, a), table(b, b), table(a, b), table(b, a))) return false;
    }
  }
  return true;
}

}  // namespace factorloom
