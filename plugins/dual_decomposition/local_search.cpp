#include "local_search.hpp"

#include <numeric>
#include <queue>

#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::dual {
namespace {

template <class T>
void remove_duplicates(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

LocalSearch::LocalSearch(const Subproblems& subproblems, std::vector<Label>& labels)
    : subproblems_(subproblems), labels_(labels), totals_(subproblems.counts.size()) {
  for (const Member& member : subproblems.members)
    totals_[member.count] += labels[member.variable] == member.label;
}

void LocalSearch::improve(const Run& run) {
  constexpr int max_rounds = 10;
  // Each move inside a high-arity factor evaluates all of it, so those are limited.
  const Index work_limit =
      100'000 + 100 * (Index{subproblems_.graph.edge_count()} + std::ssize(subproblems_.members));
  bool improved = true;
  for (int round = 0; improved && round < max_rounds; ++round) {
    improved = false;
    for (const Factor f : subproblems_.high_arity_factors) {
      if (work_ > work_limit || run.interrupted()) return;
      improved |= move_factor(f);
    }
    for (Variable v = 0; v < subproblems_.graph.variable_count(); ++v) {
      if (work_ > work_limit || (v % 64 == 0 && run.interrupted())) return;
      improved |= move_variable(v);
    }
  }
}

void LocalSearch::repair_counts(const Run& run) {
  for (Index c = 0; c < std::ssize(subproblems_.counts); ++c) repair_one_count(c, run);
}

void LocalSearch::repair_one_count(Index c, const Run& run) {
  const Count& count = subproblems_.counts[c];
  const Index& total = totals_[c];
  const bool growing = count.cost.slope(total) < 0;
  if (!growing && count.cost.slope(total - 1) <= 0) return;
  struct Change {
    double cost;
    Index age;  // ties go to the oldest, which keeps regions compact
    Observation to;
    bool operator<(const Change& other) const {
      return std::tie(other.cost, other.age) < std::tie(cost, age);
    }
  };
  std::priority_queue<Change> changes;
  latest_.resize(subproblems_.graph.variable_count());
  Index age = 0;
  const auto consider = [&](const Member& member) {
    const Variable v = member.variable;
    if (member.count != c || (labels_[v] == member.label) == growing) return;
    costs_.resize(subproblems_.graph.layout().label_count(v));
    subproblems_.compute_local_costs(labels_, v, costs_);
    const double current = std::exchange(costs_[labels_[v]], infinity);
    for (Label l = 0; l < std::ssize(costs_); ++l) costs_[l] = violates_count(v, l) ? infinity : costs_[l];
    const Label label = growing ? member.label : best_label(costs_);
    latest_[v] = ++age;
    if (std::max(costs_[label], current) < infinity) changes.push({costs_[label] - current, age, {v, label}});
  };
  std::ranges::for_each(subproblems_.get_members(count), consider);
  for (Index step = 0; !changes.empty() && (step % 256 != 0 || !run.interrupted()); ++step) {
    const Change change = changes.top();
    changes.pop();
    const auto [v, label] = change.to;
    if (change.age != latest_[v] || violates_count(v, label)) continue;
    if (change.cost + (growing ? count.cost.slope(total) : -count.cost.slope(total - 1)) >= 0) return;
    assign(v, label);
    for (const Edge e : subproblems_.graph.edges_of(v)) {
      if (subproblems_.role(subproblems_.graph.factor_of(e)) != Role::small) continue;
      for (const Variable other : subproblems_.graph.scope(subproblems_.graph.factor_of(e))) {
        for (const int m : subproblems_.get_member_indices(other)) consider(subproblems_.members[m]);
      }
    }
  }
}

double LocalSearch::compute_factor_energy(Factor f) {
  scope_labels_.clear();
  for (const Variable v : subproblems_.graph.scope(f)) scope_labels_.push_back(labels_[v]);
  work_ += std::ssize(scope_labels_);
  return subproblems_.energy(f, scope_labels_);
}

double LocalSearch::compute_count_change(Variable v, Label l) const {
  double change = 0;
  for (const auto& [label, step] : {std::pair(labels_[v], -1), std::pair(l, 1)}) {
    for (const int m : subproblems_.get_member_indices(v, label)) {
      const int c = subproblems_.members[m].count;
      change += subproblems_.counts[c].cost(totals_[c] + step) - subproblems_.counts[c].cost(totals_[c]);
    }
  }
  return change;
}

bool LocalSearch::violates_count(Variable v, Label l) const {
  const auto get_count_index = [&](int m) { return subproblems_.members[m].count; };
  const auto is_at_min = [&](int c) { return totals_[c] <= subproblems_.counts[c].cost.low; };
  const auto is_at_max = [&](int c) { return totals_[c] >= subproblems_.counts[c].cost.high(); };
  return std::ranges::any_of(subproblems_.get_member_indices(v, labels_[v]), is_at_min, get_count_index) ||
         std::ranges::any_of(subproblems_.get_member_indices(v, l), is_at_max, get_count_index);
}

void LocalSearch::assign(Variable v, Label l) {
  for (const int m : subproblems_.get_member_indices(v, labels_[v])) --totals_[subproblems_.members[m].count];
  for (const int m : subproblems_.get_member_indices(v, l)) ++totals_[subproblems_.members[m].count];
  labels_[v] = l;
}

bool LocalSearch::try_changes(std::span<Observation> changes) {
  touched_factors_.clear();
  touched_counts_.clear();
  for (const auto [v, l] : changes) {
    for (const Edge e : subproblems_.graph.edges_of(v)) {
      const Factor f = subproblems_.graph.factor_of(e);
      if (subproblems_.role(f) != Role::counted) touched_factors_.push_back(f);
    }
    for (const Label label : {labels_[v], l}) {
      for (const int m : subproblems_.get_member_indices(v, label))
        touched_counts_.push_back(subproblems_.members[m].count);
    }
  }
  remove_duplicates(touched_factors_);
  remove_duplicates(touched_counts_);
  const auto energy = [&] {
    double total = 0;
    for (const Observation& change : changes)
      total += subproblems_.unaries[change.variable][labels_[change.variable]];
    for (const int c : touched_counts_) total += subproblems_.counts[c].cost(totals_[c]);
    for (const Factor f : touched_factors_) total += total < infinity ? compute_factor_energy(f) : 0;
    return total;
  };
  const auto exchange = [&] {
    for (auto& [v, l] : changes) assign(v, std::exchange(l, labels_[v]));
  };
  const double before = energy();
  exchange();
  if (energy() < before - 1e-12 * std::abs(before)) return true;
  exchange();
  return false;
}

bool LocalSearch::move_variable(Variable v) {
  costs_.resize(subproblems_.graph.layout().label_count(v));
  subproblems_.compute_local_costs(labels_, v, costs_);
  const double current = costs_[labels_[v]];
  Observation best{v, labels_[v]};
  double minimum = current;
  for (Label l = 0; l < std::ssize(costs_); ++l) {
    if (l == labels_[v]) continue;
    const double cost = costs_[l] + compute_count_change(v, l);
    if (cost < minimum) std::tie(minimum, best.label) = std::pair(cost, l);
  }
  if (minimum < current && try_changes({&best, 1})) return true;
  for (Label l = 0; l < std::ssize(costs_); ++l) {
    if (costs_[l] < current && swap_columns(v, l)) return true;
  }
  return false;
}

// The variable takes a label that only one variable may have, and the current holder takes the count that the
// variable leaves.
bool LocalSearch::swap_columns(Variable v, Label l) {
  const auto holds = [&](const Member& member) { return labels_[member.variable] == member.label; };
  for (const int requested : subproblems_.get_member_indices(v, l)) {
    const int c = subproblems_.members[requested].count;
    if (totals_[c] != 1 || subproblems_.counts[c].cost.high() != 1) continue;
    const std::span<const Member> members = subproblems_.get_members(subproblems_.counts[c]);
    const auto holder = std::ranges::find_if(members, holds);
    work_ += holder - members.begin();
    for (const int released : subproblems_.get_member_indices(v, labels_[v])) {
      for (const int m : subproblems_.get_member_indices(holder->variable)) {
        if (subproblems_.members[m].count != subproblems_.members[released].count) continue;
        Observation changes[] = {{v, l}, {holder->variable, subproblems_.members[m].label}};
        if (try_changes(changes)) return true;
      }
    }
  }
  return false;
}

bool LocalSearch::move_factor(Factor f) {
  const Scope scope = subproblems_.graph.scope(f);
  const std::span<const Label> sizes = subproblems_.label_counts(f);
  costs_.resize(std::accumulate(sizes.begin(), sizes.end(), Index{0}));
  std::vector<const double*> rows;
  for (Index p = 0, offset = 0; p < std::ssize(scope); offset += sizes[p++]) {
    subproblems_.compute_local_costs(labels_, scope[p], std::span(costs_).subspan(offset, sizes[p]));
    rows.push_back(&costs_[offset]);
  }
  std::vector<Label> best(scope.size());
  subproblems_.minimise(f, rows, best);
  std::vector<Observation> changes;
  for (Index p = 0; p < std::ssize(scope); ++p) {
    if (best[p] != labels_[scope[p]]) changes.push_back({scope[p], best[p]});
  }
  return !changes.empty() && try_changes(changes);
}

}  // namespace factorloom::dual
