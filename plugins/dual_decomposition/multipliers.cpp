#include "multipliers.hpp"

#include <numeric>

#include "factorloom/kernels/parallel.hpp"

namespace factorloom::dual {
namespace {

constexpr double relative_rounding = 4 * std::numeric_limits<double>::epsilon();

}  // namespace

Multipliers::Multipliers(const Subproblems& subproblems)
    : subproblems_(subproblems), rows_(subproblems.graph.edge_count()) {
  const FactorGraph& graph = subproblems.graph;
  const auto has_row = [&](Edge e) { return subproblems.role(graph.factor_of(e)) != Role::counted; };
  const auto start = [](double unary) { return unary == infinity ? infinity : 0; };
  Index size = std::ssize(subproblems.members);
  for (Edge e = 0; e < graph.edge_count(); ++e)
    size += has_row(e) ? graph.layout().label_count(graph.variable_of(e)) : 0;
  values.resize(size);
  double* next = values.data();
  for (const Member& member : subproblems.members)
    *next++ = start(subproblems.unaries[member.variable][member.label]);
  for (Edge e = 0; e < graph.edge_count(); ++e) {
    if (!has_row(e)) continue;
    rows_[e] = next;
    next = std::ranges::transform(subproblems.unaries[graph.variable_of(e)], next, start).out;
  }
  constexpr Index values_per_task = 4096;
  grain_ = 1 + values_per_task * graph.factor_count() / (size - std::ssize(subproblems.members) + 1);
}

void Multipliers::compute_belief(Variable v, std::span<double> out) const {
  const std::span<const double> unaries = subproblems_.unaries[v];
  const Index size = std::ssize(unaries);
  std::fill_n(out.data(), size, 0);
  for (const Edge e : subproblems_.graph.edges_of(v)) {
    if (const double* moved = rows_[e]) {
      for (Index l = 0; l < size; ++l) out[l] += moved[l];
    }
  }
  for (const int m : subproblems_.get_member_indices(v)) out[subproblems_.members[m].label] += values[m];
  for (Index l = 0; l < size; ++l) out[l] = unaries[l] == infinity ? infinity : unaries[l] - out[l];
}

// Each label is charged the rounding error of its unary and multipliers, here and in the factors. Labels that
// are far from optimal may then have huge costs without loosening the bound.
double Multipliers::compute_min_belief(Variable v, std::vector<double>& scratch) const {
  scratch.resize(subproblems_.graph.layout().label_count(v));
  compute_belief(v, scratch);
  const Index size = std::ssize(scratch);
  for (Index l = 0; l < size; ++l) scratch[l] -= relative_rounding * std::abs(subproblems_.unaries[v][l]);
  for (const Edge e : subproblems_.graph.edges_of(v)) {
    if (const double* moved = rows_[e]) {
      for (Index l = 0; l < size; ++l) scratch[l] -= relative_rounding * std::abs(moved[l]);
    }
  }
  for (const int m : subproblems_.get_member_indices(v))
    scratch[subproblems_.members[m].label] -= relative_rounding * std::abs(values[m]);
  double minimum = infinity;
  for (Index l = 0; l < size; ++l) {
    // Multipliers that have overflowed give no bound.
    if (subproblems_.unaries[v][l] < infinity)
      minimum = std::isfinite(scratch[l]) ? std::min(minimum, scratch[l]) : -infinity;
  }
  return minimum;
}

double Multipliers::compute_bound(const Run& run) const {
  const FactorGraph& graph = subproblems_.graph;
  long double total = subproblems_.constant;
  const auto add = [&](Index count, Index grain, auto minimum) {
    total += parallel_sum(count, grain, [&](Index begin, Index end) {
      std::vector<double> costs;
      std::vector<Label> labels;
      long double sum = run.interrupted() ? -infinity : 0;
      for (Index i = begin; i < end && std::isfinite(sum); ++i)
        sum += minimum(static_cast<int>(i), costs, labels);
      return sum;
    });
  };
  add(graph.variable_count(), grain_,
      [&](Variable v, auto& costs, auto&) { return compute_min_belief(v, costs); });
  add(graph.factor_count(), grain_, [&](Factor f, auto&, auto& labels) {
    if (subproblems_.role(f) == Role::counted) return 0.0;
    labels.resize(graph.scope(f).size());
    double minimum = subproblems_.minimise(f, rows(f), labels);
    // A labeling whose huge multipliers cancel may have been chosen for its rounding alone.
    for (Index p = 0; p < std::ssize(labels) && minimum < infinity; ++p)
      minimum -= relative_rounding * std::abs(rows(f)[p][labels[p]]);
    return minimum;
  });
  add(std::ssize(subproblems_.counts), grain_, [&](Index c, auto& costs, auto&) {
    const Count& count = subproblems_.counts[c];
    costs.assign(values.begin() + count.first, values.begin() + count.first + count.size);
    const Index chosen = count.cost.find_best_count(costs);
    return std::accumulate(costs.begin(), costs.begin() + chosen,
                           static_cast<long double>(count.cost(chosen)));
  });
  return std::isnan(total) ? -infinity : static_cast<double>(total);
}

}  // namespace factorloom::dual
