#include "factorloom/search/simulated_annealing.hpp"

#include <algorithm>

namespace factorloom::search {
namespace {

constexpr int noise_bits = 10;

}  // namespace

SimulatedAnnealing::SimulatedAnnealing(const CostFunctionNetwork& network, Random random)
    : network_(network), random_(random), evaluator_(network) {}

void SimulatedAnnealing::advance(TimeSlice& time_slice) {
  while (!time_slice.is_over()) {
    if (sweeps_left_ == 0) start_run(time_slice);
    const auto moves = static_cast<double>(sweep(temperature_, time_slice.counter));
    // Cool faster while the acceptance rate is high, and end the run once no move is accepted.
    idle_sweeps_ = moves > 0 ? 0 : idle_sweeps_ + 1;
    temperature_ *= moves > 0.25 * network_.size() ? std::min(cooling_, 0.7) : cooling_;
    if (--sweeps_left_ > 0 && idle_sweeps_ < 4) continue;
    sweeps_left_ = idle_sweeps_ = 0;
    for (int round = 0; round < 50 && sweep(0, time_slice.counter) > 0; ++round) {
    }
    time_slice.submit(evaluator_.labels());
  }
}

void SimulatedAnnealing::start_run(TimeSlice& time_slice) {
  for (int i = 0; i < 1 << noise_bits && runs_ == 0; ++i)
    noise_.push_back(static_cast<float>(-std::log((i + 0.5) / (1 << noise_bits))));
  std::vector<Label> labels = time_slice.best.labels();
  const bool is_cold_start = runs_ % 2 == 1;
  for (int v = 0; v < network_.size() && is_cold_start; ++v)
    labels[v] = random_.below(network_.label_counts[v]);
  evaluator_.reset(std::move(labels), time_slice.counter);
  if (!is_cold_start) measure_scale();
  // Every run length recurs, and all lengths take about the same fraction of the work.
  const Index run_pair_index = runs_++ / 2 + 1;
  sweeps_left_ = 16 * (run_pair_index & -run_pair_index);
  temperature_ = scale_ * std::exp2(is_cold_start ? random_.uniform(-2, 2) : random_.uniform(-3.5, 0.5));
  cooling_ = std::pow(scale_ * 0.04 / temperature_, 1.0 / static_cast<double>(sweeps_left_));
}

void SimulatedAnnealing::measure_scale() {
  std::vector<double> steps;
  for (int v = 0; v < network_.size(); ++v) {
    const std::span energies = evaluator_.get_energies(v);
    double cheapest = infinity;
    for (const double energy : energies) {
      if (const double step = std::abs(energy - energies[evaluator_.labels()[v]]); step > 1e-9)
        cheapest = std::min(cheapest, step);
    }
    if (cheapest < infinity) steps.push_back(cheapest);
  }
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  scale_ = steps.empty() ? 1 : *middle;
}

// Moves each variable to its best other label under noise, by the Metropolis rule. Returns the number of
// moves.
Index SimulatedAnnealing::sweep(double temperature, WorkCounter& counter) {
  Index moves = 0;
  for (int v = 0; v < network_.size(); ++v) {
    const std::span energies = evaluator_.get_energies(v);
    const Label count = network_.label_counts[v];
    Label chosen = evaluator_.labels()[v];
    double minimum = energies[chosen] - (temperature > 0 ? 0 : 1e-10);
    std::uint64_t bits = random_.next();
    for (Label l = 0; l < count; ++l) {
      bits = bits * 6364136223846793005U + 1;
      const double energy = energies[l] - temperature * noise_[bits >> (64 - noise_bits)];
      if (energy >= minimum || l == evaluator_.labels()[v]) continue;
      minimum = energy;
      chosen = l;
    }
    if (chosen == evaluator_.labels()[v]) continue;
    evaluator_.move(v, chosen, counter);
    ++moves;
  }
  counter.add_work(3.0 * network_.size() + 1.5 * network_.total_label_count());
  return moves;
}

}  // namespace factorloom::search
