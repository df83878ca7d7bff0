#include "factorloom/search/conditional_evaluator.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::search {
namespace {

// In nanoseconds: for a label's unary, and for one call of `Potential::energy` on top of its arity.
constexpr double work_per_label = 5;
constexpr double setup_work_per_byte = 1;
// The deadline is polled before each evaluation of a larger factor.
constexpr std::size_t max_unpolled_arity = 1000;

const Run& require_setup_time(const Run& run) {
  if (!has_time_for(run, setup_work_per_byte * ConditionalEvaluator::estimate_memory_bytes(run.model())))
    throw Interrupted{Stop::time};
  return run;
}

}  // namespace

double estimate_evaluation_time_ns(const Model& model) {
  double time_ns = 5.0 * model.variable_count();
  for (const Group& group : model.groups())
    time_ns += (group.scopes.pairs() != nullptr ? 10 : 3) * static_cast<double>(group.scopes.total_arity());
  return time_ns;
}

ConditionalEvaluator::ConditionalEvaluator(const Run& run, WorkCounter& counter)
    : labels(run.query().start),
      run_(require_setup_time(run)),
      counter_(counter),
      graph_(run.model(), 0),
      unaries_(gather_unaries(run.model(), run.query().evidence)) {
  const bool has_start = !labels.empty();
  labels.resize(unaries_.size());
  for (Variable v = 0; v < unaries_.size(); ++v) {
    if (!has_start || unaries_[v][labels[v]] == infinity) labels[v] = best_label(unaries_[v]);
  }
}

double ConditionalEvaluator::estimate_memory_bytes(const Model& model) {
  return FactorGraph::memory(model) + 8 * static_cast<double>(model.total_label_count()) +
         48.0 * model.variable_count();
}

double ConditionalEvaluator::estimate_sweep_time_ns(const Model& model) {
  double work = work_per_label * static_cast<double>(model.total_label_count());
  for (const Group& group : model.groups()) {
    const double copies = group.scopes.represented_count();
    group.scopes.for_each_representative([&](Index, Scope scope) {
      for (const Variable v : scope)
        work += copies * model.label_count(v) * (work_per_label + static_cast<double>(scope.size()));
    });
  }
  return work;
}

std::span<double> ConditionalEvaluator::compute_energies(Variable variable) {
  const auto unaries = unaries_[variable];
  const auto label_count = static_cast<Label>(unaries.size());
  energies_.assign(unaries.begin(), unaries.end());
  violation_counts_.assign(label_count, 0);
  counter_.add_work(work_per_label * label_count);
  for (const FactorGraph::Edge e : graph_.edges_of(variable)) {
    const FactorGraph::Factor f = graph_.factor_of(e);
    scope_labels_.clear();
    for (const Variable v : graph_.scope(f)) scope_labels_.push_back(labels[v]);
    counter_.add_work(label_count * (work_per_label + static_cast<double>(scope_labels_.size())));
    const bool is_high_arity = scope_labels_.size() > max_unpolled_arity;
    Label& label = scope_labels_[e - graph_.first_edge(f)];
    for (label = 0; label < label_count; ++label) {
      if (unaries[label] == infinity) continue;
      if (is_high_arity) throw_if_interrupted(run_);
      const double energy = graph_.energy(f, scope_labels_);
      if (!(energy > -infinity))
        fail("a {} factor gave an energy of {}", graph_.operations(f).potential().name(), energy);
      if (energy == infinity) {
        ++violation_counts_[label];
      } else {
        energies_[label] += energy;
      }
    }
  }
  min_violation_count_ = std::numeric_limits<Index>::max();
  for (Label l = 0; l < label_count; ++l) {
    if (unaries[l] < infinity) min_violation_count_ = std::min(min_violation_count_, violation_counts_[l]);
  }
  for (Label l = 0; l < label_count; ++l) {
    if (violation_counts_[l] > min_violation_count_) energies_[l] = infinity;
  }
  return energies_;
}

std::vector<Label> ConditionalEvaluator::find_constant_labeling() {
  Label max_label_count = 0;
  for (Variable v = 0; v < unaries_.size(); ++v)
    max_label_count = std::max(max_label_count, unaries_.layout().label_count(v));
  const double evaluation_work = estimate_evaluation_time_ns(run_.model());
  Labeling best{.energy = infinity};
  std::vector<Label> candidate(labels.size());
  for (Label label = 0; label < max_label_count; ++label) {
    counter_.add_work(evaluation_work);
    for (Variable v = 0; v < unaries_.size(); ++v)
      candidate[v] = label < std::ssize(unaries_[v]) && unaries_[v][label] < infinity ? label : labels[v];
    if (const double energy = run_.energy(candidate); energy < best.energy) best = {candidate, energy};
  }
  return best.labels;
}

}  // namespace factorloom::search
