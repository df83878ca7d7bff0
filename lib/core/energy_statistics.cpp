#include "energy_statistics.hpp"

#include <algorithm>

#include "factorloom/kernels/random.hpp"

namespace factorloom {
namespace {

// A source is an array of unaries or a group. Every sampled source has the same share of the sample.
constexpr Index max_sampled_sources = 64;
constexpr Index samples_per_source = 24;
constexpr std::size_t max_sampled_arity = 256;
constexpr Index max_sampled_pairs = 1 << 12;

double select_quantile(std::span<double> values, double fraction) {
  const auto selected = values.begin() + static_cast<Index>(fraction * static_cast<double>(values.size()));
  std::ranges::nth_element(values, selected);
  return *selected;
}

class EnergySampler {
 public:
  explicit EnergySampler(const Model& model) : model_(model) {}

  EnergyStatistics compute_statistics() {
    const Index unary_stride = 1 + std::ssize(model_.unaries()) / max_sampled_sources;
    for (Index index = 0; const Unaries& unaries : model_.unaries()) {
      statistics_.term_count += static_cast<double>(unaries.block.size());
      add_magnitudes(model_.unary_summary(index), 1);
      if (index++ % unary_stride == 0) sample_unaries(unaries);
    }
    const Index group_stride = 1 + std::ssize(model_.groups()) / max_sampled_sources;
    for (Index index = 0; const Group& group : model_.groups()) {
      statistics_.term_count += static_cast<double>(group.scopes.size());
      if (const auto* table = group.potential->as<Table>())
        add_magnitudes(table->get_summary(), get_max_weight(group));
      if (group.scopes.pairs() != nullptr && group.scopes.size() > max_sampled_pairs &&
          group.potential->varies_by_factor()) {
        statistics_.covers_all_groups = false;
      } else if (index++ % group_stride == 0) {
        sample_group(group);
      }
    }
    statistics_.scale = compute_scale();
    return statistics_;
  }

 private:
  static double get_max_weight(const Group& group) { return std::max(-group.min_weight, group.max_weight); }

  void add_magnitudes(const ValueSummary& summary, double weight) {
    if (weight == 0) return;
    statistics_.min_magnitude = std::min(statistics_.min_magnitude, weight * summary.min_magnitude);
    statistics_.max_magnitude = std::max(statistics_.max_magnitude, weight * summary.max_magnitude);
  }

  void add_difference(double first, double second, double weight) {
    const double difference = std::abs(first - second);
    // The comparison excludes infinities, NaN, and values that are equal up to rounding.
    if (!(difference > 1e-15 * std::abs(first) && difference < infinity)) return;
    const double weighted_difference = std::abs(weight) * difference;
    if (weighted_difference > 0 && weighted_difference < infinity)
      differences_.push_back(weighted_difference);
  }

  void finish_source(std::size_t begin) {
    if (differences_.size() == begin) return;
    const double median = select_quantile(std::span(differences_).subspan(begin), 0.5);
    statistics_.min_magnitude = std::min(statistics_.min_magnitude, median);
  }

  void sample_unaries(const Unaries& unaries) {
    const Label label_count = unaries.block.label_count();
    if (label_count < 2) return;
    const std::size_t begin = differences_.size();
    for (Index i = 0; i < std::min(samples_per_source, unaries.energies.size()); ++i) {
      const Index row = Index{random_.below(unaries.block.size())} * label_count;
      const Label first = random_.below(label_count);
      const Label second = (first + 1 + random_.below(label_count - 1)) % label_count;
      add_difference(unaries.energies[row + first], unaries.energies[row + second], 1);
    }
    finish_source(begin);
  }

  // Returns the index of a random factor of a nonempty group, and puts its label counts in `label_counts_`.
  Index select_factor(const Group& group) {
    const auto select_index = [&](Index count) { return static_cast<Index>(random_.next() % count); };
    label_counts_.clear();
    if (const ScopeList* list = group.scopes.list()) {
      const Index position = select_index(list->size());
      if (const Scope scope = (*list)[position]; scope.size() <= max_sampled_arity) {
        for (const Variable v : scope) label_counts_.push_back(model_.label_count(v));
      }
      return list->number(position);
    }
    if (const AllPairs* pairs = group.scopes.pairs()) {
      label_counts_ = {pairs->first.label_count(), pairs->second.label_count()};
      const Index width = pairs->second.size();
      if (!pairs->within_one_block()) return select_index(pairs->first.size() * width);
      const Index first = select_index(width - 1);
      return first * width + first + 1 + select_index(width - 1 - first);
    }
    const Block& block = group.scopes.stencil()->block;
    const auto& steps = group.scopes.stencil()->steps;
    const Index step = select_index(std::ssize(steps));
    Shape::Point site{};
    for (int axis = 0; axis < block.shape.rank(); ++axis) {
      const Index extent = block.shape[axis] - std::abs(steps[step][axis]);
      if (extent <= 0) return 0;
      site[axis] = select_index(extent) + std::max<Index>(0, -steps[step][axis]);
    }
    label_counts_.assign(2, block.label_count());
    return step * block.size() + block.shape.flat(site);
  }

  // Compares a random labeling with another random one or with all zeros, where distances are smallest.
  void sample_group(const Group& group) {
    if (group.scopes.size() == 0) return;
    const std::size_t begin = differences_.size();
    for (Index i = 0; i < samples_per_source; ++i) {
      const Index factor = select_factor(group);
      const double weight = label_counts_.empty() ? 0 : group.weight(factor);
      if (weight == 0) continue;
      double energies[2];
      for (const int side : {0, 1}) {
        labels_.clear();
        for (const Label count : label_counts_)
          labels_.push_back(side == 0 && i % 2 == 0 ? 0 : random_.below(count));
        energies[side] = group.potential->energy(factor, labels_);
        if (std::isfinite(energies[side]))
          add_magnitudes({.max_magnitude = std::abs(energies[side])}, get_max_weight(group));
      }
      add_difference(energies[0], energies[1], weight);
    }
    finish_source(begin);
  }

  EnergyScale compute_scale() {
    EnergyScale scale{.total = 0,
                      .constant = model_.constant(),
                      .rounding = 0x1p-52 * (8 + std::sqrt(statistics_.term_count))};
    if (differences_.empty()) return scale;
    scale.unit = select_quantile(differences_, 0.5);
    const double quartile = select_quantile(differences_, 0.25);
    scale.resolution = std::min(quartile, 1e6 * statistics_.min_magnitude);
    scale.total = statistics_.term_count * quartile;
    return scale;
  }

  const Model& model_;
  EnergyStatistics statistics_;
  Random random_{0};
  std::vector<double> differences_;
  std::vector<Label> label_counts_;
  std::vector<Label> labels_;
};

}  // namespace

std::shared_ptr<const EnergyStatistics> get_energy_statistics(const Model& model) {
  return model.get_cached<EnergyStatistics>(Dependency::values,
                                            [&] { return EnergySampler(model).compute_statistics(); });
}

}  // namespace factorloom
