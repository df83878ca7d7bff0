#include "presolve_model.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace factorloom::search::bnb {

PresolveModel::PresolveModel(const CostFunctionNetwork& network, std::vector<double> costs, double constant,
                             Labels hint, WorkCounter& counter)
    : label_offsets_(network.label_offsets),
      label_counts_(network.label_counts),
      factors_(network.factors),
      scopes_(network.scopes),
      costs_(std::move(costs)),
      constant_(constant),
      old_labels_(network.total_label_count()),
      variables_(network.size()),
      postsolve_(network.size()),
      counter_(counter) {
  for (int v = 0; v < size(); ++v) {
    std::iota(&old_labels_[label_offsets_[v]], &old_labels_[label_offsets_[v]] + label_counts_[v], 0);
    variables_[v].hint = hint.empty() ? 0 : hint[v];
    variables_[v].factors.reserve(network.incidences(v).size() + 2);
    for (const CostFunctionNetwork::Incidence incidence : network.incidences(v))
      variables_[v].factors.push_back(incidence.factor);
  }
  counter_.add_work(1000 + 100.0 * size());
}

void PresolveModel::mark_changed(std::span<const int> variables) {
  for (const int v : variables) variables_[v].changed = true;
}

void PresolveModel::shrink(int v) {
  const std::span costs = unaries(v);
  kept_.clear();
  for (Label l = 0; l < label_counts_[v]; ++l) {
    if (costs[l] < infinity) kept_.push_back(l);
  }
  const auto kept_count = static_cast<Label>(kept_.size());
  if (kept_count == 0) constant_ = infinity;
  if (kept_count == 0 || kept_count == label_counts_[v]) return;
  for (const int f : get_factors(v)) {
    const TableSlices table = get_slices(f, v);
    table.keep(kept_);
    factors_[f].size = table.outer * kept_count * table.inner;
    mark_changed(scope(f));
    counter_.add_work(20 + factors_[f].size);
  }
  Label new_hint = 0;
  for (Label l = 0; l < kept_count; ++l) {
    costs[l] = costs[kept_[l]];
    old_labels_[label_offsets_[v] + l] = old_labels_[label_offsets_[v] + kept_[l]];
    if (hint(v) == kept_[l]) new_hint = l;
  }
  hint(v) = new_hint;
  label_counts_[v] = kept_count;
}

void PresolveModel::detach(int v) {
  std::erase_if(variables_[v].factors, [&](int f) { return factors_[f].arity == 0 || detach_from(f, v); });
  variables_[v].changed = false;
  for (const int f : reduced_factors_) merge_into_superset(f);
  reduced_factors_.clear();
}

bool PresolveModel::detach_from(int f, int v) {
  const TableSlices table = get_slices(f, v);
  const double* allowed = nullptr;
  table.all_of([&](const double* entry) { return *(allowed = entry) == infinity; });
  // Keep the cheapest slice, so that no huge cost is subtracted from a small one.
  Label kept = 0;
  for (Label l = 1; l < table.count; ++l)
    kept = allowed[Index{l} * table.inner] < allowed[Index{kept} * table.inner] ? l : kept;
  const Index at_kept = Index{kept} * table.inner;
  const auto shift = [&](Index l) { return allowed[l * table.inner] - allowed[at_kept]; };
  for (Index l = 0; l < table.count; ++l) {
    const auto is_separable = [&, offset = shift(l)](const double* entry) {
      const double other = entry[l * table.inner];
      return entry[at_kept] == infinity ? other == infinity
                                        : std::abs(other - entry[at_kept] - offset) <= rounding_tolerance;
    };
    if (l != kept && (!std::isfinite(shift(l)) || !table.all_of(is_separable))) return false;
  }
  for (Index l = 0; l < table.count; ++l) unaries(v)[l] += l != kept ? shift(l) : 0;
  table.keep(std::span(&kept, 1));
  mark_changed(scope(f));
  std::ignore = std::ranges::remove(scope(f), v);
  CostFunctionNetwork::Factor& factor = factors_[f];
  factor.size = table.outer * table.inner;
  if (--factor.arity > 1) {
    reduced_factors_.push_back(f);
    return true;
  }
  for (Index l = 0; l < factor.size; ++l) unaries(scope(f)[0])[l] += table.values[l];
  factor.arity = 0;
  return true;
}

// Fills `offsets_` with the factor's entry for each labeling of the ascending `variables`. Its other
// variables are at label 0.
void PresolveModel::list_entries(int f, std::span<const int> variables) {
  offsets_.assign(1, factors_[f].first);
  const std::span factor_scope = scope(f);
  auto next = factor_scope.begin();
  for (int stride = factors_[f].size; const int v : variables) {
    while (next != factor_scope.end() && *next <= v) stride /= label_counts_[*next++];
    append_axis(offsets_, label_counts_[v], next != factor_scope.begin() && next[-1] == v ? stride : 0);
  }
}

bool PresolveModel::is_subsumed(int subset, int superset) {
  return subset != superset && factors_[subset].arity > 0 &&
         factors_[subset].arity <= factors_[superset].arity &&
         std::ranges::includes(scope(superset), scope(subset));
}

void PresolveModel::merge(int subset, int superset) {
  list_entries(subset, scope(superset));
  double* to = &costs_[factors_[superset].first];
  for (const int offset : offsets_) *to++ += costs_[offset];
  factors_[subset].arity = 0;
  mark_changed(scope(superset));
  counter_.add_work(50 + 2.0 * factors_[superset].size);
}

bool PresolveModel::merge_into_superset(int f) {
  if (factors_[f].arity == 0) return true;
  const int rarest = std::ranges::min(scope(f), {}, [&](int v) { return variables_[v].factors.size(); });
  const std::vector<int>& others = variables_[rarest].factors;
  counter_.add_work(5.0 * static_cast<double>(others.size()));
  const auto superset = std::ranges::find_if(others, [&](int other) { return is_subsumed(f, other); });
  if (superset != others.end()) merge(f, *superset);
  return superset != others.end();
}

void PresolveModel::substitute(int v, int other, Labels images) {
  remove(v, std::span(&other, 1));
  for (Index l = 0; const Label image : images) {
    postsolve_.add_best_label(old_labels(v)[image]);
    unaries(other)[l++] += unaries(v)[image];
  }
  for (const int f : variables_[v].factors) {
    if (factors_[f].arity == 0) continue;
    new_scope_.assign(scope(f).begin(), scope(f).end());
    std::erase_if(new_scope_, [&](int u) { return u == v || u == other; });
    Index inner = 1;
    for (const int u : new_scope_) inner *= u > other ? label_counts_[u] : 1;
    new_scope_.insert(std::ranges::upper_bound(new_scope_, other), other);
    list_entries(f, new_scope_);
    const Index stride = get_slices(f, v).inner;
    joint_.resize(offsets_.size());
    for (Index j = 0; j < std::ssize(joint_);) {
      for (const Label image : images) {
        for (const Index end = j + inner; j < end; ++j) joint_[j] = costs_[offsets_[j] + stride * image];
      }
    }
    factors_[f].arity = 0;
    counter_.add_work(100 + 2.0 * factors_[f].size);
    add_table(new_scope_, joint_);
  }
}

void PresolveModel::eliminate(int v, std::span<const int> neighbors, int labelings) {
  joint_.clear();
  for (const double cost : unaries(v)) joint_.insert(joint_.end(), labelings, cost);
  for (const int f : get_factors(v)) {
    list_entries(f, neighbors);
    const Index stride = get_slices(f, v).inner;
    for (Index l = 0; l < label_counts_[v]; ++l) {
      for (int j = 0; j < labelings; ++j) joint_[l * labelings + j] += costs_[offsets_[j] + l * stride];
    }
    factors_[f].arity = 0;
    counter_.add_work(80 + 1.0 * labelings * (label_counts_[v] + 1));
  }
  remove(v, neighbors);
  for (int j = 0; j < labelings; ++j) {
    Index best = 0;
    for (Index l = 1; l < label_counts_[v]; ++l)
      best = joint_[l * labelings + j] < joint_[best * labelings + j] ? l : best;
    joint_[j] = joint_[best * labelings + j];
    postsolve_.add_best_label(old_labels(v)[best]);
  }
  add_table(neighbors, std::span(joint_).first(labelings));
}

void PresolveModel::remove(int v, std::span<const int> neighbors) {
  postsolve_.remove(v, static_cast<int>(neighbors.size()));
  for (const int other : neighbors) postsolve_.add_neighbor(other, old_labels(other));
  variables_[v].is_removed = true;
}

void PresolveModel::add_table(std::span<const int> variables, std::span<const double> values) {
  mark_changed(variables);
  if (variables.size() < 2) {
    double* to = variables.empty() ? &constant_ : unaries(variables[0]).data();
    for (const double value : values) *to++ += value;
    return;
  }
  const int f = factor_count();
  factors_.push_back({static_cast<int>(scopes_.size()), static_cast<int>(variables.size()),
                      static_cast<int>(costs_.size()), static_cast<int>(values.size())});
  scopes_.insert(scopes_.end(), variables.begin(), variables.end());
  costs_.insert(costs_.end(), values.begin(), values.end());
  if (merge_into_superset(f)) {
    costs_.resize(factors_[f].first);
    return;
  }
  for (const int v : variables) {
    for (const int other : variables.size() > 2 ? get_factors(v) : std::span<const int>()) {
      if (is_subsumed(other, f)) merge(other, f);
    }
    variables_[v].factors.push_back(f);
  }
}

PresolveResult PresolveModel::release_result() {
  PresolveResult out;
  out.network.constant = infinity;
  if (!is_feasible()) return out;
  std::vector<int> renamed(size());
  std::vector<Label> label_counts;
  for (int v = 0; v < size(); ++v) {
    if (is_removed(v)) continue;
    renamed[v] = static_cast<int>(label_counts.size());
    label_counts.push_back(label_counts_[v]);
    postsolve_.keep(v, old_labels(v));
    out.hint.push_back(hint(v));
  }
  CostFunctionNetwork& network = out.network = CostFunctionNetwork(std::move(label_counts));
  Index total = network.total_label_count();
  for (const CostFunctionNetwork::Factor& factor : factors_) total += factor.arity > 0 ? factor.size : 0;
  network.costs.reserve(total);
  double sum_of_minima = 0;
  const auto copy_normalized = [&](std::span<const double> from, double* to) {
    const double minimum = std::ranges::min(from);
    sum_of_minima += minimum;
    for (const double value : from) *to++ = value - minimum;
    counter_.add_work(40 + 2.0 * static_cast<double>(from.size()));
  };
  for (int v = 0; v < network.size(); ++v)
    copy_normalized(unaries(postsolve_.old_variable(v)), &network.costs[network.label_offsets[v]]);
  for (int f = 0; f < factor_count(); ++f) {
    if (factors_[f].arity == 0) continue;
    for (int& v : scope(f)) v = renamed[v];
    copy_normalized(std::span(costs_).subspan(factors_[f].first, factors_[f].size),
                    network.add_factor(scope(f)).data());
  }
  network.constant = constant_ + sum_of_minima;
  network.finish();
  out.postsolve = std::move(postsolve_);
  return out;
}

}  // namespace factorloom::search::bnb
