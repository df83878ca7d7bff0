#include "factorloom/search/tabu_search.hpp"

namespace factorloom::search {
namespace {

constexpr Index max_stalled_steps_per_variable = 20;

}  // namespace

bool TabuSearch::is_applicable(const CostFunctionNetwork& network) {
  return network.total_label_count() < 1000 ||
         20 * std::ssize(network.scopes) > Index{network.size()} * network.size();
}

TabuSearch::TabuSearch(const CostFunctionNetwork& network, Random random)
    : network_(network), random_(random), evaluator_(network), tabu_until_(network.total_label_count()) {}

void TabuSearch::advance(TimeSlice& time_slice) {
  while (!time_slice.is_over()) {
    if (steps_ == last_step_) start_run(time_slice);
    step(time_slice.counter);
    if (steps_ == last_step_) time_slice.submit(best_);
  }
}

// Restarts from the best labeling, with a random fraction of its labels resampled.
void TabuSearch::start_run(TimeSlice& time_slice) {
  const double fraction = runs_++ == 0 ? 0 : random_.uniform(0.2, 1.5);
  best_ = time_slice.best.labels();
  for (int v = 0; v < network_.size(); ++v)
    best_[v] = random_.chance(fraction) ? random_.below(network_.label_counts[v]) : best_[v];
  evaluator_.reset(best_, time_slice.counter);
  gap_to_best_ = 0;
  last_step_ = steps_ + max_stalled_steps_per_variable * network_.size();
  tenure_ = 2 + static_cast<int>(network_.total_label_count() * std::exp2(random_.uniform(-5, -1.5)));
}

void TabuSearch::step(WorkCounter& counter) {
  ++steps_;
  double minimum = infinity;
  std::pair<int, Label> chosen{-1, 0};
  // A random first variable breaks ties.
  for (int i = 0, v = random_.below(network_.size()); i < network_.size();
       ++i, v = v + 1 < network_.size() ? v + 1 : 0) {
    const std::span energies = evaluator_.get_energies(v);
    const Label current = evaluator_.labels()[v];
    for (Label l = 0; l < std::ssize(energies); ++l) {
      const double change = energies[l] - energies[current];
      if (change >= minimum || l == current) continue;
      if (tabu_until_[network_.label_offsets[v] + l] > steps_ && gap_to_best_ + change > -1e-9) continue;
      minimum = change;
      chosen = {v, l};
    }
  }
  counter.add_work(50 + 2.0 * network_.size() + 0.5 * network_.total_label_count());
  const auto [v, label] = chosen;
  if (v < 0) return;
  tabu_until_[network_.label_offsets[v] + evaluator_.labels()[v]] = steps_ + tenure_ + random_.below(tenure_);
  evaluator_.move(v, label, counter);
  gap_to_best_ += minimum;
  if (gap_to_best_ > -1e-9) return;
  gap_to_best_ = 0;
  best_ = evaluator_.labels();
  last_step_ = steps_ + max_stalled_steps_per_variable * network_.size();
}

}  // namespace factorloom::search
