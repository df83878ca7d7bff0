#include "resource_plan.hpp"

#include <algorithm>
#include <set>

#include "expectation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "kernel_messages.hpp"

namespace factorloom::mean_field {
namespace {

template <class Visit>
void for_each_arc(const Regions& regions, const Visit& visit) {
  for (const KernelArc& arc : regions.within.arcs()) visit(arc);
  for (const KernelArc& arc : regions.between.arcs()) visit(arc);
}

bool should_use_float(const Model& model, MeanFieldOptions::Precision precision, bool is_filtered) {
  if (precision != MeanFieldOptions::Precision::automatic)
    return precision == MeanFieldOptions::Precision::float32;
  const bool fits = std::ranges::all_of(model.groups(), [](const Group& group) {
    return as_gaussian_pairs(group) == nullptr || as_gaussian_pairs(group)->fits_float();
  });
  const bool float_unaries =
      !model.unaries().empty() &&
      std::ranges::all_of(model.unaries(), [](const Unaries& u) { return u.energies.is_float(); });
  return fits && (is_filtered || (float_unaries && model.total_label_count() > 1 << 20));
}

// Returns the bytes for the regions' unaries that cannot be read in place.
double estimate_unary_bytes(const Run& run, const Regions& regions, bool uses_float) {
  const Model& model = run.model();
  const bool has_no_extra_unaries =
      run.query().evidence.empty() && std::ranges::none_of(model.groups(), [](const Group& group) {
        return group.scopes.list() != nullptr &&
               (group.scopes.list()->arity == 1 || !group.scopes.list()->ends.empty());
      });
  double bytes = 0;
  for (const Block& block : regions.blocks) {
    const auto unaries = std::ranges::find(model.unaries(), block, &Unaries::block);
    const bool is_unmodified = has_no_extra_unaries && unaries != model.unaries().end();
    const bool in_place = is_unmodified && (uses_float ? unaries->energies.contiguous<float>() != nullptr
                                                       : unaries->energies.contiguous<double>() != nullptr);
    const double values = static_cast<double>(block.size()) * block.label_count();
    bytes += values * ((is_unmodified ? 0 : 8) +
                       (!in_place && (is_unmodified || uses_float) ? (uses_float ? 4 : 8) : 0));
  }
  return bytes;
}

}  // namespace

ResourcePlan::ResourcePlan(const Run& run, const MeanFieldOptions& options, Index extra_arrays)
    : run_(run), regions_(run.model()) {
  const Model& model = run.model();
  const bool convergent = options.schedule == MeanFieldOptions::Schedule::convergent;
  const bool has_sparse = std::ranges::any_of(model.groups(), is_sparse);
  const ExpectationCost sparse = estimate_expectation_cost(model, options.schedule);
  const double values = static_cast<double>(model.total_label_count());
  work_ = sparse.work + values;
  bool has_within = false;
  bool has_between = false;
  for_each_arc(regions_, [&](const KernelArc& arc) {
    is_filtered_ |= arc.factor->kernel().filtering() != Filtering::exact;
    (arc.pairs->within_one_block() ? has_within : has_between) = true;
    work_ += arc.factor->kernel().cost(get_source_label_count(arc)).pass_work;
  });
  Index scalar_variables = model.variable_count();
  for (const Block& block : regions_.blocks) scalar_variables -= block.size();
  const bool has_field = has_sparse || has_between || scalar_variables > 0;
  uses_float_ = should_use_float(model, options.precision, is_filtered_);
  can_stream_ = !has_field && !convergent && options.self_messages && options.tolerance == 0 &&
                options.iterations > 0 && extra_arrays == 0;

  const Index arrays =
      extra_arrays + (can_stream_ ? 0 : 1) + (has_field ? 1 : 0) + (convergent && has_within ? 1 : 0);
  const Index tables = (scalar_variables > 0 ? 1 : 0) + (run.query().task == Task::marginals ? 1 : 0);
  array_bytes_ = values * (arrays * value_bytes() + tables * sizeof(double) + (sparse.may_forbid ? 4 : 0)) +
                 estimate_unary_bytes(run, regions_, uses_float_) +
                 4.0 * (model.variable_count() + scalar_variables);
  if (has_sparse)
    array_bytes_ += sparse.bytes + 2.3 * FactorGraph::memory(model, is_sparse) +
                    wide_factor_cost(model, Semiring::sum).bytes;
}

// A filter pass within a block lives for the entire run, and one between blocks for one message.
double ResourcePlan::memory() const {
  double bytes = array_bytes_;
  double max_temporary_bytes = 0;
  std::set<const KernelSettings*> counted;
  for_each_arc(regions_, [&](const KernelArc& arc) {
    const GaussianKernel::Cost cost = arc.factor->kernel().cost(get_source_label_count(arc));
    if (counted.insert(&arc.factor->kernel().settings()).second) bytes += cost.build_bytes;
    if (arc.pairs->within_one_block()) {
      bytes += cost.pass_values * value_bytes();
    } else {
      max_temporary_bytes = std::max(max_temporary_bytes, cost.pass_values * value_bytes());
    }
  });
  return bytes + max_temporary_bytes * std::min<Index>(thread_count(), regions_.size());
}

bool ResourcePlan::build_filters() const {
  constexpr double bytes_per_vertex = 80;  // while a lattice is built
  constexpr Index max_unpolled_sites = 1 << 16;
  const double limit = run_.control().memory_budget();
  double built = 0;
  const auto require_memory = [&](double bytes) {
    if (bytes <= limit) return;
    throw Refusal(fmt::format(
        "mean_field needs at least {}, above the memory limit of {}; narrow kernels make large lattices",
        format_bytes(bytes), format_bytes(limit)));
  };
  try {
    for_each_arc(regions_, [&](const KernelArc& arc) {
      const GaussianKernel& kernel = arc.factor->kernel();
      const Index channels = get_source_label_count(arc);
      built += kernel.cost(channels).build_bytes;
      kernel.filter([&](Index vertices) {
        require_memory(array_bytes_ + built +
                       vertices * (bytes_per_vertex + padded_stride<float>(channels) * value_bytes()));
        if (kernel.shape(0).size() > max_unpolled_sites) throw_if_interrupted(run_);
      });
    });
  } catch (const Interrupted&) {
    return false;
  }
  require_memory(memory() + built);
  return true;
}

}  // namespace factorloom::mean_field
