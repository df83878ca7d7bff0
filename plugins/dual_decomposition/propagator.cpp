#include "propagator.hpp"

#include <numeric>

namespace factorloom::dual {

Propagator::Propagator(const Subproblems& subproblems, const Run& run)
    : subproblems_(subproblems),
      counter_(run),
      domains_{std::vector<search::Domains::State>(subproblems.graph.layout().size()),
               std::vector<Label>(subproblems.graph.variable_count())},
      member_counts_(subproblems.counts.size()),
      is_queued_(subproblems.graph.factor_count()) {
  std::ranges::transform(subproblems.unaries.flat(), domains_.states.begin(), [](double unary) {
    return unary < infinity ? search::Domains::open : search::Domains::removed;
  });
  for (Variable v = 0; v < subproblems.graph.variable_count(); ++v) {
    domains_.sizes[v] = static_cast<Label>(
        std::ranges::count_if(subproblems.unaries[v], [](double unary) { return unary < infinity; }));
    contradiction_ |= domains_.sizes[v] == 0;
  }
  for (const Member& member : subproblems.members) {
    if (!allows(member.variable, member.label)) continue;
    ++member_counts_[member.count].possible;
    member_counts_[member.count].assigned += is_fixed(member.variable);
  }
  tight_counts_.resize(subproblems.counts.size());
  std::iota(tight_counts_.begin(), tight_counts_.end(), 0);
  for (Factor f = 0; f < subproblems.graph.factor_count(); ++f) enqueue_factor(f);
}

void Propagator::enqueue_factor(Factor f) {
  if (is_queued_[f] != 0 || !subproblems_.may_forbid(f)) return;
  is_queued_[f] = 1;
  subproblems_.role(f) == Role::small ? cheap_queue_.push_back(f) : costly_queue_.push_back(f);
}

void Propagator::enqueue_neighbors() {
  for (const Variable v : changed_) {
    for (const Edge e : subproblems_.graph.edges_of(v)) enqueue_factor(subproblems_.graph.factor_of(e));
  }
  changed_.clear();
}

void Propagator::remove(Variable v, Label l) {
  if (!allows(v, l)) return;
  if (is_fixed(v)) return void(contradiction_ = true);
  domains_.remove(v, get_flat_index(v, l));
  counter_.count_work(work_per_label);
  for (const int m : subproblems_.get_member_indices(v, l)) {
    const int c = subproblems_.members[m].count;
    if (--member_counts_[c].possible <= subproblems_.counts[c].cost.low) tight_counts_.push_back(c);
  }
  if (is_fixed(v)) {
    for (const int m : subproblems_.get_member_indices(v, find_first_label(v))) {
      const int c = subproblems_.members[m].count;
      if (++member_counts_[c].assigned >= subproblems_.counts[c].cost.high()) tight_counts_.push_back(c);
    }
  }
  if (changed_.empty() || changed_.back() != v) changed_.push_back(v);
}

void Propagator::fix(Variable v, Label l) {
  for (Label other = 0, count = subproblems_.graph.layout().label_count(v); other < count; ++other) {
    if (other != l) remove(v, other);
  }
}

void Propagator::undo(Index size) {
  // Counts must see the removals one at a time.
  for (; trail_size() > size && !member_counts_.empty(); domains_.undo(trail_size() - 1)) {
    const Variable v = domains_.trail.back().variable;
    const Label l = domains_.trail.back().label - get_flat_index(v, 0);
    if (is_fixed(v)) {
      for (const int m : subproblems_.get_member_indices(v, find_first_label(v)))
        --member_counts_[subproblems_.members[m].count].assigned;
    }
    for (const int m : subproblems_.get_member_indices(v, l))
      ++member_counts_[subproblems_.members[m].count].possible;
  }
  domains_.undo(size);
  for (const Factor f : cheap_queue_) is_queued_[f] = 0;
  for (const Factor f : costly_queue_) is_queued_[f] = 0;
  cheap_queue_.clear();
  costly_queue_.clear();
  tight_counts_.clear();
  changed_.clear();
  contradiction_ = false;
}

bool Propagator::propagate_small_factors() {
  const auto pop = [](auto& stack) {
    const auto top = stack.back();
    stack.pop_back();
    return top;
  };
  while (!contradiction_ && !counter_.must_stop()) {
    if (!tight_counts_.empty()) {
      const int c = pop(tight_counts_);
      revise(subproblems_.counts[c], member_counts_[c]);
    } else if (!changed_.empty()) {
      enqueue_neighbors();
    } else if (!cheap_queue_.empty()) {
      revise(pop(cheap_queue_));
    } else {
      return true;
    }
  }
  return false;
}

bool Propagator::propagate() {
  while (propagate_small_factors()) {
    if (costly_queue_.empty()) return true;
    const Factor f = costly_queue_.front();
    costly_queue_.pop_front();
    revise(f);
  }
  return false;
}

void Propagator::revise(const Count& count, const MemberCounts& member_counts) {
  contradiction_ |= member_counts.assigned > count.cost.high() || member_counts.possible < count.cost.low;
  const bool full = member_counts.assigned == count.cost.high();
  if (contradiction_ || member_counts.assigned == member_counts.possible ||
      (!full && member_counts.possible > count.cost.low))
    return;
  for (const Member& member : subproblems_.get_members(count)) {
    if (is_fixed(member.variable) || !allows(member.variable, member.label)) continue;
    full ? remove(member.variable, member.label) : fix(member.variable, member.label);
  }
  counter_.count_work(work_per_label * count.size);
}

void Propagator::revise(Factor f) {
  const Scope scope = subproblems_.graph.scope(f);
  const Rows rows = get_masked_rows(f);
  if (subproblems_.role(f) == Role::oracle || subproblems_.role(f) == Role::counted) {
    labels_.resize(scope.size());
    contradiction_ = subproblems_.minimise(f, rows, labels_) == infinity;
  } else {
    messages_.resize(values_.size());
    out_.clear();
    for (const double* row : rows) out_.push_back(&messages_[row - values_.data()]);
    subproblems_.compute_messages(f, rows, out_);
    for (Index p = 0; p < std::ssize(scope); ++p) {
      for (Label l = 0; l < subproblems_.label_counts(f)[p]; ++l) {
        if (out_[p][l] == infinity) remove(scope[p], l);
      }
    }
  }
  enqueue_neighbors();  // except this factor, which is still marked as queued
  is_queued_[f] = 0;
}

Rows Propagator::get_masked_rows(Factor f, Rows costs) {
  const Scope scope = subproblems_.graph.scope(f);
  const std::span<const Label> sizes = subproblems_.label_counts(f);
  values_.resize(std::accumulate(sizes.begin(), sizes.end(), Index{0}));
  rows_.resize(scope.size());
  double* row = values_.data();
  for (Index p = 0; p < std::ssize(scope); row += sizes[p++]) {
    const auto* states = &domains_.states[get_flat_index(scope[p], 0)];
    for (Label l = 0; l < sizes[p]; ++l)
      row[l] = states[l] == search::Domains::removed ? infinity : costs.empty() ? 0 : costs[p][l];
    rows_[p] = row;
  }
  counter_.count_work(work_per_label * std::ssize(values_));
  return rows_;
}

}  // namespace factorloom::dual
