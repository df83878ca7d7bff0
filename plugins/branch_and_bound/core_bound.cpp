#include "core_bound.hpp"

#include <algorithm>
#include <bit>

namespace factorloom::search::bnb {

CoreBound::CoreBound(Nogoods& nogoods)
    : nogoods_(nogoods),
      network_(nogoods.network()),
      words_(network_.total_label_count() / 64 + 1),
      reduced_costs_(network_.total_label_count()),
      reasons_(network_.total_label_count()),
      explained_(network_.size()) {
  for (int nogood = 0; nogood < std::ssize(nogoods.costs); ++nogood) {
    const std::span pair = nogoods.get_labels(nogood);
    if (pair.size() > 2 || nogoods.costs[nogood] < infinity) continue;
    conflicts_.resize(words_ * network_.total_label_count());
    for (const int p : {0, 1})
      conflicts_[pair[p] * words_ + pair[1 - p] / 64] |= std::uint64_t{1} << pair[1 - p] % 64;
  }
}

double CoreBound::compute_bound(const Domains& domains, std::span<const double> unaries, double cutoff) {
  domains_ = &domains;
  cutoff_ = cutoff;
  initialize(unaries);
  if (!conflicts_.empty()) extract_clique_cores();
  propagate_units();
  probe_labels();
  for (; !old_costs_.empty(); old_costs_.pop_back())
    nogoods_.costs[old_costs_.back().first] = old_costs_.back().second;
  return bound_;
}

void CoreBound::initialize(std::span<const double> unaries) {
  assumed_.states = domains_->states;
  assumed_.sizes = domains_->sizes;
  assumed_.trail.clear();
  free_.clear();
  bound_ = network_.constant;
  for (int v = 0; v < network_.size(); ++v) {
    double minimum = infinity;
    for (int l = network_.label_offsets[v]; l < network_.label_offsets[v + 1]; ++l)
      minimum = std::min(minimum,
                         reduced_costs_[l] = assumed_.states[l] == Domains::removed ? infinity : unaries[l]);
    bound_ += minimum;
    if (assumed_.sizes[v] == 1) continue;
    free_.push_back(v);
    for (int l = network_.label_offsets[v]; l < network_.label_offsets[v + 1]; ++l)
      reduced_costs_[l] -= minimum;
  }
  negligible_ = 1e-4 * std::max(0.0, cutoff_ - bound_);
  for (const int v : free_) {
    for (int l = network_.label_offsets[v]; l < network_.label_offsets[v + 1]; ++l) {
      const bool costly = assumed_.states[l] == Domains::open && reduced_costs_[l] > negligible_;
      assumed_.states[l] = costly ? Domains::removed : assumed_.states[l];
      assumed_.sizes[v] -= costly ? 1 : 0;
      reasons_[l] = unary_reason;
    }
  }
  nogoods_.work += 30 + 3.0 * network_.total_label_count();
}

void CoreBound::lower_reduced_cost(int label, double amount) {
  if ((reduced_costs_[label] -= amount) > negligible_) return;
  assumed_.states[label] = Domains::open;
  ++assumed_.sizes[nogoods_.get_variable(label)];
}

// If the cheapest labels of several variables conflict pairwise, all but one of them incur a cost.
void CoreBound::extract_clique_cores() {
  unit_labels_.assign(words_, 0);
  for (const int v : free_) {
    if (assumed_.sizes[v] > 1) continue;
    const int label = nogoods_.find_open_label(v, assumed_);
    unit_labels_[label / 64] |= std::uint64_t{1} << label % 64;
  }
  for (Index word = 0; word < words_ && can_continue();) {
    if (unit_labels_[word] == 0) {
      ++word;
      continue;
    }
    queue_.clear();
    candidates_ = unit_labels_;
    double minimum = infinity;
    for (Index w = word; w < words_; ++w) {
      while (candidates_[w] != 0) {
        const auto label = static_cast<int>(64 * w + std::countr_zero(candidates_[w]));
        queue_.push_back(label);
        for (Index x = w; x < words_; ++x) candidates_[x] &= conflicts_[label * words_ + x];
        const int v = nogoods_.get_variable(label);
        for (int l = network_.label_offsets[v]; l < network_.label_offsets[v + 1]; ++l)
          minimum = l != label ? std::min(minimum, reduced_costs_[l]) : minimum;
      }
    }
    const bool is_singleton = queue_.size() == 1;
    bound_ += minimum * static_cast<double>(queue_.size() - 1);
    for (const int label : queue_) {
      const int v = nogoods_.get_variable(label);
      for (int l = network_.label_offsets[v]; !is_singleton && l < network_.label_offsets[v + 1]; ++l) {
        if (l != label) lower_reduced_cost(l, minimum);
      }
      if (is_singleton || assumed_.sizes[v] > 1) unit_labels_[label / 64] ^= std::uint64_t{1} << label % 64;
    }
    nogoods_.work += 10 + (12.0 + static_cast<double>(words_)) * static_cast<double>(queue_.size());
  }
}

// Cycles over the variables with one label of zero reduced cost, until a full cycle finds no conflict.
void CoreBound::propagate_units() {
  for (Index i = 0, conflict_free_count = 0; conflict_free_count < std::ssize(free_) && can_continue();) {
    const int v = free_[i];
    int wiped_out = -1;
    for (int l = network_.label_offsets[v]; assumed_.sizes[v] == 1 && l < network_.label_offsets[v + 1];
         ++l) {
      if (assumed_.states[l] == Domains::open) wiped_out = propagate(l);
    }
    if (wiped_out >= 0) {
      explain_conflict(wiped_out);
      relax_core();
      conflict_free_count = 0;
    } else {
      ++conflict_free_count;
      i = i + 1 < std::ssize(free_) ? i + 1 : 0;
    }
    nogoods_.work += 3;
  }
}

// Keeps the implications of the units, and probes each variable that has two labels of zero reduced cost.
void CoreBound::probe_labels() {
  for (const int v : free_) {
    while (can_continue() && assumed_.sizes[v] == 2 && all_labels_fail(v)) relax_core();
  }
}

bool CoreBound::all_labels_fail(int v) {
  const Index size = std::ssize(assumed_.trail);
  const int first = nogoods_.find_open_label(v, assumed_);
  int second = first + 1;
  while (assumed_.states[second] != Domains::open) ++second;
  for (const auto& [label, other] : {std::pair(first, second), std::pair(second, first)}) {
    remove_label(other, assumption_reason);
    const int wiped_out = propagate(label);
    if (wiped_out >= 0) explain_conflict(wiped_out);
    assumed_.undo(size);
    if (wiped_out >= 0) continue;
    core_labels_.clear();
    core_nogoods_.clear();
    return false;
  }
  for (std::vector<int>* members : {&core_labels_, &core_nogoods_}) {
    std::ranges::sort(*members);
    members->erase(std::unique(members->begin(), members->end()), members->end());
  }
  return true;
}

void CoreBound::remove_label(int label, int reason) {
  assumed_.remove(nogoods_.get_variable(label), label);
  reasons_[label] = reason;
}

// Returns a variable whose domain becomes empty, or -1.
int CoreBound::propagate(int label) {
  int wiped_out = -1;
  queue_.assign(1, label);
  for (std::size_t next = 0; next < queue_.size() && wiped_out < 0; ++next) {
    assumed_.assign(nogoods_.get_variable(queue_[next]), queue_[next]);
    nogoods_.for_each_unit(queue_[next], assumed_, [&](int nogood, int last) {
      if (nogoods_.costs[nogood] <= negligible_) return true;
      remove_label(last, nogood);
      const int v = nogoods_.get_variable(last);
      if (assumed_.sizes[v] == 1) queue_.push_back(nogoods_.find_open_label(v, assumed_));
      if (assumed_.sizes[v] == 0) wiped_out = v;
      return wiped_out < 0;
    });
  }
  return wiped_out;
}

// Adds the reasons for the variable's removed labels to the core, transitively.
void CoreBound::explain_conflict(int v) {
  queue_.assign(1, v);
  explained_[v] = ++explanations_;
  for (std::size_t next = 0; next < queue_.size(); ++next) {
    for (int l = network_.label_offsets[queue_[next]]; l < network_.label_offsets[queue_[next] + 1]; ++l) {
      if (assumed_.states[l] != Domains::removed || domains_->states[l] == Domains::removed) continue;
      if (reasons_[l] == unary_reason) core_labels_.push_back(l);
      if (reasons_[l] < 0) continue;
      core_nogoods_.push_back(reasons_[l]);
      for (const int cause : nogoods_.get_labels(reasons_[l])) {
        const int other = nogoods_.get_variable(cause);
        if (domains_->sizes[other] > 1 && std::exchange(explained_[other], explanations_) != explanations_)
          queue_.push_back(other);
      }
    }
  }
  nogoods_.work += 40.0 * static_cast<double>(queue_.size());
}

void CoreBound::relax_core() {
  assumed_.undo(0);
  double minimum = infinity;
  for (const int label : core_labels_) minimum = std::min(minimum, reduced_costs_[label]);
  for (const int nogood : core_nogoods_) minimum = std::min(minimum, nogoods_.costs[nogood]);
  bound_ += minimum;
  for (const int label : core_labels_) lower_reduced_cost(label, minimum);
  for (const int nogood : core_nogoods_) {
    if (double& cost = nogoods_.costs[nogood]; cost < infinity)
      old_costs_.emplace_back(nogood, std::exchange(cost, cost - minimum));
  }
  core_labels_.clear();
  core_nogoods_.clear();
}

}  // namespace factorloom::search::bnb
