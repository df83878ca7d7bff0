#include "block_ascent.hpp"

namespace factorloom::dual {

BlockAscent::BlockAscent(const Subproblems& subproblems, Multipliers& multipliers)
    : subproblems_(subproblems),
      multipliers_(multipliers),
      beliefs_(subproblems.unaries),
      sides_(subproblems.graph.edge_count()),
      belief_fractions_(subproblems.graph.variable_count()) {
  const FactorGraph& graph = subproblems.graph;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    int before = 0;
    int after = 0;
    bool keeps_fraction = false;  // for the blocks between sweeps, which see only the beliefs
    for (const Edge e : graph.edges_of(v)) {
      if (subproblems.role(graph.factor_of(e)) != Role::small) {
        keeps_fraction = true;
        continue;
      }
      for (const Variable other : graph.scope(graph.factor_of(e)))
        sides_[e] |= other < v ? earlier : other > v ? later : 0;
      before += (sides_[e] & earlier) != 0;
      after += (sides_[e] & later) != 0;
    }
    belief_fractions_[v] = 1.0 / std::max({before + keeps_fraction, after + keeps_fraction, 1});
  }
}

void BlockAscent::iterate(const Run& run) {
  const Variable count = subproblems_.graph.variable_count();
  const Index between_checks = multipliers_.grain();
  for (const bool forward : {true, false}) {
    for (Variable i = 0; i < count; ++i) {
      if (i % between_checks == 0 && run.interrupted()) return;
      forward ? visit(i, earlier, later) : visit(count - 1 - i, later, earlier);
    }
    for (Index c = 0; c < std::ssize(subproblems_.counts); ++c) {
      if (c % between_checks == 0 && run.interrupted()) return;
      update_count(subproblems_.counts[c]);
    }
    for (const Factor f : subproblems_.high_arity_factors) {
      if (run.interrupted()) return;
      if (subproblems_.role(f) == Role::large) update_large(f);
    }
  }
}

void BlockAscent::visit(Variable v, Side done, Side ahead) {
  const FactorGraph& graph = subproblems_.graph;
  const std::span<double> belief = beliefs_[v];
  const Index size = std::ssize(belief);
  if (std::ssize(scratch_) < size) scratch_.resize(size);
  double* message = scratch_.data();
  for (const Edge e : graph.edges_of(v)) {
    if ((sides_[e] & done) == 0) continue;
    const Factor f = graph.factor_of(e);
    subproblems_.compute_message(f, multipliers_.rows(f), e - graph.first_edge(f), message);
    double* row = multipliers_.row(e);
    double minimum = infinity;
    for (Index l = 0; l < size; ++l) minimum = std::min(minimum, row[l] < infinity ? message[l] : infinity);
    for (Index l = 0; l < size; ++l)
      row[l] = std::max(row[l], message[l]) < infinity ? minimum - message[l] : row[l];
  }
  multipliers_.compute_belief(v, belief);
  const double minimum = std::ranges::min(belief);
  for (Index l = 0; l < size; ++l)
    message[l] = belief[l] < infinity ? belief_fractions_[v] * (belief[l] - minimum) : 0;
  for (const Edge e : graph.edges_of(v)) {
    if ((sides_[e] & ahead) == 0) continue;
    double* row = multipliers_.row(e);
    for (Index l = 0; l < size; ++l) {
      row[l] += message[l];
      belief[l] -= message[l];
    }
  }
}

// The optimal multipliers are equal for all members, at a value that selects exactly the best count.
void BlockAscent::update_count(const Count& count) {
  const std::span<const Member> members = subproblems_.get_members(count);
  const std::span<double> count_multipliers = multipliers_.get_count_multipliers(count);
  ranked_.assign(count.size, infinity);
  for (Index m = 0; m < count.size; ++m) {
    if (count_multipliers[m] == infinity) continue;
    const std::span<double> belief = beliefs_[members[m].variable];
    const double label_belief = std::exchange(belief[members[m].label], infinity) + count_multipliers[m];
    ranked_[m] = label_belief - std::ranges::min(belief);
    belief[members[m].label] = label_belief;
  }
  const Index chosen = count.cost.find_best_count(ranked_);
  double low = -count.cost.slope(chosen);
  double high = -count.cost.slope(chosen - 1);
  for (Index m = 0; m < chosen; ++m) low = std::max(low, ranked_[m]);
  for (Index m = chosen; m < count.size; ++m) high = std::min(high, ranked_[m]);
  const double multiplier = std::isfinite(low + high) ? (low + high) / 2
                            : std::isfinite(low)      ? low
                            : std::isfinite(high)     ? high
                                                      : 0;
  for (Index m = 0; m < count.size; ++m) {
    if (count_multipliers[m] == infinity) continue;
    count_multipliers[m] = multiplier;
    beliefs_[members[m].variable][members[m].label] -= multiplier;
  }
}

// The factor takes its variables' beliefs and gives each an equal fraction of its min-marginals (Globerson
// and Jaakkola, "Fixing max-product", 2007).
void BlockAscent::update_large(Factor f) {
  const Scope scope = subproblems_.graph.scope(f);
  const Edge first = subproblems_.graph.first_edge(f);
  const Index arity = std::ssize(scope);
  out_.resize(arity);
  for (Index p = 0; p < arity; ++p) {
    const std::span<double> belief = beliefs_[scope[p]];
    const double minimum = std::ranges::min(belief);
    double* row = multipliers_.row(first + p);
    for (Index l = 0; l < std::ssize(belief); ++l) row[l] += belief[l] - minimum;
    out_[p] = belief.data();
  }
  subproblems_.compute_messages(f, multipliers_.rows(f), out_);
  for (Index p = 0; p < arity; ++p) {
    const std::span<double> marginal = beliefs_[scope[p]];
    double* row = multipliers_.row(first + p);
    for (Index l = 0; l < std::ssize(marginal); ++l) marginal[l] += row[l];
    const double minimum = std::ranges::min(marginal);
    for (Index l = 0; l < std::ssize(marginal); ++l) {
      if (marginal[l] < infinity) row[l] -= marginal[l] = (marginal[l] - minimum) / arity;
    }
  }
}

}  // namespace factorloom::dual
