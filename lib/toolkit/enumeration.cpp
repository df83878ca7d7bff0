#include "factorloom/toolkit/enumeration.hpp"

#include <algorithm>
#include <map>

#include "factorloom/kernels/random.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

class Enumeration {
 public:
  explicit Enumeration(const Run& run) : run_(run), model_(run.model()), counts_(model_.label_counts()) {}

  Result solve() {
    const Task task = run_.query().task;
    const bool is_sum_product = get_semiring(task) == Semiring::sum;
    double mass = 0;  // relative to the likelihood of the best labeling so far
    visit([&](Labels labels, double energy) {
      if (energy >= result_.energy) {
        if (is_sum_product) mass += std::exp(result_.energy - energy);
        return;
      }
      mass = 1 + mass * std::exp(energy - result_.energy);
      result_.energy = energy;
      result_.labels.assign(labels.begin(), labels.end());
    });
    const double minimum = result_.energy;
    if (is_sum_product) {
      result_.labels.clear();
      result_.log_z = std::log(mass) - minimum;
    }
    if (minimum < infinity) {
      if (task == Task::marginals) find_marginals(minimum, mass);
      if (task == Task::min_marginals) find_min_marginals();
      if (task == Task::samples) draw_samples(minimum, mass);
      if (task == Task::m_best) find_m_best();
      if (task == Task::marginal_map) find_marginal_map();
    }
    if (stop_ == Stop::finished) {
      result_.status = minimum < infinity ? Status::exact : Status::infeasible;
      return result_;
    }
    if (task != Task::map) return {.stopped_by = stop_};
    return {.status = Status::approximate, .stopped_by = stop_, .labels = result_.labels};
  }

 private:
  // Calls `use(labels, energy)` for each allowed labeling, until interrupted.
  template <class Use>
  void visit(const Use& use) {
    const std::vector<Label> observed = observed_labels(model_, run_.query().evidence);
    std::vector<Label> free_counts = counts_;
    for (const Observation& observation : run_.query().evidence) free_counts[observation.variable] = 1;
    const double all = table_size(free_counts);
    std::vector<Label> digits(counts_.size());
    std::vector<Label> labels(counts_.size());
    const Index poll_interval =
        std::clamp<Index>(100'000 / (1 + model_.variable_count() + model_.factor_count()), 1, 256);
    for (Index visited_count = 1; stop_ == Stop::finished; ++visited_count) {
      std::ranges::transform(digits, observed, labels.begin(),
                             [](Label a, Label b) { return std::max(a, b); });
      if (const double energy = model_.energy(labels); energy < infinity) use(Labels(labels), energy);
      if (!next_labeling(digits, free_counts)) return;
      if (visited_count % poll_interval != 0) continue;
      stop_ = run_.interrupted().value_or(stop_);
      run_.report({.solver = "brute_force",
                   .energy = result_.energy,
                   .fraction_done = static_cast<double>(visited_count) / all});
    }
  }

  void find_marginals(double minimum, double mass) {
    result_.marginals = LabelTable(LabelLayout(model_));
    if (run_.query().factor_marginals) result_.factor_marginals = make_factor_marginals(model_);
    visit([&](Labels labels, double energy) {
      const double probability = std::exp(minimum - energy) / mass;
      for (Variable v = 0; v < std::ssize(labels); ++v) result_.marginals[v][labels[v]] += probability;
      for (Index g = 0; g < std::ssize(result_.factor_marginals); ++g) {
        double* table = result_.factor_marginals[g].data();
        model_.groups()[g].scopes.for_each([&](Index, Scope scope) {
          Index entry = 0;
          Index size = 1;
          for (const Variable v : scope) {
            entry = entry * counts_[v] + labels[v];
            size *= counts_[v];
          }
          table[entry] += probability;
          table += size;
        });
      }
    });
  }

  void find_min_marginals() {
    result_.min_marginals = LabelTable(LabelLayout(model_), infinity);
    visit([&](Labels labels, double energy) {
      for (Variable v = 0; v < std::ssize(labels); ++v) {
        double& minimum = result_.min_marginals[v][labels[v]];
        minimum = std::min(minimum, energy);
      }
    });
  }

  // One pass over the cumulative distribution serves all the samples, taken in sorted order.
  void draw_samples(double minimum, double mass) {
    Random random(run_.control().seed);
    std::vector<double> thresholds(run_.query().count);
    // The margin keeps the last threshold below the cumulative sum, which is rounded in another way.
    for (double& threshold : thresholds) threshold = random.uniform() * mass * (1 - 1e-9);
    std::ranges::sort(thresholds);
    double cumulative = 0;
    auto& samples = result_.labelings;
    visit([&](Labels labels, double energy) {
      cumulative += std::exp(minimum - energy);
      while (samples.size() < thresholds.size() && thresholds[samples.size()] < cumulative) {
        samples.push_back({{labels.begin(), labels.end()}, energy});
      }
    });
    random.shuffle(samples);
  }

  void find_m_best() {
    auto& best = result_.labelings;
    visit([&](Labels labels, double energy) {
      if (std::ssize(best) == run_.query().count) {
        if (energy >= best.front().energy) return;
        std::ranges::pop_heap(best, {}, &Labeling::energy);
        best.pop_back();
      }
      best.push_back({{labels.begin(), labels.end()}, energy});
      std::ranges::push_heap(best, {}, &Labeling::energy);
    });
    std::ranges::sort_heap(best, {}, &Labeling::energy);
  }

  void find_marginal_map() {
    std::map<std::vector<Label>, double> totals;
    std::vector<Label> key(counts_.size(), -1);
    visit([&](Labels labels, double energy) {
      for (const Variable v : run_.query().variables) key[v] = labels[v];
      double& total = totals.try_emplace(key, infinity).first->second;
      total = combine(Semiring::sum, total, energy);
    });
    result_.log_z.reset();
    result_.energy = infinity;
    for (const auto& [labels, total] : totals) {
      if (total < result_.energy) std::tie(result_.labels, result_.energy) = std::tie(labels, total);
    }
  }

  const Run& run_;
  const Model& model_;
  std::vector<Label> counts_;
  Result result_;
  Stop stop_ = Stop::finished;
};

}  // namespace

double count_labelings(const Model& model, const Evidence& evidence) {
  if (const Label common = model.common_label_count(); common > 0 && evidence.empty()) {
    return std::pow(common, model.variable_count());
  }
  std::vector<Label> counts = model.label_counts();
  for (const Observation& observation : evidence) counts[observation.variable] = 1;
  return table_size(counts);
}

Result enumerate(const Run& run) { return Enumeration(run).solve(); }

}  // namespace factorloom
