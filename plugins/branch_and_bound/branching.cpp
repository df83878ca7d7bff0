#include "branching.hpp"

#include <algorithm>

namespace factorloom::search::bnb {
namespace {

// A larger domain is halved.
constexpr Index max_unsplit_labels = 8;

// Returns the difference between the beliefs of a variable's two best labels.
double compute_regret(const CostFunctionNetwork& network, const DualAscent& ascent, const Dual& dual, int v) {
  double minimum = infinity;
  double second = infinity;
  for (int l = network.label_offsets[v]; const double belief : ascent.beliefs(v)) {
    if (dual.costs[l++] == infinity) continue;
    second = std::min(second, std::max(minimum, belief));
    minimum = std::min(minimum, belief);
  }
  return second < infinity ? second - minimum : 0;
}

}  // namespace

void BranchingHeuristic::record_branch(int variable, double gain, bool dead_end) {
  branches_ = std::min(branches_ + 1, 1000.0);
  mean_gain_ += (gain - mean_gain_) / branches_;
  dead_ends_[variable] += dead_end ? 1 : 0;
  all_dead_ends_ += dead_end ? 1 : 0;
}

// Prefers small domains, large residual costs in incident factors, past dead ends, and a small regret.
int BranchingHeuristic::choose_variable(const CostFunctionNetwork& network, const DualAscent& ascent,
                                        const Dual& dual, std::span<const int> root_variables,
                                        double gap) const {
  const double upper_bound = gap < infinity ? gap : 1;
  std::vector<double> residual_costs(network.size());
  for (int f = 0; f < std::ssize(network.factors); ++f) {
    if (!ascent.is_active(f)) continue;
    const CostFunctionNetwork::Factor& factor = network.factors[f];
    double sum = 0;
    for (const double cost : std::span(&dual.costs[factor.first], factor.size))
      sum += std::min(cost, upper_bound);
    for (const int v : network.scope(factor)) residual_costs[v] += sum / factor.size;
  }
  const double typical_gain = 1e-9 + mean_gain_ + 1e-3 * upper_bound;
  const double typical_dead_ends = 1 + all_dead_ends_ / static_cast<double>(dead_ends_.size());
  int chosen = -1;
  double best_score = -1;
  for (int v = 0; v < network.size(); ++v) {
    if (ascent.live_labels(v) < 2) continue;
    const double residual_cost = (0.1 + residual_costs[v] / typical_gain) / ascent.live_labels(v);
    const double score = residual_cost * residual_cost *
                         (1 + dead_ends_[root_variables[v]] / typical_dead_ends) /
                         (1 + 5 * compute_regret(network, ascent, dual, v) / typical_gain);
    if (score <= best_score) continue;
    best_score = score;
    chosen = v;
  }
  return chosen;
}

std::pair<std::vector<Label>, Index> split_labels(const CostFunctionNetwork& network,
                                                  const DualAscent& ascent, const Dual& dual, int v) {
  std::vector<Label> labels;
  for (Label l = 0; l < network.label_counts[v]; ++l) {
    if (dual.costs[network.label_offsets[v] + l] < infinity) labels.push_back(l);
  }
  std::ranges::sort(labels, {}, [&](Label l) { return std::pair(ascent.beliefs(v)[l], l); });
  const Index count = std::ssize(labels);
  return {std::move(labels), count > max_unsplit_labels ? count / 2 : std::min<Index>(count, 1)};
}

}  // namespace factorloom::search::bnb
