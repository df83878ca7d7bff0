#include "large_neighborhood_search.hpp"

#include <algorithm>

#include "tree_search.hpp"

namespace factorloom::search::bnb {

LargeNeighborhoodSearch::LargeNeighborhoodSearch(const CostFunctionNetwork& network, double memory,
                                                 Random random)
    : network_(network), memory_(memory), random_(random), reached_(network.size()) {}

// Returns a variable of a violated factor if there is one, and otherwise a random variable.
int LargeNeighborhoodSearch::choose_center(const EliteSolution& best) {
  const Index count = std::ssize(network_.factors);
  for (Index i = 0, first = random_.below(count); i < count && best.energy() == infinity; ++i) {
    const CostFunctionNetwork::Factor& factor = network_.factors[(first + i) % count];
    if (network_.costs[network_.get_entry_offset(factor, best.labels())] == infinity)
      return network_.scope(factor)[0];
  }
  return random_.below(network_.size());
}

// Samples from the frontier, in which a variable occurs once for each factor that joins it to the set.
std::vector<int> LargeNeighborhoodSearch::grow_neighborhood(int center) {
  std::vector<int> members;
  std::vector<int> frontier{center};
  for (Index next = 0; next < std::ssize(frontier) && static_cast<double>(members.size()) < size_; ++next) {
    std::swap(frontier[next], frontier[next + random_.below(std::ssize(frontier) - next)]);
    const int v = frontier[next];
    if (reached_[v]) continue;
    reached_[v] = true;
    members.push_back(v);
    for (const CostFunctionNetwork::Incidence incidence : network_.incidences(v)) {
      for (const int other : network_.scope(incidence)) {
        if (!reached_[other]) frontier.push_back(other);
      }
    }
  }
  for (const int v : members) reached_[v] = false;
  std::ranges::sort(members);
  return members;
}

void LargeNeighborhoodSearch::advance(TimeSlice& time_slice) {
  while (!time_slice.is_over()) {
    const std::vector<int> variables = grow_neighborhood(choose_center(time_slice.best));
    const CostFunctionNetwork subnetwork = extract_subnetwork(network_, variables, time_slice.best.labels());
    std::vector<Label> current;
    for (const int v : variables) {
      current.push_back(time_slice.best.labels()[v]);
      time_slice.counter.add_work(80.0 * static_cast<double>(network_.incidences(v).size()));
    }
    const double cutoff = subnetwork.energy(current) - std::max(time_slice.tolerance.amount, 1e-9);
    const double start = time_slice.counter.work_done();
    const SearchResult found = presolve_and_search(subnetwork, cutoff, time_slice.tolerance, work_per_search_,
                                                   memory_, time_slice.counter);
    const bool better = !found.labels.empty();
    const bool is_within_limit =
        found.is_complete && time_slice.counter.work_done() - start < work_per_search_;
    size_ = std::clamp(is_within_limit ? size_ * 1.05 + 0.2 : size_ * 0.9, 2.0, 2.0 + network_.size());
    stalled_visits_ = better ? 0 : stalled_visits_ + static_cast<double>(variables.size());
    if (stalled_visits_ > 2.0 * network_.size()) {
      work_per_search_ *= 1.3;
      stalled_visits_ = 0;
    }
    if (!better) continue;
    std::vector<Label> labels = time_slice.best.labels();
    for (Index i = 0; const Label label : found.labels) labels[variables[i++]] = label;
    time_slice.submit(labels);
  }
}

}  // namespace factorloom::search::bnb
