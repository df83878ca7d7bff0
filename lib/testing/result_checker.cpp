#include "result_checker.hpp"

#include <set>

#include "factorloom/kernels/random.hpp"
#include "factorloom/toolkit/enumeration.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom::testing {
namespace {

// Returns an equivalent model with one table on all variables.
Model tabulate_model(const Model& model) {
  const std::vector<Label> counts = model.label_counts();
  std::vector<Label> labels(counts.size());
  std::vector<double> energies;
  do {
    energies.push_back(model.energy(labels));
  } while (next_labeling(labels, counts));
  Model tabulated;
  std::vector<Variable> all;
  all.reserve(counts.size());
  for (const Label count : counts) all.push_back(tabulated.add_variable(count));
  tabulated.add_table(all, energies);
  return tabulated;
}

double find_min_term(const Model& model) {
  double min_term = 0;
  for (const auto& [block, energies] : model.unaries())
    min_term = std::min(min_term, energies.range().lowest);
  for (const Group& group : model.groups()) {
    group.scopes.for_each([&](Index factor, Scope scope) {
      const std::vector<Label> counts = model.label_counts(scope);
      std::vector<double> energies(static_cast<Index>(table_size(counts)));
      tabulate(*group.potential, factor, group.weight(factor), counts, energies.data());
      min_term = std::min(min_term, std::ranges::min(energies));
    });
  }
  return min_term;
}

void widen_tolerance(double energy, Tolerance& tolerance) {
  if (std::isfinite(energy)) tolerance.magnitude = std::max(tolerance.magnitude, 4 * std::abs(energy));
}

}  // namespace

Result Oracle::solve(const Query& query) {
  if (!tabulated_) tabulated_ = tabulate_model(model_);
  const Control control;
  return enumerate(Run(query.factor_marginals ? model_ : *tabulated_, query, control));
}

Tolerance Oracle::get_tolerance() {
  if (tolerance_) return *tolerance_;
  Tolerance& tolerance = tolerance_.emplace();
  const double min_term = find_min_term(model_);
  // Large positive costs cannot cancel, so they must not widen the tolerance of the small ones.
  if (min_term > -100) return tolerance;
  widen_tolerance(min_term, tolerance);
  const std::vector<Label> counts = model_.label_counts();
  std::vector<Label> labels(counts.size());
  Random random(0);
  for (int sample = 0; sample < 64; ++sample) {
    std::ranges::transform(counts, labels.begin(), [&](Label count) { return random.below(count); });
    for (const Group& group : model_.groups())
      widen_tolerance(group.potential->total_energy(group, labels), tolerance);
    widen_tolerance(model_.energy(labels), tolerance);
  }
  return tolerance;
}

void ResultChecker::compute_expected() {
  Query oracle_query = query_;
  if (query_.task == Task::samples) oracle_query.task = Task::marginals;
  expected_ = oracle_.solve(oracle_query);
  tolerance_ = oracle_.get_tolerance();
  widen_tolerance(expected_.energy, tolerance_);
}

void ResultChecker::check(const Result& result) {
  if (expected_.status == Status::unknown) compute_expected();
  const bool exact = result.status == Status::exact;
  const bool feasible = expected_.status == Status::exact;
  require(feasible || !exact, "the problem is infeasible, but the status is exact");
  require(!feasible || result.status != Status::infeasible,
          "the problem is feasible, but the status is infeasible");
  check_bounds(result);
  if (!result.has_answer()) return;
  if (result.log_z) require(!std::isnan(*result.log_z), "log Z is NaN");
  if (exact && result.log_z && expected_.log_z)
    tolerance_.require_equal(*result.log_z, *expected_.log_z, "log Z");

  switch (query_.task) {
    case Task::log_z:
      return require(result.log_z.has_value(), "there is no log Z");
    case Task::map:
      return check_labeling(result);
    case Task::min_marginals:
      return check_min_marginals(result);
    case Task::marginals:
      return check_marginals(result);
    case Task::samples:
      return check_samples(result);
    case Task::m_best:
      return check_m_best(result);
    case Task::marginal_map:
      return check_marginal_map(result);
  }
}

void ResultChecker::check_bounds(const Result& result) const {
  for (const double value : {result.energy, result.lower_bound, result.log_z_lower, result.log_z_upper})
    require(!std::isnan(value), "the energy or a bound is NaN");
  if (expected_.status == Status::exact && get_semiring(query_.task) == Semiring::min)
    tolerance_.require_at_most(result.lower_bound, expected_.energy, "the lower bound");
  if (expected_.log_z && result.status != Status::infeasible) {
    tolerance_.require_at_most(result.log_z_lower, *expected_.log_z, "the lower bound on log Z");
    tolerance_.require_at_most(*expected_.log_z, result.log_z_upper, "log Z against its upper bound");
  }
}

void ResultChecker::check_labeling(const Result& result) const {
  tolerance_.require_equal(result.energy, model_.energy(result.labels), "the energy of the labels");
  if (result.status == Status::exact) tolerance_.require_equal(result.energy, expected_.energy, "the energy");
}

void ResultChecker::check_min_marginals(const Result& result) const {
  check_labeling(result);
  require(result.min_marginals.size() == model_.variable_count(), "there are no min-marginals");
  if (result.status == Status::exact)
    tolerance_.require_equal(result.min_marginals.flat(), expected_.min_marginals.flat(), "a min-marginal");
  for (const double value : result.min_marginals.flat())
    require(value > -infinity, "a min-marginal is {}", value);
}

void ResultChecker::check_marginals(const Result& result) const {
  require(result.marginals.size() == model_.variable_count(), "there are no marginals");
  for (Variable v = 0; v < model_.variable_count(); ++v) {
    double sum = 0;
    for (const double probability : result.marginals[v]) {
      require(probability >= 0, "a marginal is {}", probability);
      sum += probability;
    }
    require(std::abs(sum - 1) < 1e-5, "the marginals of variable {} add up to {}", v, sum);
  }
  for (const auto [v, label] : query_.evidence)
    require(result.marginals[v][label] > 1 - 1e-6, "evidence was ignored");
  require(!query_.factor_marginals || result.factor_marginals.size() == model_.groups().size(),
          "there are no factor marginals");
  if (result.status != Status::exact) return;
  tolerance_.require_equal(result.marginals.flat(), expected_.marginals.flat(), "a marginal");
  for (Index g = 0; g < std::ssize(expected_.factor_marginals); ++g) {
    tolerance_.require_equal(result.factor_marginals[g], expected_.factor_marginals[g], "a factor marginal");
  }
}

void ResultChecker::check_samples(const Result& result) const {
  require(std::ssize(result.labelings) == query_.count, "there are {} samples; expected {}",
          result.labelings.size(), query_.count);
  const auto count = static_cast<double>(query_.count);
  LabelTable frequencies{LabelLayout(model_)};
  double first_frequency = 0;
  for (const auto& [labels, energy] : result.labelings) {
    require(energy < infinity, "a sample is forbidden");
    for (Variable v = 0; v < std::ssize(labels); ++v) frequencies[v][labels[v]] += 1 / count;
    if (labels == result.labelings[0].labels) first_frequency += 1 / count;
  }
  if (result.status != Status::exact) return;
  const auto compare = [&](double frequency, double p) {
    const double allowed =
        6 * std::sqrt(std::max(0.0, p * (1 - p)) / count) + 7 / count + tolerance_.get_margin(0);
    require(std::abs(frequency - p) <= allowed, "an event of probability {} has the sample frequency {}", p,
            frequency);
  };
  for (Index i = 0; i < std::ssize(frequencies.flat()); ++i)
    compare(frequencies.flat()[i], expected_.marginals.flat()[i]);
  compare(first_frequency, std::exp(-result.labelings[0].energy - *expected_.log_z));
}

void ResultChecker::check_m_best(const Result& result) const {
  std::set<std::vector<Label>> distinct;
  for (const Labeling& labeling : result.labelings) {
    require(labeling.energy < infinity && distinct.insert(labeling.labels).second,
            "a labeling is forbidden or repeated");
  }
  if (result.status != Status::exact) return;
  require(distinct.size() == expected_.labelings.size(), "there are {} labelings; expected {}",
          distinct.size(), expected_.labelings.size());
  for (Index i = 0; i < std::ssize(distinct); ++i)
    tolerance_.require_equal(result.labelings[i].energy, expected_.labelings[i].energy, "an energy");
}

void ResultChecker::check_marginal_map(const Result& result) const {
  require(std::ssize(result.labels) == model_.variable_count(), "there are no labels");
  Query clamped{.task = Task::log_z, .evidence = query_.evidence};
  for (const Variable v : query_.variables) clamped.evidence.push_back({v, result.labels[v]});
  if (result.status != Status::exact) return;
  tolerance_.require_equal(-*oracle_.solve(clamped).log_z, expected_.energy,
                           "the summed energy of the labels");
  tolerance_.require_equal(result.energy, expected_.energy, "the energy");
}

}  // namespace factorloom::testing
