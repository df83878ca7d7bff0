#include "subregion_search.hpp"

#include <algorithm>

#include "tree_search.hpp"

namespace factorloom::search::bnb {

SubregionSearch::SubregionSearch(const CostFunctionNetwork& network, const RegionGraph& regions,
                                 const Dual& start, double memory)
    : network_(network), regions_(regions), start_(start), memory_(memory) {}

void SubregionSearch::advance(TimeSlice& time_slice) {
  while (!time_slice.is_over() && is_useful() && bound_ < time_slice.cutoff()) {
    const double start = time_slice.counter.work_done();
    if (iterations_ < next_attempt_) {
      ascend(time_slice);
      ascent_work_ += time_slice.counter.work_done() - start;
      continue;
    }
    if (pending_.empty()) {
      begin_pass(time_slice);
    } else {
      solve_region(pending_.back(), time_slice);
      pending_.pop_back();
      bound_ = std::max(bound_, pass_bound_);
    }
    remaining_work_ -= time_slice.counter.work_done() - start;
    if (remaining_work_ < 0 && pending_.empty()) next_attempt_ *= 3;
  }
}

void SubregionSearch::ascend(TimeSlice& time_slice) {
  if (iterations_++ == 0) {
    dual_ = start_;
    ascent_.attach(network_, regions_, dual_, time_slice.counter);
    snapshot_ = network_;
  }
  if (dual_.bound < infinity) ascent_.iterate(infinity, time_slice.counter);
  bound_ = std::max(bound_, dual_.bound);
  if (iterations_ < next_attempt_ || bound_ == infinity) return;
  time_slice.submit(ascent_.decode(infinity, time_slice.counter));
  snapshot_.costs = dual_.get_network_costs(network_, regions_);
  remaining_work_ = 3 * ascent_work_;
  work_per_variable_ = std::max(work_per_variable_, 5e4);
  grown_.assign(network_.size(), false);
  optima_.clear();
}

void SubregionSearch::mark_neighbors(int v, std::vector<bool>& marks) const {
  for (const CostFunctionNetwork::Incidence incidence : network_.incidences(v)) {
    for (const int other : network_.scope(incidence)) marks[other] = true;
  }
}

// The regions cover every term to which the best labeling gives a cost.
void SubregionSearch::begin_pass(TimeSlice& time_slice) {
  const std::vector<Label>& labels = time_slice.best.labels();
  const double negligible =
      time_slice.tolerance.amount / static_cast<double>(4 * (network_.size() + network_.factors.size()));
  std::vector<bool> inside = grown_;
  for (int v = 0; v < network_.size(); ++v) {
    if (snapshot_.costs[network_.label_offsets[v] + labels[v]] > negligible) mark_neighbors(v, inside);
  }
  for (const CostFunctionNetwork::Factor& factor : network_.factors) {
    if (snapshot_.costs[network_.get_entry_offset(factor, labels)] <= negligible) continue;
    for (const int v : network_.scope(factor)) inside[v] = true;
  }
  pending_ = find_components(network_, inside);
  time_slice.counter.add_work(10.0 * static_cast<double>(network_.scopes.size()));
  region_count_ = std::ssize(pending_);
  pass_bound_ = dual_.bound;
  if (!pending_.empty() && 2 * std::ssize(pending_.back()) < network_.size()) return;
  pending_.clear();
  remaining_work_ = -1;
  ++failures_;
}

void SubregionSearch::solve_region(const std::vector<int>& variables, TimeSlice& time_slice) {
  CostFunctionNetwork region = extract_subnetwork(snapshot_, variables, {});
  std::vector<Label> current;
  for (const int v : variables) current.push_back(time_slice.best.labels()[v]);
  const OptimalityTolerance tolerance =
      OptimalityTolerance{std::min(time_slice.tolerance.amount, 1e-3)}.divide_among(
          2.0 * static_cast<double>(region_count_));
  const double cutoff = region.energy(current) - tolerance.amount;
  time_slice.counter.add_work(region.estimate_memory_bytes());
  if (const auto known = optima_.find(variables);
      known != optima_.end() && known->second >= cutoff - tolerance.amount / 2) {
    pass_bound_ += known->second;
    return;
  }
  const double work = work_per_variable_ * region.size();
  const SearchResult found =
      presolve_and_search(region, cutoff, tolerance, work, memory_, time_slice.counter);
  if (found.is_complete)
    pass_bound_ += optima_[variables] =
        found.labels.empty() ? cutoff : region.energy(found.labels) - tolerance.amount;
  if (!found.is_complete) work_per_variable_ *= 1.5;
  if (found.labels.empty()) return;
  std::vector<Label> labels = time_slice.best.labels();
  for (int i = 0; i < region.size(); ++i) {
    if (found.labels[i] != current[i]) mark_neighbors(variables[i], grown_);
    grown_[variables[i]] = true;
    labels[variables[i]] = found.labels[i];
  }
  time_slice.submit(labels);
}

}  // namespace factorloom::search::bnb
