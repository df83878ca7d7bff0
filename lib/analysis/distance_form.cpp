#include "factorloom/analysis/distance_form.hpp"

#include <algorithm>

#include "factorloom/analysis/pair_structure.hpp"
#include "factorloom/graph/grid_view.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

// Models with fewer table entries are solved quickly as they are, at full precision.
constexpr double min_converted_entries = 1e5;
// The tolerance, relative to the range of a table or to that of the median table, whichever is larger.
constexpr double table_precision = 3e-5;

// Returns the distance of the factor with the median range among the first few. Rounding may hide the
// distance in a table of smaller range.
std::optional<DistanceCost> find_typical_distance(const Model& model) {
  constexpr std::size_t sample_size = 32;
  const Label last = model.common_label_count() - 1;
  std::vector<std::pair<double, std::optional<OffsetDistance>>> sample;
  PairTables tables(model);
  for (const Group& group : model.groups()) {
    if (const auto* cost = group.potential->as<DistanceCost>()) {
      if ((*cost)(0, last) != 0) sample.emplace_back(std::abs((*cost)(0, last)), OffsetDistance{0, *cost});
      continue;
    }
    for_each_joining_factor(group, [&](Index factor, Scope scope) {
      if (sample.size() >= sample_size || scope.size() != 2 || !tables.load(group, factor, scope)) return;
      if (const double range = std::abs(tables.table()(0, last) - tables.table()(0, 0)); range > 0)
        sample.emplace_back(range, recognize_distance(tables.table(), table_precision));
    });
  }
  std::ranges::sort(sample, {}, [](const auto& table) { return table.first; });
  if (sample.empty() || !sample[sample.size() / 2].second) return {};
  return sample[sample.size() / 2].second->cost;
}

// The pairwise factors of a model, as multiples of one distance.
class WeightedPairs {
 public:
  WeightedPairs(const DistanceCost& typical, Label label_count)
      : unit{typical.norm, 1, typical.truncation},
        last_label_(label_count - 1),
        typical_range_(std::abs(typical(0, last_label_))) {}

  // Returns false if some factor has another form.
  bool read(const Model& model) {
    PairTables tables(model);
    bool fits = true;
    for (const Group& group : model.groups()) {
      const auto* cost = group.potential->as<DistanceCost>();
      const bool cost_fits = cost != nullptr && fit(*cost, 1);  // the first row determines a distance
      for_each_joining_factor(group, [&](Index factor, Scope scope) {
        fits = fits && scope.size() == 2 &&
               (cost != nullptr ? cost_fits
                                : !tables.load(group, factor, scope) || fit(tables.table(), last_label_ + 1));
        const double weight = group.weight(factor);
        fits = fits && weight * fitted_.weight >= 0 && weight * fitted_.weight < infinity;
        if (!fits) return;
        ends.insert(ends.end(), {std::min(scope[0], scope[1]), std::max(scope[0], scope[1])});
        weights.push_back(weight * fitted_.weight);
        constant += weight * fitted_.offset;
        error += std::abs(weight) * fitted_.error;
        has_tables |= cost == nullptr;
      });
    }
    return fits;
  }

  DistanceCost unit;
  std::vector<Variable> ends;  // of each pair, the lower variable first
  std::vector<double> weights;
  double constant = 0;
  double error = 0;  // bounds the difference from the model's energy, for any labeling
  bool has_tables = false;

 private:
  template <class Energies>
  bool fit(const Energies& table, Label row_count) {
    const Label last = last_label_;
    const double range = table(0, last) - table(0, 0);
    if (!std::isfinite(range)) return false;
    fitted_ = {.offset = table(0, 0), .weight = range / unit(0, last)};
    expected_.resize(2 * last + 1);
    for (Label d = -last; d <= last; ++d) expected_[last + d] = fitted_.offset + fitted_.weight * unit(d, 0);
    for (Label a = 0; a < row_count; ++a) {
      for (Label b = 0; b <= last; ++b)
        fitted_.error = std::max(fitted_.error, std::abs(table(a, b) - expected_[last + b - a]));
    }
    return fitted_.error <= table_precision * std::max(std::abs(range), typical_range_);
  }

  Label last_label_;
  double typical_range_;
  struct {
    double offset = 0;
    double weight = 0;
    double error = 0;
  } fitted_;
  std::vector<double> expected_;  // by the difference of the labels
};

// The converted model without its unaries, which is cached so that all solvers share one pass over the
// tables.
struct ConvertedFactors {
  Model model;
  double error = 0;
};

std::optional<ConvertedFactors> convert_factors(const Model& source) {
  const std::optional<DistanceCost> typical = find_typical_distance(source);
  if (!typical) return {};
  WeightedPairs pairs(*typical, source.common_label_count());
  if (!pairs.read(source)) return {};
  const std::optional<Shape> grid = infer_grid_shape(pairs.ends, source.variable_count());
  if (!grid && !pairs.has_tables) return {};

  Model model;
  const Block block = model.add_block(grid.value_or(source.variable_count()), source.common_label_count());
  if (grid) {
    const Shape::Point strides = grid->strides();
    std::vector<double> weights(grid->rank() * grid->size());
    for (std::size_t i = 0; i < pairs.weights.size(); ++i) {
      const Variable first = pairs.ends[2 * i];
      const Index axis = std::ranges::find(strides, pairs.ends[2 * i + 1] - first) - strides.begin();
      weights[axis * grid->size() + first] += pairs.weights[i];
    }
    model.add(neighbours(block), Distance(pairs.unit), std::move(weights));
  } else {
    model.add(listed(2, std::move(pairs.ends)), Distance(pairs.unit), std::move(pairs.weights));
  }
  if (const double constant = pairs.constant + constant_energy(source); constant != 0)
    model.add_constant(constant);
  return ConvertedFactors{std::move(model), pairs.error};
}

class DistanceForm {
 public:
  DistanceForm(const Model& source, const ConvertedFactors& factors)
      : model_(factors.model), error_(factors.error) {
    copy_unaries(source);
  }

  const Model& model() const { return model_; }

  Result solve(const Engine& engine, const Run& run) {
    if (std::exchange(has_run_, true)) copy_unaries(run.model());
    const Control control = run.nested();
    Result result = engine(Run(model_, run.query(), control));
    result.lower_bound -= error_;
    // An improvement that is smaller than `error_` may raise the energy of the source model.
    std::vector<Label> start = run.query().start;
    if (start.empty() || result.labels.empty()) return result;
    for (const auto [variable, label] : run.query().evidence) start[variable] = label;
    if (run.model().energy(start) < run.model().energy(result.labels)) result.labels = std::move(start);
    return result;
  }

 private:
  void copy_unaries(const Model& source) {
    model_.set_unaries(model_.blocks()[0], gather_unaries(source, {}).to_array());
  }

  Model model_;
  double error_;
  bool has_run_ = false;
};

}  // namespace

std::optional<Verdict> plan_in_distance_form(const Solver& solver, const Run& run) {
  const Model& model = run.model();
  const double labels = model.common_label_count();
  const auto factors = static_cast<double>(model.factor_count());
  const double memory = 8 * static_cast<double>(model.total_label_count()) + 32 * factors;
  const auto is_convertible = [](const Group& group) {
    return group.scopes.list() != nullptr &&
           (!is_structured(group) || group.potential->as<DistanceCost>() != nullptr);
  };
  if (run.query().task != Task::map || labels < 3 || labels * labels > PairTables::max_entries ||
      labels * labels * factors < min_converted_entries || memory > run.control().memory_budget() / 4 ||
      !std::ranges::all_of(model.groups(), is_convertible)) {
    return {};
  }
  const auto converted = model.get_cached<std::optional<ConvertedFactors>>(
      Dependency::factors, [&] { return convert_factors(model); });
  if (!*converted) return {};

  const auto form = std::make_shared<DistanceForm>(model, **converted);
  Verdict verdict = solver.check(form->model(), run.query(), run.nested());
  if (verdict.fit == Fit::unsupported) return {};
  verdict.memory += memory;
  verdict.engine = [form, engine = std::move(verdict.engine)](const Run& started) {
    return form->solve(engine, started);
  };
  return verdict;
}

}  // namespace factorloom
