#include "component_solver.hpp"

#include <algorithm>

namespace factorloom::search::bnb {
namespace {

constexpr int max_table_limit = 8192;
constexpr Index max_ascent_rounds = 40;
// Beyond this number of rounds, the ascent continues only while the gap decreases.
constexpr Index max_rounds = 200;

// Returns whether nearly all variables have too many neighbors to be eliminated within the default table
// limit.
bool is_dense(const CostFunctionNetwork& network) {
  int sparse = 0;
  for (int v = 0; v < network.size(); ++v) sparse += network.incidences(v).size() <= 5 ? 1 : 0;
  return 10 * sparse < network.size();
}

}  // namespace

ComponentSolver::SearchState::SearchState(CostFunctionNetwork network, std::vector<Label> hint,
                                          WorkCounter& counter)
    : root(std::make_shared<const Stage>(std::move(network), counter)),
      dual(root->network, root->regions),
      best(root->network, std::move(hint)) {}

// The best labeling survives the pruning, for the local searches to start from.
void ComponentSolver::SearchState::ascend(int iterations, WorkCounter& counter) {
  gap_when_pruned = best.energy() - dual.bound;
  const double cutoff = best.energy() + 1e-9 * (1 + best.energy());
  if (rounds++ == 0) ascent.attach(root->network, root->regions, dual, counter);
  for (int i = 0; i < iterations && dual.bound < infinity; ++i) ascent.iterate(cutoff, counter);
  if (dual.bound < infinity) ascent.attach(root->network, root->regions, dual, counter);
  if (dual.bound < infinity) best.recombine(ascent.decode(infinity, counter), counter);
}

ComponentSolver::ComponentSolver(CostFunctionNetwork network, std::vector<Label> hint,
                                 const SearchResources& resources, WorkCounter& counter)
    : resources_(resources),
      state_(std::make_unique<SearchState>(std::move(network), std::move(hint), counter)) {
  incumbent_.raise_bound(0);
  update_incumbent();
}

double ComponentSolver::bound() const {
  if (closed_) return energy();
  return std::min(energy(), std::max(incumbent_.lower_bound(), nested_ ? nested_->bound() : -infinity));
}

double ComponentSolver::elimination_work() const {
  return nested_             ? nested_->elimination_work()
         : state_->portfolio ? state_->portfolio->elimination_work()
                             : infinity;
}

void ComponentSolver::advance(double work, OptimalityTolerance tolerance, WorkCounter& counter) {
  credit_ += work;
  while (credit_ > 0 && !closed_) {
    const double start = counter.work_done();
    const bool delegates = nested_ || state_->portfolio;
    try {
      nested_             ? nested_->advance(credit_, tolerance, counter)
      : state_->portfolio ? run_portfolio(tolerance, counter)
                          : run_ascent(tolerance, counter);
    } catch (const Interrupted&) {
      update_incumbent();
      throw;
    }
    update_incumbent();
    credit_ =
        delegates ? 0 : credit_ - (counter.work_done() - start);  // delegates count their work themselves
    closed_ = (nested_ && nested_->is_closed()) || bound() >= energy() - tolerance.amount;
  }
  if (closed_) state_.reset();
}

void ComponentSolver::update_incumbent() {
  if (!state_) return;
  incumbent_.raise_bound(
      std::max(state_->dual.bound, state_->portfolio ? state_->portfolio->bound() : -infinity));
  incumbent_.update(state_->best.labels(), state_->best.energy());
}

void ComponentSolver::run_ascent(OptimalityTolerance tolerance, WorkCounter& counter) {
  SearchState& state = *state_;
  const double before = state.dual.bound;
  state.ascend(static_cast<int>(std::min<Index>(2 + state.rounds, 8)), counter);
  const double gap = state.best.energy() - state.dual.bound;
  if (state.dual.bound == infinity || gap <= tolerance.amount) return;
  if (state.ascent.live_fraction() < 0.5) return shrink(resources_.table_limit, counter);
  // Presolve adopts the reparameterized costs, which are dense. Backtracking needs the original sparse costs,
  // so it runs first where there is little to eliminate.
  if (state.rounds == 1)
    state.backtracks = resources_.options.tree_search && is_dense(state.root->network) &&
                       Backtracking::is_applicable(state.root->network, resources_.memory);
  const double gain = state.dual.bound - before;
  if (gain > (state.backtracks ? 0.2 * gap : 0.03 * std::min(gap, state.dual.bound)) &&
      state.rounds < max_ascent_rounds)
    return;
  if (state.backtracks) resources_.table_limit = std::max(resources_.table_limit, default_table_limit);
  if (resources_.table_limit < default_table_limit) return shrink(default_table_limit, counter);
  if (state.ascent.live_fraction() < 0.85) return shrink(resources_.table_limit, counter);
  SearchResources remaining = resources_;
  remaining.memory -= 3 * state.root->estimate_memory_bytes();
  state.portfolio = std::make_unique<Portfolio>(state.root, state.dual, remaining);
  state.trial_table_limit = resources_.table_limit;
  state.next_trial = 150 * state.root->estimate_memory_bytes();
}

void ComponentSolver::run_portfolio(OptimalityTolerance tolerance, WorkCounter& counter) {
  SearchState& state = *state_;
  state.portfolio->advance(credit_, tolerance, state.best, counter);
  state.portfolio_work += credit_;
  if (state.portfolio->bound() >= state.best.energy() - tolerance.amount) return;
  const auto gap = [&] { return state.best.energy() - state.dual.bound; };
  state.ascent_credit =
      std::min(state.ascent_credit, 0.0) + (state.is_ascent_profitable ? 0.3 : 0.03) * credit_;
  // A much smaller gap almost always removes labels.
  while (gap() > tolerance.amount && (gap() < 0.7 * state.gap_when_pruned ||
                                      (state.ascent_credit > 0 && (state.rounds < max_rounds ||
                                                                   gap() < 0.999 * state.gap_when_pruned)))) {
    const double start = counter.work_done();
    state.ascend(4, counter);
    state.ascent_credit -= counter.work_done() - start;
    state.is_ascent_profitable = gap() < 0.98 * state.gap_when_pruned;
  }
  if (state.dual.bound == infinity) return;
  if (state.ascent.live_fraction() < 0.6) return shrink(resources_.table_limit, counter);
  if (state.portfolio_work >= state.next_trial && state.portfolio->estimate_backtracking_horizon() > 30 &&
      try_larger_tables(counter))
    shrink(state.trial_table_limit, counter);
}

// Eliminating more variables leaves larger tables that overlap more, which tightens the relaxation. A restart
// is profitable if that closes a fifth of the gap, and nearly as much as the search has closed.
bool ComponentSolver::try_larger_tables(WorkCounter& counter) {
  SearchState& state = *state_;
  const CostFunctionNetwork& network = state.root->network;
  const double start = counter.work_done();
  state.trial_table_limit *= 4;
  state.next_trial = infinity;
  const double bytes =
      3 * state.root->estimate_memory_bytes() + 16.0 * state.trial_table_limit * network.size();
  if (state.trial_table_limit > max_table_limit ||
      bytes > Portfolio::reserved_memory_fraction * resources_.memory)
    return false;
  PresolveResult presolved =
      presolve(network, state.dual.get_network_costs(network, state.root->regions), state.dual.bound,
               {.table_limit = state.trial_table_limit, .hint = state.best.labels()}, counter);
  if (presolved.network.size() == 0) return true;
  const double gap = state.best.energy() - state.dual.bound;
  const double needed = std::max(0.2 * gap, 0.8 * (state.portfolio->bound() - state.dual.bound));
  if (presolved.network.size() < network.size()) {
    SearchState trial(std::move(presolved.network), std::move(presolved.hint), counter);
    for (double gain = infinity;
         trial.rounds < 10 && 8 * gain > state.dual.bound + needed - trial.dual.bound;) {
      const double before = trial.dual.bound;
      trial.ascend(4, counter);
      if (trial.dual.bound >= state.dual.bound + needed) return true;
      gain = trial.dual.bound - before;
    }
  }
  state.next_trial = state.portfolio_work + 10 * (counter.work_done() - start);
  return false;
}

void ComponentSolver::shrink(int table_limit, WorkCounter& counter) {
  update_incumbent();
  SearchState& state = *state_;
  state.portfolio.reset();
  const CostFunctionNetwork& network = state.root->network;
  std::vector<double> costs = state.dual.get_network_costs(network, state.root->regions);
  state.dual.costs = std::vector<double>();
  PresolveResult presolved = presolve(network, std::move(costs), state.dual.bound,
                                      {.table_limit = table_limit, .hint = state.best.labels()}, counter);
  state_.reset();
  SearchResources remaining = resources_;
  remaining.memory -= presolved.postsolve.estimate_memory_bytes();
  remaining.table_limit = table_limit;
  nested_ = std::make_unique<NetworkSolver>(std::move(presolved), remaining, counter);
}

}  // namespace factorloom::search::bnb
