#include "pair_conditions.hpp"

#include <algorithm>

#include "factorloom/analysis/layered_encoding.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

// Calls `visit(factor, scope)` for up to about `count` factors, in time proportional to that count or to the
// rows of a stencil.
template <class Visit>
void for_each_sampled_factor(const Scopes& scopes, Index count, const Visit& visit) {
  if (scopes.size() <= count) return scopes.for_each(visit);
  Random random(0);
  const auto visit_pair = [&](Index factor, Index first, Index second) {
    visit(factor, std::array{static_cast<Variable>(first), static_cast<Variable>(second)});
  };
  if (const ScopeList* list = scopes.list()) {
    for (Index i = 0; i < list->size(); i += list->size() / count) visit(list->number(i), (*list)[i]);
  } else if (const AllPairs* pairs = scopes.pairs()) {
    for (Index k = 0; k < count; ++k) {
      // Kernels are largest between nearby sites, so half of the pairs are adjacent.
      const Index i = random.below(pairs->first.size());
      const Index j = (k % 2 == 0 ? i + 1 : random.below(pairs->second.size())) % pairs->second.size();
      if (i < j || !pairs->within_one_block())
        visit_pair(i * pairs->second.size() + j, pairs->first.first + i, pairs->second.first + j);
    }
  } else {
    const Block& block = scopes.stencil()->block;
    Index next_offset = 0;
    scopes.stencil()->for_each_row([&](Index step, Index site, Index length, Index distance) {
      for (; next_offset < length; next_offset += scopes.size() / count) {
        const Index tail = site + next_offset;
        visit_pair(step * block.size() + tail, block.first + tail, block.first + tail + distance);
      }
      next_offset -= length;
    });
  }
}

// Checks the factors of one group.
class ConditionCheck {
 public:
  struct EdgeLimitExceeded {};

  ConditionCheck(const Model& model, const Group& group, PairCondition condition, double max_edge_count,
                 LayeredGraphSize& size)
      : model_(model), group_(group), condition_(condition), max_edge_count_(max_edge_count), size_(size) {}

  void run() {
    if (distance_ == nullptr && group_.potential->as<Table>() == nullptr) {
      const auto [distinct_entries, total_entries] = count_entries();
      if (distinct_entries > ModelAnalysis::max_examined_entries) {
        check_planning_deadline();
        for_each_sampled_factor(group_.scopes, 64,
                                [&](Index factor, Scope scope) { check_sample(factor, scope); });
        if (is_structured(group_)) return add_edges(total_entries, 0);
      }
    }
    if (group_.scopes.list() == nullptr && !group_.potential->varies_by_factor() && group_.min_weight >= 0) {
      bool holds = true;
      group_.scopes.for_each_representative(
          [&](Index factor, Scope scope) { holds = check_factor(factor, scope, 1); });
      const double count = group_.scopes.represented_count();
      if (holds) return add_edges(count * edge_count_, count * group_.max_weight * error_);
      checked_sign_ = 0;
    }
    for_each_joining_factor(group_, [&](Index factor, Scope scope) {
      const double weight = group_.weight(factor);
      if (!check_factor(factor, scope, weight > 0 ? 1 : -1))
        reject_factor(model_, group_, factor, scope, condition_);
      add_edges(edge_count_, std::abs(weight) * error_);
    });
  }

 private:
  // Returns the entries that an exact check would tabulate, and those of all factors.
  std::pair<double, double> count_entries() const {
    double max_entries = 0;
    double total = 0;
    group_.scopes.for_each_representative([&](Index factor, Scope scope) {
      if (scope.size() < 2 || (group_.scopes.list() != nullptr && group_.weight(factor) == 0)) return;
      const auto entries = static_cast<double>(PairTables::count_entries(model_, group_, factor, scope));
      max_entries = std::max(max_entries, entries);
      total += entries * group_.scopes.represented_count();
    });
    return {group_.potential->varies_by_factor() ? total : max_entries, total};
  }

  // Every condition has the form E(a, b) + E(c, d) <= E(a, d) + E(c, b), for some of the labels.
  void check_sample(Index factor, Scope scope) {
    if (scope.size() != 2 || group_.weight(factor) == 0) return;
    const Label rows = model_.label_count(scope[0]);
    const Label columns = model_.label_count(scope[1]);
    const Label common = std::min(rows, columns);
    const auto get_energy = [&](Label a, Label b) { return group_.energy(factor, std::array{a, b}); };
    for (Index i = std::max<Index>(8, 256 / group_.scopes.size()); i > 0; --i) {
      Label a = random_.below(condition_ == PairCondition::semi_metric ? common : rows);
      Label b = condition_ == PairCondition::semi_metric ? a : random_.below(columns);
      Label c = random_.below(condition_ == PairCondition::submodular ? rows : common);
      const Label d = condition_ == PairCondition::submodular ? random_.below(columns) : c;
      if (condition_ == PairCondition::submodular && (a < c) != (b < d)) std::swap(a, c);
      if (!is_sum_at_most(get_energy(a, b), get_energy(c, d), get_energy(a, d), get_energy(c, b)))
        reject_factor(model_, group_, factor, scope, condition_);
    }
  }

  bool check_distance(const DistanceCost& cost, Label label_count) {
    if (condition_ == PairCondition::metric) return is_metric(cost, label_count);
    const double steps = cost(0, 1) == 0 ? 0 : label_count - 1;
    edge_count_ = cost.norm == Norm::linear ? steps : steps * steps;
    return steps == 0 || (cost(0, 1) > 0 &&
                          (condition_ == PairCondition::semi_metric || is_untruncated(cost, label_count)));
  }

  bool check_factor(Index factor, Scope scope, double sign) {
    if (distance_ != nullptr) {
      const auto [min_count, max_count] =
          std::minmax({model_.label_count(scope[0]), model_.label_count(scope[1])});
      const DistanceCost cost{distance_->norm, sign * distance_->weight, distance_->truncation};
      if (condition_ != PairCondition::submodular) return min_count < 2 || check_distance(cost, max_count);
      if (min_count == max_count) {
        checked_sign_ = error_ = 0;
        return check_distance(cost, max_count) &&
               PairTables::count_entries(model_, group_, factor, scope) > 0;
      }
    }
    const bool is_new = tables_.load(group_, factor, scope);
    if (std::exchange(checked_sign_, sign) == sign && !is_new) return true;
    PairTable table = tables_.table();
    if (condition_ == PairCondition::submodular) {
      const std::optional<LayeredEncoding> encoding = encode_layers(table, sign);
      if (encoding)
        std::tie(edge_count_, error_) =
            std::pair(static_cast<double>(encoding->cross_edges.size()), encoding->error);
      return encoding.has_value();
    }
    std::vector<double> negated;
    if (sign < 0) table.energies = negated = from_scores({table.energies.begin(), table.energies.end()});
    return condition_ == PairCondition::metric ? is_metric(table) : is_semi_metric(table);
  }

  void add_edges(double count, double error) {
    if (condition_ != PairCondition::submodular) return;
    size_.cross_edge_count += static_cast<Index>(std::min(count, 0x1p50));
    size_.rounding_error += error;
    if (static_cast<double>(size_.cross_edge_count) > max_edge_count_) throw EdgeLimitExceeded();
  }

  const Model& model_;
  const Group& group_;
  PairCondition condition_;
  double max_edge_count_;
  LayeredGraphSize& size_;
  const DistanceCost* distance_ = group_.potential->as<DistanceCost>();
  PairTables tables_{model_};
  Random random_{0};
  double checked_sign_ = 0;  // the sign of the weight with which the loaded table passed
  double edge_count_ = 0;    // of the last factor that passed
  double error_ = 0;
};

}  // namespace

void reject_factor(const Model& model, const Group& group, Index factor, Scope scope,
                   PairCondition condition) {
  constexpr std::string_view names[] = {"a metric", "a semi-metric",
                                        "convex, nor submodular in the order of the labels"};
  throw Refusal(
      fmt::format("{} is not {}", model.describe(group, factor, scope), names[static_cast<int>(condition)]));
}

LayeredGraphSize check_condition(const Model& model, PairCondition condition, double max_edge_count) {
  LayeredGraphSize size;
  try {
    for (const Group& group : model.groups()) {
      if (group.min_weight != 0 || group.max_weight != 0)
        ConditionCheck(model, group, condition, max_edge_count, size).run();
    }
  } catch (const ConditionCheck::EdgeLimitExceeded&) {
    size.is_complete = false;
  }
  return size;
}

}  // namespace factorloom
