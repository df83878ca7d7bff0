#include "backtracking.hpp"

#include <algorithm>
#include <tuple>

namespace factorloom::search::bnb {
namespace {

// Every node scans all labels.
constexpr int max_backtracking_labels = 4000;
constexpr double bytes_per_occurrence = 40;

bool is_soft(double cost) { return cost > 0 && cost < infinity; }

}  // namespace

bool Backtracking::is_applicable(const CostFunctionNetwork& network, double memory) {
  if (network.total_label_count() > max_backtracking_labels) return false;
  Index soft = 0;
  double bytes = network.total_label_count() * (100 + network.total_label_count() / 8.0);
  for (const CostFunctionNetwork::Factor& factor : network.factors) {
    const std::span table(&network.costs[factor.first], factor.size);
    soft += std::ranges::count_if(table, is_soft);
    bytes +=
        bytes_per_occurrence * factor.arity * static_cast<double>(factor.size - std::ranges::count(table, 0));
    if (soft > 4 * std::ssize(network.factors)) return false;
  }
  return bytes < std::min(memory / 20, 1e8);
}

void Backtracking::initialize(WorkCounter& counter) {
  nogoods_.emplace(network_, counter);
  for (const double cost : network_.costs)
    largest_soft_cost_ = std::max(largest_soft_cost_, cost < infinity ? cost : 0);
  if (largest_soft_cost_ > 0) cores_.emplace(*nogoods_);
  domains_ = nogoods_->make_domains();
  unaries_.assign(network_.costs.begin(), network_.costs.begin() + network_.total_label_count());
  for (int v = 0; v < network_.size(); ++v) {
    conflict_counts_.push_back(1e-3 * static_cast<double>(network_.incidences(v).size()));
    if (network_.label_counts[v] == 1) queue_.push_back(v);
  }
  for (int label = 0; label < network_.total_label_count(); ++label) {
    if (unaries_[label] == infinity && !remove(label)) bound_ = infinity;
  }
}

void Backtracking::advance(TimeSlice& time_slice) {
  if (!nogoods_) initialize(time_slice.counter);
  while (is_useful() && !time_slice.is_over()) {
    const bool has_cutoff = time_slice.cutoff() < infinity;
    if (has_cutoff ? !std::exchange(had_cutoff_, true) : dead_ends_ >= next_restart_) restart();
    step(time_slice);
    work_since_restart_ += nogoods_->work;
    time_slice.counter.add_work(std::exchange(nogoods_->work, 0));
  }
}

void Backtracking::step(TimeSlice& time_slice) {
  if (!propagate() || !prune(time_slice.cutoff())) return backtrack();
  if (!queue_.empty()) return;
  if (const int v = choose_variable(time_slice.cutoff()); v >= 0) return branch(v, time_slice);
  std::vector<Label> labels;
  for (int l = 0; l < network_.total_label_count(); ++l) {
    if (domains_.states[l] == Domains::assigned) labels.push_back(l - network_.label_offsets[labels.size()]);
  }
  time_slice.submit(labels);
  backtrack();
}

// Returns false if the domain becomes empty.
bool Backtracking::remove(int label) {
  const int v = nogoods_->get_variable(label);
  if (domains_.remove(v, label) == 1) queue_.push_back(v);
  return domains_.sizes[v] > 0;
}

bool Backtracking::propagate() {
  const auto check = [&](int nogood, int last) {
    const double cost = nogoods_->costs[nogood];
    if (cost < infinity) {
      old_unaries_.emplace_back(last, std::exchange(unaries_[last], unaries_[last] + cost));
    } else if (!remove(last)) {
      for (const int label : nogoods_->get_labels(nogood)) ++conflict_counts_[nogoods_->get_variable(label)];
      return false;
    }
    return true;
  };
  bool consistent = true;
  for (std::size_t next = 0; next < queue_.size() && consistent; ++next) {
    const int label = nogoods_->find_open_label(queue_[next], domains_);
    domains_.assign(queue_[next], label);
    consistent = nogoods_->for_each_unit(label, domains_, check);
  }
  queue_.clear();
  return consistent;
}

// Removes the labels that the bound excludes, and returns false if it excludes the node.
bool Backtracking::prune(double cutoff) {
  if (!has_bound(cutoff)) return network_.constant < cutoff;
  const double bound = cores_->compute_bound(domains_, unaries_, cutoff);
  const double gap = cutoff - bound;
  if (gap <= 0) return false;
  if (choices_.empty()) bound_ = std::max(bound_, bound);
  for (int label = 0; label < network_.total_label_count(); ++label) {
    if (domains_.states[label] == Domains::open && cores_->get_reduced_cost(label) >= gap) remove(label);
  }
  return true;
}

// Estimates the cost that assigning a label adds to its neighbors. A nogood weighs more the fewer open labels
// it has.
double Backtracking::estimate_label_cost(int label, double max_cost) {
  const double weight_by_open_count[2 * Domains::removed + 1] = {0, 4, 1};
  const std::span occurrences = nogoods_->occurrences(label);
  double sum = std::min(unaries_[label], max_cost) + 0.01 * max_cost;
  for (const auto& [others, nogood] : occurrences) {
    sum += weight_by_open_count[domains_.states[others[0]] + domains_.states[others[1]]] *
           std::min(nogoods_->costs[nogood], max_cost);
  }
  nogoods_->work += 3 + static_cast<double>(occurrences.size());
  return sum;
}

// With a bound, selects the variable whose two cheapest labels raise it most; otherwise the variable with the
// most conflicts.
int Backtracking::choose_variable(double cutoff) {
  const double max_cost = std::min(largest_soft_cost_, cutoff - network_.constant);
  int chosen = -1;
  double best_score = -1;
  for (int v = 0; v < network_.size(); ++v) {
    if (domains_.sizes[v] == 1) continue;
    double score = conflict_counts_[v];
    if (has_bound(cutoff)) {
      double minimum = infinity;
      double second = infinity;
      for (int l = network_.label_offsets[v]; l < network_.label_offsets[v + 1]; ++l) {
        const double label_cost =
            domains_.states[l] == Domains::open ? estimate_label_cost(l, max_cost) : infinity;
        second = std::min(second, std::max(minimum, label_cost));
        minimum = std::min(minimum, label_cost);
      }
      score = minimum * second / domains_.sizes[v];
    }
    if (score <= best_score * domains_.sizes[v]) continue;
    best_score = score / domains_.sizes[v];
    chosen = v;
  }
  nogoods_->work += 20 + 1.5 * network_.size();
  return chosen;
}

void Backtracking::branch(int v, const TimeSlice& time_slice) {
  const int first = network_.label_offsets[v];
  const auto rank = [&](int label) {
    return std::tuple(has_bound(time_slice.cutoff()) && !cores_->is_promising(label), unaries_[label],
                      label != first + time_slice.best.labels()[v]);
  };
  int chosen = nogoods_->find_open_label(v, domains_);
  for (int l = chosen + 1; l < first + network_.label_counts[v]; ++l)
    chosen = domains_.states[l] == Domains::open && rank(l) < rank(chosen) ? l : chosen;
  const double fraction = fraction_ / domains_.sizes[v];
  choices_.push_back({chosen, std::ssize(domains_.trail), std::ssize(old_unaries_), fraction_ - fraction});
  fraction_ = fraction;
  for (int l = first; l < first + network_.label_counts[v]; ++l) {
    if (l != chosen && domains_.states[l] == Domains::open) remove(l);
  }
}

void Backtracking::undo(const Choice& choice) {
  nogoods_->work += 20 + 3.0 * static_cast<double>(std::ssize(domains_.trail) - choice.trail_size);
  domains_.undo(choice.trail_size);
  for (; std::ssize(old_unaries_) > choice.old_unaries_size; old_unaries_.pop_back())
    unaries_[old_unaries_.back().first] = old_unaries_.back().second;
  queue_.clear();
}

void Backtracking::backtrack() {
  ++dead_ends_;
  closed_fraction_ += fraction_;
  if (choices_.empty()) {
    bound_ = infinity;
    return;
  }
  const Choice choice = choices_.back();
  choices_.pop_back();
  undo(choice);
  fraction_ = choice.remaining_fraction;
  remove(choice.label);
}

void Backtracking::restart() {
  next_restart_ = 2 * dead_ends_ + 100;
  if (!choices_.empty()) undo(choices_.front());
  choices_.clear();
  fraction_ = 1;
  closed_fraction_ = work_since_restart_ = 0;
}

}  // namespace factorloom::search::bnb
