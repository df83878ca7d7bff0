#include "cardinality_relaxation.hpp"

#include "factorloom/factors/cardinality.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/matching.hpp"
#include "factorloom/solvers/qpbo.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "factorloom/solvers/trws.hpp"

namespace factorloom::dual {
namespace {

/// Returns the limits for the subproblem's solver, whose progress is not that of the entire model.
Control make_silent_control(const Run& run) {
  Control control = run.nested();
  control.progress = nullptr;
  return control;
}

}  // namespace

std::unique_ptr<CardinalityRelaxation> CardinalityRelaxation::find(const Run& run, double tolerance,
                                                                   SolverState& state) {
  const Group* largest = nullptr;
  for (const Group& group : run.model().groups()) {
    if (group.potential->as<Cardinality>() == nullptr || group.scopes.list() == nullptr ||
        group.scopes.size() != 1)
      continue;
    if (largest == nullptr || group.scopes.total_arity() > largest->scopes.total_arity()) largest = &group;
  }
  if (largest == nullptr) return nullptr;
  auto relaxation = std::make_unique<CardinalityRelaxation>(run, tolerance, state, *largest);
  return relaxation->choose_solver() ? std::move(relaxation) : nullptr;
}

CardinalityRelaxation::CardinalityRelaxation(const Run& run, double tolerance, SolverState& state,
                                             const Group& group)
    : run_(run),
      tolerance_(tolerance),
      state_(state),
      scope_((*group.scopes.list())[0]),
      label_(group.potential->as<Cardinality>()->label()),
      group_(static_cast<int>(&group - run.model().groups().data())),
      by_count_(group.potential->as<Cardinality>()->weighted_costs(
          group.weight(group.scopes.list()->number(0)), std::ssize(scope_))),
      count_bounds_(by_count_.size(), -infinity),
      unaries_(LabelLayout(run.model())) {
  for (const auto& [block, energies] : run.model().unaries()) {
    double* row = unaries_.flat().data() + unaries_.layout().offset(block.first);
    for (Index i = 0; i < energies.size(); ++i) row[i] += energies[i];
  }
  lagrangian_unaries_ = unaries_;
  copy_model(group);
}

// The blocks stay as they are, so that a solver still sees a grid.
void CardinalityRelaxation::copy_model(const Group& left_out) {
  const Model& model = run_.model();
  const LabelLayout& layout = lagrangian_unaries_.layout();
  const auto add_block = [&](const Shape& shape, const Shape& labels) {
    const Block block = subproblem_.add_block(shape, labels);
    const auto rows =
        lagrangian_unaries_.flat().subspan(layout.offset(block.first), block.size() * block.label_count());
    subproblem_.set_unaries(block, Array::borrow(rows));
  };
  const auto add_variables_up_to = [&](Variable end) {
    for (Variable first = subproblem_.variable_count(), next = first; first < end; first = next) {
      while (next < end && layout.label_count(next) == layout.label_count(first)) ++next;
      add_block(next - first, layout.label_count(first));
    }
  };
  for (const Block& block : model.blocks()) {
    add_variables_up_to(block.first);
    add_block(block.shape, block.labels);
  }
  add_variables_up_to(model.variable_count());
  for (const Group& group : model.groups()) {
    if (&group != &left_out) subproblem_.add(group.scopes, group.potential, group.weights);
  }
}

bool CardinalityRelaxation::choose_solver() {
  const Query query{.evidence = run_.query().evidence};
  const auto accepts = [&](std::unique_ptr<Solver> solver) {
    solver_ = std::move(solver);
    verdict_ = solver_->check(subproblem_, query, make_silent_control(run_));
    return verdict_.fit != Fit::unsupported;
  };
  return accepts(std::make_unique<GraphCut>()) || accepts(std::make_unique<Matching>()) ||
         accepts(std::make_unique<TreeBp>()) ||
         accepts(std::make_unique<Trws>(TrwsOptions{.iterations = 30}));
}

std::pair<CardinalityRelaxation::Point, double> CardinalityRelaxation::solve_subproblem() {
  const Query query{.evidence = run_.query().evidence};
  double reported = -infinity;
  Control control = run_.nested();
  control.progress = [&](const Progress& progress) { reported = progress.lower_bound; };
  const Run run(subproblem_, query, control);
  if (!verdict_.reusable) verdict_ = solver_->check(run);
  Result result = verdict_.fit == Fit::unsupported ? Result() : solver_->solve(run, verdict_);
  if (!result.has_answer()) return {{}, result.lower_bound};
  // A bound that nearly equals the energy has been rounded up to it, which is too much once the multiplier is
  // subtracted.
  if (!is_exact() && result.status == Status::exact) {
    const double gap_tolerance = run.scale().get_tolerance(result.energy);
    result.lower_bound = std::clamp(reported, result.energy - gap_tolerance, result.energy);
  }
  const Index count = std::ranges::count(scope_, label_, [&](Variable v) { return result.labels[v]; });
  if (by_count_[count] < infinity) state_.update_incumbent(result.labels);
  return {{std::move(result.labels), static_cast<double>(count), result.energy}, result.lower_bound};
}

double CardinalityRelaxation::compute_bound(double multiplier) {
  std::ranges::copy(unaries_.flat(), lagrangian_unaries_.flat().begin());
  for (const Variable v : scope_) lagrangian_unaries_[v][label_] += multiplier;
  state_.count_iteration();
  return solve_subproblem().second;
}

// The relaxation of a binary pairwise model has an optimum in which the variables without a persistent label
// are one half.
std::pair<CardinalityRelaxation::Point, double> CardinalityRelaxation::relax_subproblem() {
  const auto [labels, bound] =
      persistent_labels(subproblem_, run_.query().evidence, make_silent_control(run_));
  if (!std::isfinite(bound)) return {{}, bound};
  double count = 0;
  for (const Variable v : scope_) count += labels[v] < 0 ? 0.5 : labels[v] == label_ ? 1 : 0;
  return {{{}, count, bound}, bound};
}

// Returns a multiplier that changes the labels of a sizable fraction of the variables.
double CardinalityRelaxation::compute_initial_step() const {
  std::vector<double> margins;
  const Index stride = 1 + std::ssize(scope_) / 1000;
  for (Index p = 0; p < std::ssize(scope_); p += stride) {
    const std::span<const double> costs = unaries_[scope_[p]];
    const double margin = std::abs(costs[label_] - costs[label_ > 0 ? 0 : costs.size() - 1]);
    if (margin > 0 && margin < infinity) margins.push_back(margin);
  }
  std::ranges::sort(margins);
  return margins.empty() ? run_.scale().unit : margins[margins.size() / 2] / 4;
}

void CardinalityRelaxation::raise_count_bounds(double bound, double multiplier) {
  for (Index count = 0; count < std::ssize(count_bounds_); ++count)
    count_bounds_[count] = std::max(count_bounds_[count], bound - multiplier * count);
}

void CardinalityRelaxation::raise_to_min_line(const std::array<Line, 2>& lines) {
  for (Index count = 0; count < std::ssize(count_bounds_); ++count)
    count_bounds_[count] = std::max(count_bounds_[count], std::min(lines[0].at(count), lines[1].at(count)));
  state_.raise_bound(std::min(state_.energy(), find_min_bound_count().second));
}

std::pair<Index, double> CardinalityRelaxation::find_min_bound_count() const {
  std::pair<Index, double> minimum(0, infinity);
  for (Index count = 0; count < std::ssize(count_bounds_); ++count) {
    if (const double bound = count_bounds_[count] + by_count_[count]; bound < minimum.second)
      minimum = {count, bound};
  }
  return minimum;
}

// A cost that is not convex is searched one convex interval at a time, always where the bound is smallest.
// Once that is in a solved interval, the bound is at least that of the relaxation.
CardinalityRelaxation::Bracket CardinalityRelaxation::search() {
  constexpr int max_intervals = 12;
  const bool by_roof_dual = !is_exact() && subproblem_.common_label_count() == 2;
  enum class State : std::uint8_t { untried, tried, solved };
  std::vector<State> states(by_count_.size());
  std::pair<Bracket, ConvexCost> best;
  Index count = std::ranges::min_element(by_count_) - by_count_.begin();
  if (by_count_[count] == infinity) state_.raise_bound(infinity);
  for (int restriction = 0;
       restriction < max_intervals && states[count] == State::untried && !state_.must_stop(); ++restriction) {
    cost_ = ConvexCost::find_convex_interval(by_count_, count);
    const Bracket relaxed = by_roof_dual ? search_from(unaries_, 0, Goal::roof_dual) : Bracket();
    Bracket bracket = search_from(unaries_, relaxed.multiplier, Goal::model);
    const bool solved = relaxed.closed || (bracket.closed && is_exact());
    std::fill_n(&states[cost_.low], cost_.costs.size(), solved ? State::solved : State::tried);
    if (restriction == 0 || bracket.bound < best.first.bound) best = {std::move(bracket), cost_};
    count = find_min_bound_count().first;
    solved_relaxation_ = states[count] == State::solved;
  }
  cost_ = std::move(best.second);
  return std::move(best.first);
}

CardinalityRelaxation::Bracket CardinalityRelaxation::search_within(const LabelTable& unaries,
                                                                    double multiplier) {
  return search_from(unaries, multiplier, Goal::restriction);
}

// Kelley's cutting planes in one dimension. Each solution is a line above the dual, and the next multiplier
// is the best one for the two lines that bracket it.
CardinalityRelaxation::Bracket CardinalityRelaxation::search_from(const LabelTable& unaries,
                                                                  double multiplier, Goal goal) {
  constexpr int max_solves = 50;
  // A count is the best one for the multipliers between these slopes.
  const auto slope_before = [&](const Point& point) {
    return cost_.slope(static_cast<Index>(std::ceil(point.count)) - 1);
  };
  const auto slope_after = [&](const Point& point) { return cost_.slope(static_cast<Index>(point.count)); };
  const double tolerance = goal == Goal::restriction ? 10 * tolerance_ : tolerance_;
  std::ranges::copy(unaries.flat(), lagrangian_unaries_.flat().begin());
  Bracket bracket{.multiplier = multiplier};
  auto& [lower, upper, best_multiplier, best_bound, closed] = bracket;
  double best_value = -infinity;
  double step = multiplier == 0 ? compute_initial_step() : std::abs(multiplier) / 8;
  for (int solve = 0; solve < max_solves && !closed && !state_.must_stop(); ++solve) {
    for (const Variable v : scope_) lagrangian_unaries_[v][label_] = unaries[v][label_] + multiplier;
    auto [point, subproblem_bound] = goal == Goal::roof_dual ? relax_subproblem() : solve_subproblem();
    const double rest = cost_.compute_lagrangian_minimum(-multiplier);
    const double rounding =
        16 * std::numeric_limits<double>::epsilon() * std::abs(multiplier) * std::ssize(scope_);
    best_bound = std::max(best_bound, subproblem_bound + rest - rounding);
    state_.count_iteration();
    if (goal != Goal::restriction) raise_count_bounds(subproblem_bound - rounding, multiplier);
    state_.raise_bound(goal == Goal::restriction ? -infinity : find_min_bound_count().second);
    if (point.energy == infinity) break;
    if (point.energy + rest > best_value)
      std::tie(best_value, best_multiplier) = std::pair(point.energy + rest, multiplier);

    const double target_multiplier = std::max(slope_before(point), std::min(multiplier, slope_after(point)));
    point.energy -= multiplier * point.count;
    (target_multiplier < multiplier ? lower : upper) = std::move(point);
    const bool bracketed = lower.energy < infinity && upper.energy < infinity;
    if (target_multiplier == multiplier || (bracketed && lower.count >= upper.count)) {
      closed = true;
    } else if (!bracketed) {
      multiplier = std::clamp(target_multiplier, multiplier - step, multiplier + step);
      step *= 3;
    } else {
      const double crossing = (lower.energy - upper.energy) / (upper.count - lower.count);
      multiplier = std::max(slope_before(lower), std::min(crossing, slope_after(upper)));
      const double upper_bound =
          std::min(lower.energy + multiplier * lower.count, upper.energy + multiplier * upper.count) +
          cost_.compute_lagrangian_minimum(-multiplier);
      closed = upper_bound - best_value <= std::max(tolerance * state_.get_magnitude(best_value), rounding);
    }
  }
  return bracket;
}

}  // namespace factorloom::dual
