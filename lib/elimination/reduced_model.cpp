#include "factorloom/elimination/reduced_model.hpp"

#include <algorithm>
#include <deque>

#include "factorloom/error.hpp"
#include "factorloom/graph/csr_graph.hpp"
#include "factorloom/toolkit/interruptible_scope.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {

double count_table_entries(const Model& model) {
  auto entries = static_cast<double>(model.total_label_count());
  for (const Group& group : model.groups()) {
    const double copies = group.scopes.represented_count();
    const bool is_table = group.potential->as<Table>() != nullptr;
    group.scopes.for_each_representative([&](Index factor, Scope scope) {
      double size = 1;
      for (const Variable v : scope) size *= model.label_count(v);
      if (!is_table && size > most_enumerated) {
        throw Refusal(model.describe(group, factor, scope) + " is too large to tabulate");
      }
      entries += copies * size;
    });
  }
  return entries;
}

double estimate_table_bytes(const Run& run) {
  const Model& model = run.model();
  return (run.query().factor_marginals ? 40 : 24) * count_table_entries(model) +
         700.0 * model.variable_count() + 300 * static_cast<double>(model.factor_count());
}

double estimate_setup_work(const Model& model) {
  double pairs = 0;
  for (const Group& group : model.groups()) {
    const double copies = group.scopes.represented_count();
    group.scopes.for_each_representative([&](Index, Scope scope) {
      pairs += copies * static_cast<double>(std::ssize(scope) * (std::ssize(scope) - 1)) / 2;
    });
  }
  return 500 * static_cast<double>(model.variable_count() + model.factor_count()) + 700 * pairs;
}

ReducedModel::ReducedModel(const Run& run, Tabulation tabulation)
    : unaries_(gather_unaries(run.model(), run.query().evidence)), labels_(run.model().variable_count()) {
  // A small model is reduced under any limit, so that its result does not depend on the load of the machine.
  std::optional<InterruptibleScope> interruptible;
  if (run.model().variable_count() + run.model().factor_count() > 1 << 13 ||
      count_table_entries(run.model()) > 1 << 17)
    interruptible.emplace(run);
  terms_.reserve(variable_count() + run.model().factor_count());
  for (Variable v = 0; v < variable_count(); ++v) {
    if (v % 1024 == 0) check_planning_deadline();
    labels_[v].reserve(unaries_[v].size());
    for (Label l = 0; l < std::ssize(unaries_[v]); ++l) {
      if (unaries_[v][l] < infinity) labels_[v].push_back(l);
    }
    infeasible_ |= labels_[v].empty();
    terms_.push_back({.table = unaries_[v].data(), .axes = {{v, 1}}});
  }
  add_factors(run, tabulation);
  if (!infeasible_) propagate(run);
  if (infeasible_) return;
  for (Index t = 0; t < std::ssize(terms_); ++t) {
    if (t % 1024 == 0) check_planning_deadline();
    drop_axes(terms_[t], terms_[t].group < 0 || terms_[t].table == nullptr || run.query().factor_marginals);
  }
}

const double* ReducedModel::get_table(const Group& group, Index factor, std::span<const Label> label_counts) {
  const Potential& potential = *group.potential;
  const double weight = group.weight(factor);
  if (const auto* table = potential.as<Table>(); table != nullptr && weight == 1)
    return table->energies(factor).data();
  if (potential.varies_by_factor() || last_table_.potential != &potential || last_table_.weight != weight ||
      !std::ranges::equal(last_table_.label_counts, label_counts)) {
    Buffer<double> entries(static_cast<Index>(table_size(label_counts)));
    tabulate(potential, factor, weight, label_counts, entries.data());
    tabulated_.push_back(std::move(entries));
    last_table_.potential = &potential;
    last_table_.weight = weight;
    last_table_.label_counts.assign_range(label_counts);
  }
  return tabulated_.back().data();
}

void ReducedModel::add_factors(const Run& run, Tabulation tabulation) {
  // Propagating small constraints can make a model of high treewidth tractable, so planning reads them.
  constexpr Index max_constraint_entries = 4096;
  Index constraint_budget = 1 << 18;
  Index unpolled_entries = 0;
  std::vector<Label> counts;
  for (int g = 0; g < std::ssize(run.model().groups()); ++g) {
    const Group& group = run.model().groups()[g];
    const auto* table = group.potential->as<Table>();
    const bool may_forbid = group.potential->may_forbid();
    Index group_offset = 0;
    group.scopes.for_each([&](Index factor, Scope scope) {
      Term term{.axes = std::vector<Axis>(scope.size()), .group = g, .group_offset = group_offset};
      counts.resize(scope.size());
      Index size = 1;
      for (Index p = std::ssize(scope) - 1; p >= 0; size *= counts[p--]) {
        counts[p] = unaries_.layout().label_count(scope[p]);
        term.axes[p] = {scope[p], size};
      }
      group_offset += size;
      const double weight = group.weight(factor);
      if (scope.size() < 2 || (weight == 0 && !run.query().factor_marginals)) return;
      if ((unpolled_entries += size) > 4096) {
        check_planning_deadline();
        unpolled_entries = 0;
      }
      const bool is_small_constraint =
          table == nullptr && may_forbid && size <= std::min(max_constraint_entries, constraint_budget);
      if (is_small_constraint) constraint_budget -= size;
      if (tabulation == Tabulation::immediate || is_small_constraint || (table != nullptr && weight == 1)) {
        term.table = get_table(group, factor, counts);
      } else {
        // A nonzero weight changes neither which entries are infinite nor which are equal.
        if (table != nullptr && weight != 0) term.table = table->energies(factor).data();
        deferred_.push_back({std::ssize(terms_), factor, std::ssize(counts)});
        deferred_label_counts_.append_range(counts);
      }
      if (may_forbid && term.table != nullptr && std::ranges::contains(std::span(term.table, size), infinity))
        forbidding_.push_back(std::ssize(terms_));
      terms_.push_back(std::move(term));
    });
  }
}

void ReducedModel::tabulate_deferred(const Run& run) {
  const InterruptibleScope interruptible(run);
  for (; !deferred_.empty(); deferred_.pop_back()) {
    if (deferred_.size() % 16 == 0) check_planning_deadline();
    const auto [t, factor, arity] = deferred_.back();
    terms_[t].table = get_table(run.model().groups()[terms_[t].group], factor,
                                std::span(deferred_label_counts_).last(arity));
    deferred_label_counts_.resize(deferred_label_counts_.size() - arity);
  }
}

// Marks the labels that occur in some allowed entry, and returns whether there is one.
bool ReducedModel::mark_supports(const double* table, std::span<const Axis> axes,
                                 std::vector<char>& supported) const {
  bool any = false;
  for (const Label label : labels_[axes[0].variable]) {
    const double* slice = table + label * axes[0].stride;
    if (axes.size() == 1 ? *slice == infinity : !mark_supports(slice, axes.subspan(1), supported)) continue;
    supported[unaries_.layout().offset(axes[0].variable) + label] = 1;
    any = true;
  }
  return any;
}

void ReducedModel::propagate(const Run& run) {
  if (forbidding_.empty()) return;
  const CsrGraph<Index, Index> incident_terms(variable_count(), [&](const auto& add) {
    for (const Index t : forbidding_) {
      for (const Axis& axis : terms_[t].axes) add(axis.variable, t);
    }
  });
  std::deque<Index> queue(forbidding_.begin(), forbidding_.end());
  std::vector<bool> queued(terms_.size(), true);
  std::vector<char> supported(unaries_.layout().size());
  // Stopping early is safe: it only leaves more labels.
  for (Index step = 1; !queue.empty() && (step % 256 != 0 || !run.interrupted()); ++step, queue.pop_front()) {
    const Term& term = terms_[queue.front()];
    infeasible_ = !mark_supports(term.table, term.axes, supported);
    if (infeasible_) return;
    for (const Axis& axis : term.axes) {
      char* marks = &supported[unaries_.layout().offset(axis.variable)];
      if (std::erase_if(labels_[axis.variable], [&](Label l) { return std::exchange(marks[l], 0) == 0; }) ==
          0)
        continue;
      for (const Index t : incident_terms[axis.variable]) {
        if (!queued[t]) queue.push_back(t);
        queued[t] = true;
      }
    }
    queued[queue.front()] = false;
  }
}

bool ReducedModel::equal_slices(const double* a, const double* b, std::span<const Axis> axes,
                                const Axis* skipped) const {
  if (axes.empty()) return *a == *b;
  if (axes.data() == skipped) return equal_slices(a, b, axes.subspan(1), skipped);
  return std::ranges::all_of(labels_[axes[0].variable], [&](Label label) {
    return equal_slices(a + label * axes[0].stride, b + label * axes[0].stride, axes.subspan(1), skipped);
  });
}

void ReducedModel::drop_axes(Term& term, bool only_fixed) const {
  for (Index p = std::ssize(term.axes) - 1; p >= 0; --p) {
    const Axis& axis = term.axes[p];
    const std::vector<Label>& labels = labels_[axis.variable];
    const auto slice = [&](Label label) { return term.table + term.base + label * axis.stride; };
    const auto equals_first = [&](Label label) {
      return !only_fixed && equal_slices(slice(labels[0]), slice(label), term.axes, &axis);
    };
    if (!std::all_of(labels.begin() + 1, labels.end(), equals_first)) continue;
    term.base += labels[0] * axis.stride;
    term.axes.erase(term.axes.begin() + p);
  }
}

}  // namespace factorloom
