#include "normalization.hpp"

#include <algorithm>

#include "energy_statistics.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace {

constexpr double min_unit = 0x1p-12;
constexpr double max_smallest_cost = 0x1p30;
constexpr double max_offset_ratio = 0x1p14;  // of the mean minimum of a term to the unit

// Returns 0 for a term that forbids every labeling.
double find_offset(std::span<const double> energies) {
  const double minimum = std::ranges::min(energies);
  return minimum < infinity ? minimum : 0;
}

// Calls `visit(row)` with a scratch copy of the unaries of each site.
template <class Visit>
void for_each_unary_row(const Unaries& unaries, Visit&& visit) {
  const Index width = unaries.block.label_count();
  std::vector<double> rows;
  for (Index first = 0; first < unaries.energies.size(); first += std::ssize(rows)) {
    rows.resize(std::min((1 + 4096 / width) * width, unaries.energies.size() - first));
    unaries.energies.read(first, rows);
    for (Index offset = 0; offset < std::ssize(rows); offset += width)
      visit(std::span(rows).subspan(offset, width));
  }
}

// Calls `visit(weight * minimum)` for every factor of a group of tables.
template <class Visit>
void for_each_table_offset(const Group& group, const Table& table, Visit&& visit) {
  const double shared_offset = table.is_shared() ? find_offset(table.energies(0)) : 0;
  if (table.is_shared() && shared_offset == 0) return;
  group.scopes.for_each([&](Index factor, Scope) {
    visit(group.weight(factor) * (table.is_shared() ? shared_offset : find_offset(table.energies(factor))));
  });
}

// Returns the sum of the absolute minima of the unaries and tables.
double sum_offset_magnitudes(const Model& model) {
  double magnitude = 0;
  double negative = 0;
  const auto add_offset = [&](double offset) {
    magnitude += std::abs(offset);
    negative += std::min(0.0, offset);
  };
  for (const Unaries& unaries : model.unaries())
    for_each_unary_row(unaries, [&](std::span<double> row) { add_offset(find_offset(row)); });
  for (const Group& group : model.groups()) {
    if (const auto* table = group.potential->as<Table>()) for_each_table_offset(group, *table, add_offset);
  }
  require(negative > -infinity,
          "the sum of the model's negative energies overflows a double; scale them down");
  return magnitude;
}

// Returns the power of two by which to multiply the energies. Only MAP and its variants allow one.
double choose_multiplier(const EnergyStatistics& statistics, Task task) {
  if (get_semiring(task) == Semiring::sum || !statistics.covers_all_groups || statistics.scale.total == 0)
    return 1;
  if (statistics.scale.unit < min_unit) {
    const int headroom = 900 - std::ilogb(std::max(1.0, statistics.max_magnitude));
    return std::ldexp(1, std::max(0, std::min(-std::ilogb(statistics.scale.unit), headroom)));
  }
  return statistics.min_magnitude > max_smallest_cost ? std::ldexp(1, -std::ilogb(statistics.min_magnitude))
                                                      : 1;
}

double estimate_copy_bytes(const Model& model, double multiplier) {
  Index values = 0;
  for (const Unaries& unaries : model.unaries()) values += unaries.energies.size();
  for (const Group& group : model.groups()) {
    if (group.scopes.list() != nullptr) values += group.scopes.total_arity() + 3 * group.scopes.size();
    if (const auto* table = group.potential->as<Table>()) {
      values += table->entry_count();
    } else if (multiplier != 1) {
      values += group.scopes.factor_index_bound();
    }
  }
  return sizeof(double) * static_cast<double>(values);
}

// The energy of the copy is multiplier * (energy - offset).
class NormalizedModel {
 public:
  NormalizedModel(const Model& original, double multiplier) : model_(original), multiplier_(multiplier) {
    for (const Unaries& unaries : original.unaries()) {
      std::vector<double> energies;
      energies.reserve(unaries.energies.size());
      for_each_unary_row(unaries, [&](std::span<double> row) {
        offset_ += normalize_term(row);
        energies.append_range(row);
      });
      model_.set_unaries(unaries.block, std::move(energies));
    }
    for (const Group& group : original.groups()) {
      if (const auto* table = group.potential->as<Table>()) {
        for_each_table_offset(group, *table, [&](double offset) { offset_ += offset; });
        model_.set_potential(group.id,
                             table->transform([&](std::span<double> term) { normalize_term(term); }));
      } else if (multiplier != 1) {
        std::vector<double> weights(std::max(group.scopes.factor_index_bound(), group.weights.size()));
        for (Index factor = 0; factor < std::ssize(weights); ++factor)
          weights[factor] = multiplier * group.weight(factor);
        model_.set_weights(group.id, std::move(weights));
      }
    }
  }

  const Model& model() const { return model_; }

  Control make_control(const Run& run, double copy_bytes) const {
    Control control = run.nested();
    control.parent = nullptr;  // the copy has a scale of its own
    control.memory_limit = std::max(1.0, run.control().memory_budget() - copy_bytes);
    if (!control.progress) return control;
    control.progress = [this, &run](Progress progress) {
      progress.energy = restore_energy(progress.energy);
      progress.lower_bound = restore_energy(progress.lower_bound);
      run.report(progress);
    };
    return control;
  }

  Result restore_result(Result result) const {
    result.energy = restore_energy(result.energy);
    result.lower_bound = result.status == Status::exact ? -infinity : restore_energy(result.lower_bound);
    for (double& energy : result.min_marginals.flat()) energy = restore_energy(energy);
    if (result.log_z) result.log_z = -restore_energy(-*result.log_z);
    result.log_z_lower = -restore_energy(-result.log_z_lower);
    result.log_z_upper = -restore_energy(-result.log_z_upper);
    return result;
  }

 private:
  double normalize_term(std::span<double> energies) const {
    const double offset = find_offset(energies);
    for (double& energy : energies) energy = multiplier_ * energy - multiplier_ * offset;
    return offset;
  }
  double restore_energy(double energy) const {
    return std::isfinite(energy) ? energy / multiplier_ + offset_ : energy;
  }

  Model model_;
  double multiplier_;
  double offset_ = 0;
};

}  // namespace

bool needs_normalization(const Run& run) {
  if (run.is_nested()) return false;
  const auto statistics = get_energy_statistics(run.model());
  const double max_offset = max_offset_ratio * statistics->scale.unit;
  const bool may_have_offset = statistics->max_magnitude > max_offset || statistics->may_overflow();
  return (may_have_offset && sum_offset_magnitudes(run.model()) > max_offset * statistics->term_count) ||
         choose_multiplier(*statistics, run.query().task) != 1;
}

Verdict plan_normalized(const Solver& solver, const Run& run) {
  const double multiplier = choose_multiplier(*get_energy_statistics(run.model()), run.query().task);
  const double copy_bytes = estimate_copy_bytes(run.model(), multiplier);
  if (copy_bytes > run.control().memory_budget())
    return Verdict{.fit = Fit::approximate, .memory = copy_bytes};
  const auto copy = std::make_shared<const NormalizedModel>(run.model(), multiplier);
  const Control planning_control = copy->make_control(run, copy_bytes);
  Verdict inner = solver.check_without_normalizing(Run(copy->model(), run.query(), planning_control));
  Verdict verdict{.fit = inner.fit,
                  .reason = inner.reason,
                  .memory = inner.memory + copy_bytes,
                  .work = inner.work,
                  .is_normalized = true};
  inner.revision = {};  // nothing edits the copy
  verdict.engine = [&solver, copy, copy_bytes, inner = std::move(inner)](const Run& current) {
    const Control control = copy->make_control(current, copy_bytes);
    return copy->restore_result(solver.solve(Run(copy->model(), current.query(), control), inner));
  };
  return verdict;
}

}  // namespace factorloom
