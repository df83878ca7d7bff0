#include "admm_solver.hpp"

#include <numeric>

#include "factorloom/kernels/parallel.hpp"

namespace factorloom::dual {
namespace {

constexpr double over_relaxation = 1.8;
/// A factor's marginals are found to within this fraction of their disagreement with the variables'.
constexpr double inexactness = 0.5;
constexpr int max_oracle_calls = 10;
/// Marginals closer than this count as equal.
constexpr double resolution = 1e-9;

/// Replaces the targets t by the distribution max(0, t + level) / weight, for the one level that gives one.
/// The maximum target must not greatly exceed the weights.
void project_on_simplex(std::span<double> targets, std::span<const double> weights) {
  const Index size = std::ssize(targets);
  double level = infinity;
  for (Index l = 0; l < size; ++l) level = std::min(level, weights[l] - targets[l]);
  for (Index support = size + 1;;) {  // the level falls, and with it the support (Michelot, 1986)
    double sum = 0;
    double rate = 0;
    Index positive = 0;
    for (Index l = 0; l < size; ++l) {
      if (targets[l] + level <= 0) continue;
      sum += targets[l] / weights[l];
      rate += 1 / weights[l];
      ++positive;
    }
    if (positive >= support) break;
    support = positive;
    level = (1 - sum) / rate;
  }
  for (Index l = 0; l < size; ++l)
    targets[l] = targets[l] + level > 0 ? (targets[l] + level) / weights[l] : 0;
}

/// The multipliers may have to move across the entire range of a variable's costs.
double compute_initial_penalty(const LabelLayout& layout, double margin) {
  const double labels = 1.0 * layout.size() / std::max(1, layout.variable_count());
  return 2 * margin * std::max(1.0, labels - 1);
}

}  // namespace

template <class Visit>
void AdmmSolver::for_each_copy(Variable v, Visit&& visit) const {
  const Label size = subproblems_.graph.layout().label_count(v);
  for (const Edge e : subproblems_.graph.edges_of(v)) {
    if (multipliers_.row(e) == nullptr) continue;
    const Index offset = multipliers_.offset(e);
    if (const Convexity* run = subproblems_.single_run(subproblems_.graph.factor_of(e))) {
      visit(offset + run->label(), run->label());
    } else {
      for (Index l = 0; l < size; ++l) visit(offset + l, l);
    }
  }
  for (const int m : subproblems_.get_member_indices(v)) visit(m, subproblems_.members[m].label);
}

AdmmSolver::AdmmSolver(const Run& run, const Subproblems& subproblems, Multipliers& multipliers, double scale,
                       double extra_memory_bytes)
    : run_(run),
      subproblems_(subproblems),
      multipliers_(multipliers),
      penalty_(compute_initial_penalty(subproblems.graph.layout(), scale)),
      max_labelings_(static_cast<Index>(
          std::clamp(extra_memory_bytes / (32.0 * subproblems.graph.edge_count() + 1), 4.0, 4096.0))),
      marginals_(subproblems.graph.layout()),
      copies_(multipliers.values.size()),
      active_sets_(subproblems.graph.factor_count()),
      shifts_(subproblems.counts.size()),
      rise_multipliers_(subproblems.graph.factor_count()),
      factor_moved_(subproblems.graph.factor_count(), 1),
      member_moved_(subproblems.members.size(), 1),
      variable_moved_(subproblems.graph.variable_count(), 1) {
  const FactorGraph& graph = subproblems.graph;
  for (Factor f = 0; f < graph.factor_count(); ++f) {
    if (subproblems.single_run(f) != nullptr) start_run(f, subproblems.single_run(f)->label());
  }
  old_multipliers_ = multipliers.values;
  std::vector<double> belief;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    belief.resize(graph.layout().label_count(v));
    multipliers.compute_belief(v, belief);
    marginals_[v][std::ranges::min_element(belief) - belief.begin()] = 1;
  }
  old_marginals_ = marginals_;
  std::vector<Label> labels;
  for (Factor f = 0; f < graph.factor_count(); ++f) {
    if (f % multipliers.grain() == 0 && run.interrupted()) return;
    if (subproblems.role(f) == Role::counted || subproblems.single_run(f) != nullptr) continue;
    labels.resize(graph.scope(f).size());
    subproblems.minimise(f, multipliers.rows(f), labels);
    active_sets_[f] = ActiveSet(labels, subproblems.energy(f, labels));
    for (Index p = 0; p < std::ssize(labels); ++p)
      copies_[multipliers.offset(graph.first_edge(f) + p) + labels[p]] = 1;
  }
}

// The factor does not distinguish the other labels, so returning their multipliers to the variables does not
// lower the bound.
void AdmmSolver::start_run(Factor f, Label label) {
  for (Index p = 0; p < std::ssize(subproblems_.graph.scope(f)); ++p) {
    const std::span<double> row(multipliers_.row(subproblems_.graph.first_edge(f) + p),
                                subproblems_.label_counts(f)[p]);
    const double on = std::exchange(row[label], infinity);
    const double off = std::ranges::min(row);
    for (double& value : row) value = value < infinity ? 0 : infinity;
    row[label] = off < infinity ? on - off : on;
  }
}

void AdmmSolver::iterate() {
  const auto update_all = [&](Index count, auto update) {
    parallel_for(count, multipliers_.grain(), [&](Index begin, Index end) {
      if (run_.interrupted()) return;
      Scratch scratch;
      for (Index i = begin; i < end; ++i) (this->*update)(i, scratch);
    });
  };
  update_all(subproblems_.graph.factor_count(), &AdmmSolver::update_factor);
  update_all(std::ssize(subproblems_.counts), &AdmmSolver::update_count);
  update_all(subproblems_.graph.variable_count(), &AdmmSolver::update_variable);
  if (++iterations_ == next_adaptation_) adapt_penalty();
}

void AdmmSolver::update_factor(Factor f, Scratch& scratch) {
  if (subproblems_.role(f) == Role::counted) return void(factor_moved_[f] = 0);
  const Scope scope = subproblems_.graph.scope(f);
  if (factor_moved_[f] == 0 &&
      std::ranges::none_of(scope, [&](Variable v) { return variable_moved_[v] != 0; }))
    return;
  if (const Convexity* run = subproblems_.single_run(f)) return update_run(f, *run, scratch);

  const Edge first = subproblems_.graph.first_edge(f);
  const Index arity = std::ssize(scope);
  const Index start = multipliers_.offset(first);
  scratch.values.resize(multipliers_.offset(first + arity - 1) + subproblems_.label_counts(f).back() - start);
  scratch.marginals.resize(arity);
  scratch.gradient.resize(arity);
  scratch.labels.resize(arity);
  double disagreement = 0;
  for (Index p = 0; p < arity; ++p) {
    const Index offset = multipliers_.offset(first + p);
    const std::span<const double> shared = marginals_[scope[p]];
    const double* values = multipliers_.row(first + p);
    const double* local = scratch.marginals[p] = &copies_[offset];
    double* gradient = scratch.gradient[p] = &scratch.values[offset - start];
    for (Index l = 0; l < std::ssize(shared); ++l) {
      gradient[l] = values[l] + penalty_ * (local[l] - shared[l]);
      disagreement = std::max(disagreement, std::abs(local[l] - shared[l]));
    }
  }
  const ActiveSet::Objective objective{scratch.marginals, scratch.gradient, penalty_};
  const double tolerance = penalty_ * std::max(resolution, inexactness * disagreement);
  ActiveSet& active_set = active_sets_[f];
  bool moved = active_set.balance(objective, tolerance);
  for (int call = 0; call < max_oracle_calls; ++call) {
    if (subproblems_.role(f) != Role::small && run_.interrupted()) break;
    subproblems_.minimise(f, {scratch.gradient.data(), scratch.gradient.size()}, scratch.labels);
    if (!active_set.add_labeling(scratch.labels, subproblems_.energy(f, scratch.labels), objective, tolerance,
                                 max_labelings_))
      break;
    active_set.balance(objective, tolerance);
    moved = true;
  }
  factor_moved_[f] = static_cast<char>(moved);
}

void AdmmSolver::update_run(Factor f, const Convexity& run, Scratch& scratch) {
  const Scope scope = subproblems_.graph.scope(f);
  const Index arity = std::ssize(scope);
  const auto copy_at = [&](Index p) {
    return multipliers_.offset(subproblems_.graph.first_edge(f) + p) + run.label();
  };
  scratch.values.resize(2 * arity);
  const std::span<double> targets(scratch.values.data(), arity);
  std::span<double> local(scratch.values.data() + arity, arity);
  for (Index p = 0; p < arity; ++p)
    targets[p] = marginals_[scope[p]][run.label()] - multipliers_.values[copy_at(p)] / penalty_;
  scratch.projection.project(targets, rise_multipliers_[f], local);
  if (!run.allows_empty() && std::accumulate(local.begin(), local.end(), 0.0) < 1) {
    scratch.weights.assign(arity, 1);  // a convex combination of runs of one
    const double maximum = std::ranges::max(targets);
    for (double& target : targets) target -= maximum;
    project_on_simplex(local = targets, scratch.weights);
  }
  bool moved = false;
  for (Index p = 0; p < arity; ++p)
    moved |= std::abs(local[p] - std::exchange(copies_[copy_at(p)], local[p])) > resolution;
  factor_moved_[f] = static_cast<char>(moved);
}

void AdmmSolver::update_count(Index c, Scratch& scratch) {
  const Count& count = subproblems_.counts[c];
  const std::span<const Member> members = subproblems_.get_members(count);
  const std::span<const double> values = multipliers_.get_count_multipliers(count);
  std::vector<double>& targets = scratch.values;
  targets.resize(count.size);
  for (Index m = 0; m < count.size; ++m)
    targets[m] = marginals_[members[m].variable][members[m].label] - values[m] / penalty_;
  shifts_[c] = count.cost.project(targets, penalty_, shifts_[c]);
  for (Index m = 0; m < count.size; ++m) {
    const double marginal = std::clamp(targets[m] - shifts_[c], 0.0, 1.0);
    member_moved_[count.first + m] =
        std::abs(marginal - std::exchange(copies_[count.first + m], marginal)) > resolution;
  }
}

void AdmmSolver::update_variable(Variable v, Scratch& scratch) {
  const FactorGraph& graph = subproblems_.graph;
  if (variable_moved_[v] == 0 &&
      std::ranges::none_of(graph.edges_of(v),
                           [&](Edge e) { return factor_moved_[graph.factor_of(e)] != 0; }) &&
      std::ranges::none_of(subproblems_.get_member_indices(v),
                           [&](int m) { return member_moved_[m] != 0; })) {
    return;
  }
  const std::span<double> shared = marginals_[v];
  const Index size = std::ssize(shared);
  scratch.values.resize(size);
  scratch.weights.assign(size, 0);
  double* next = scratch.values.data();
  double* weights = scratch.weights.data();
  multipliers_.compute_belief(v, scratch.values);
  const double minimum = std::ranges::min(scratch.values);
  const double step = 1 / penalty_;
  for (Index l = 0; l < size; ++l) next[l] = (minimum - next[l]) * step;
  const auto get_relaxed_copy = [&](Index copy, Index l) {
    return shared[l] + over_relaxation * (copies_[copy] - shared[l]);
  };
  for_each_copy(v, [&](Index copy, Index l) {
    next[l] += get_relaxed_copy(copy, l);
    weights[l] += 1;
  });
  for (Index l = 0; l < size; ++l) {
    if (weights[l] == 0)
      std::tie(next[l], weights[l]) = std::pair(next[l] + shared[l], 1);  // a proximal term on its last value
  }
  project_on_simplex(scratch.values, scratch.weights);

  double* values = multipliers_.values.data();
  double change = 0;
  for_each_copy(v, [&](Index copy, Index l) {
    const double excess = get_relaxed_copy(copy, l) - next[l];
    values[copy] += penalty_ * excess;
    change += excess * excess;
  });
  for (Index l = 0; l < size; ++l) {
    change += (next[l] - shared[l]) * (next[l] - shared[l]);
    shared[l] = next[l];
  }
  variable_moved_[v] = change > resolution * resolution;
}

// The best penalty is the ratio of the remaining distances of the multipliers and the marginals. Their
// changes since the last adaptation estimate those (Applegate et al., "Practical large-scale linear
// programming", 2021).
void AdmmSolver::adapt_penalty() {
  double dual = 0;
  double primal = 0;
  for (Variable v = 0; v < subproblems_.graph.variable_count(); ++v) {
    for_each_copy(v, [&](Index copy, Index l) {
      if (old_multipliers_[copy] == infinity) return;
      dual += std::pow(multipliers_.values[copy] - old_multipliers_[copy], 2);
      primal += std::pow(marginals_[v][l] - old_marginals_[v][l], 2);
    });
  }
  if (dual > 0) {
    const double ratio = std::sqrt(dual / primal) / penalty_;
    const double factor = std::clamp(std::sqrt(ratio), 0.25, 4.0);
    penalty_ *= factor;
    for (double& shift : shifts_) shift /= factor;
    std::ranges::fill(variable_moved_, 1);
  }
  old_multipliers_ = multipliers_.values;
  old_marginals_ = marginals_;
  next_adaptation_ += 10 + iterations_ / 4;
}

AdmmSolver::PrimalPoint AdmmSolver::evaluate_primal() const {
  PrimalPoint primal_point{subproblems_.constant};
  for (const ActiveSet& active_set : active_sets_) primal_point.energy += active_set.expected_energy();
  for (const Count& count : subproblems_.counts) {
    const double sum = std::accumulate(&copies_[count.first], &copies_[count.first] + count.size, 0.0);
    const Index below = std::clamp(static_cast<Index>(sum), count.cost.low, count.cost.high());
    primal_point.energy +=
        count.cost(below) + (below < count.cost.high() ? (sum - below) * count.cost.slope(below) : 0);
  }
  for (Variable v = 0; v < subproblems_.graph.variable_count(); ++v) {
    const std::span<const double> shared = marginals_[v];
    for (Index l = 0; l < std::ssize(shared); ++l)
      primal_point.energy += weighted(shared[l], subproblems_.unaries[v][l]);
    for_each_copy(v, [&](Index copy, Index l) {
      primal_point.disagreement = std::max(primal_point.disagreement, std::abs(copies_[copy] - shared[l]));
    });
  }
  return primal_point;
}

}  // namespace factorloom::dual
