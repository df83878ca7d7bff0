#include "rounding.hpp"

namespace factorloom::dual {

Rounding::Outcome Rounding::search(const Run& run, const Hint& hint, Index work, std::vector<Label>& labels) {
  const Index start = propagator_.trail_size();
  decisions_.clear();
  const Outcome outcome = descend(run, hint, propagator_.work() + work);
  if (outcome == Outcome::found) {
    labels.resize(hint.order.size());
    for (const Variable v : hint.order) labels[v] = propagator_.find_first_label(v);
  }
  propagator_.undo(start);
  return outcome;
}

// Propagating a factor over a whole image after each decision would take quadratic time. So decisions are
// made in batches, which double while they succeed and are halved to find the one that fails.
Rounding::Outcome Rounding::descend(const Run& run, const Hint& hint, Index work_limit) {
  const Index size = std::ssize(hint.order);
  Index batch = size;
  Index position = 0;
  while (position < size) {
    const Index before = std::ssize(decisions_);
    const auto count_decisions = [&] { return std::ssize(decisions_) - before; };
    bool consistent = true;
    for (; consistent && position < size && count_decisions() < batch; ++position) {
      const Variable v = hint.order[position];
      if (propagator_.is_fixed(v)) continue;
      decisions_.push_back({position, choose(v, hint), propagator_.trail_size()});
      propagator_.fix(v, decisions_.back().label);
      consistent = propagator_.propagate_small_factors();
    }
    if (consistent && propagator_.propagate()) {
      batch = std::min(size, 2 * batch);
      continue;
    }
    if (run.interrupted() || propagator_.work() > work_limit) return Outcome::limit_reached;
    if (count_decisions() > 1) {
      batch = consistent ? count_decisions() / 2 : count_decisions() - 1;
      position = decisions_[before].position;
      propagator_.undo(decisions_[before].trail_size);
      decisions_.resize(before);
      continue;
    }
    do {
      if (run.interrupted() || propagator_.work() > work_limit) return Outcome::limit_reached;
      if (decisions_.empty()) return Outcome::infeasible;
      const Decision failed = decisions_.back();
      decisions_.pop_back();
      position = failed.position;
      propagator_.undo(failed.trail_size);
      propagator_.remove(hint.order[position], failed.label);
    } while (!propagator_.propagate());
    batch = 1;
  }
  return Outcome::found;
}

Label Rounding::choose(Variable v, const Hint& hint) {
  const FactorGraph& graph = subproblems_.graph;
  const Label size = graph.layout().label_count(v);
  scores_.resize(size);
  message_.resize(size);
  multipliers_.compute_belief(v, scores_);
  for (const Edge e : graph.edges_of(v)) {
    const Factor f = graph.factor_of(e);
    if (subproblems_.role(f) != Role::small) continue;
    subproblems_.compute_message(f, propagator_.get_masked_rows(f, multipliers_.rows(f)),
                                 e - graph.first_edge(f), message_.data());
    for (Label l = 0; l < size; ++l) scores_[l] += message_[l] + multipliers_.row(e)[l];
  }
  Label best = propagator_.find_first_label(v);
  for (Label l = best; l < size; ++l) {
    if (hint.marginals != nullptr) scores_[l] -= hint.marginal_weight * (*hint.marginals)[v][l];
    if (propagator_.allows(v, l) && scores_[l] < scores_[best]) best = l;
  }
  return best;
}

}  // namespace factorloom::dual
