#include "factorloom/solvers/best_pairs.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

// Keeps the `count` best of the pairs that it is given, in amortized constant time per pair.
class PairSelection {
 public:
  explicit PairSelection(Index count) : count_(count) {}

  // Pairs with this energy or more are discarded.
  double threshold() const { return threshold_; }

  void add(const LabelPair& pair) {
    if (pair.energy >= threshold_) return;
    pairs_.push_back(pair);
    if (std::ssize(pairs_) - count_ == count_) truncate();
  }

  std::vector<LabelPair> finish() {
    if (std::ssize(pairs_) > count_) truncate();
    std::ranges::sort(pairs_, {},
                      [](const LabelPair& pair) { return Index{pair.labels[0]} << 32 | pair.labels[1]; });
    return std::move(pairs_);
  }

 private:
  void truncate() {
    std::ranges::nth_element(pairs_, pairs_.begin() + count_, [](const LabelPair& a, const LabelPair& b) {
      return a.energy != b.energy ? a.energy < b.energy : a.labels < b.labels;
    });
    threshold_ = pairs_[count_].energy;
    pairs_.resize(count_);
  }

  Index count_;
  double threshold_ = infinity;
  std::vector<LabelPair> pairs_;
};

SortedLabels::Enumerator find_enumerator(const Model& model) {
  if (model.groups().size() != 1 || model.factor_count() != 1) return {};
  const Group& group = model.groups()[0];
  const auto* sorted = group.potential->as<SortedLabels>();
  const ScopeList* scopes = group.scopes.list();
  const bool applies = sorted != nullptr && scopes != nullptr && (*scopes)[0].size() == 2 &&
                       (*scopes)[0][0] == 0 && group.weights.empty();
  return applies ? sorted->make_label_enumerator(0) : nullptr;
}

// Visits the first labels by ascending unary energy, so that the threshold falls early.
void search_with_bounds(const Model& model, const SortedLabels::Enumerator& enumerate,
                        PairSelection& selection) {
  const LabelTable unaries = gather_unaries(model, {});
  const std::span<const double> second_energies = unaries[1];
  const double min_second = std::ranges::min(second_energies);
  std::vector<std::pair<double, Label>> firsts;
  for (const double energy : unaries[0]) firsts.emplace_back(energy, firsts.size());
  std::ranges::sort(firsts, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second < b.second;
  });
  std::vector<SortedLabels::Entry> entries;
  for (const auto& [first_energy, first] : firsts) {
    if (first_energy + min_second == infinity) return;
    const double rounding =
        1e-15 * (std::abs(selection.threshold()) + std::abs(first_energy) + std::abs(min_second));
    entries.clear();
    enumerate(first, selection.threshold() - first_energy - min_second + rounding, entries);
    for (const auto& [energy, second] : entries)
      selection.add({first_energy + energy + second_energies[second], {first, second}});
  }
}

}  // namespace

std::vector<LabelPair> find_best_pairs(const Model& model, Index count) {
  require(model.variable_count() == 2, "variable_count = {}; expected two variables", model.variable_count());
  require(count > 0, "count = {}; expected a positive integer", count);
  model.synchronize();
  PairSelection selection(count);
  if (const SortedLabels::Enumerator enumerate = find_enumerator(model)) {
    search_with_bounds(model, enumerate, selection);
  } else {
    for (Label first = 0; first < model.label_count(0); ++first) {
      for (Label second = 0; second < model.label_count(1); ++second)
        selection.add({model.energy(std::array{first, second}), {first, second}});
    }
  }
  return selection.finish();
}

}  // namespace factorloom
