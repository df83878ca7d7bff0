#include "factorloom/factors/sparse_pattern.hpp"

#include <numeric>
#include <optional>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"
#include "pattern_trie.hpp"

namespace factorloom {
namespace {

/// The concatenated rows of one lane of a tile.
class LaneRows {
 public:
  explicit LaneRows(const Tile& tile)
      : in(std::accumulate(tile.label_counts.begin(), tile.label_counts.end(), Index{0})),
        out(in.size()),
        tile_(tile) {}

  /// A null row is filled with `missing`.
  void read(Index lane, double missing) {
    for (Index p = 0, i = 0; p < tile_.arity(); ++p) {
      const double* row = tile_.in[p];
      for (Label l = 0; l < tile_.label_counts[p]; ++l)
        in[i++] = row != nullptr ? row[l * tile_.lanes() + lane] : missing;
    }
  }
  void write(Index lane) const {
    for_each_row([&](Index p, Index offset, Label count) {
      if (tile_.out[p] == nullptr) return;
      for (Label l = 0; l < count; ++l) tile_.out[p][l * tile_.lanes() + lane] = out[offset + l];
    });
  }
  template <class Visit>
  void for_each_row(Visit&& visit) const {
    for (Index p = 0, offset = 0; p < tile_.arity(); offset += tile_.label_counts[p++]) {
      visit(p, offset, tile_.label_counts[p]);
    }
  }

  std::vector<double> in;
  std::vector<double> out;

 private:
  const Tile& tile_;
};

/// Fills `rows.out`, with `value(cost)` for each pattern and for the default.
template <class Ring, class Value>
void pass_messages(const SparsePattern& factor, TrieSums<Ring>& sums, LaneRows& rows, Value&& value) {
  std::ranges::transform(factor.costs(), sums.leaves().begin(), value);
  sums.messages(rows.in, value(factor.default_cost()), rows.out);
}

/// Writes the minimum of each row, and returns a bound on the log ratio of any two sums of weights relative
/// to those minima. It is infinite if a row forbids every label.
double compute_dynamic_range(const LaneRows& rows, std::span<double> minima) {
  double range = 0;
  rows.for_each_row([&](Index p, Index offset, Label count) {
    const auto row = std::span(rows.in).subspan(offset, count);
    double maximum = minima[p] = std::ranges::min(row);
    for (const double energy : row) maximum = energy < infinity ? std::max(maximum, energy) : maximum;
    range += minima[p] == infinity ? infinity : maximum - minima[p] + std::log(count);
  });
  return range;
}

}  // namespace

SparsePattern::SparsePattern(Index arity, std::vector<Label> patterns, std::vector<double> costs,
                             double default_cost)
    : arity_(arity), default_cost_(default_cost) {
  require(arity > 0, "pattern factor: arity must be positive");
  require(std::ssize(patterns) % arity == 0 && std::ssize(patterns) / arity == std::ssize(costs),
          "pattern factor: patterns has {} labels; expected {} patterns of arity {}", patterns.size(),
          costs.size(), arity);
  constexpr Index max_labels = std::numeric_limits<std::int32_t>::max() - 1;
  require(std::max(arity, std::ssize(patterns)) <= max_labels,
          "pattern factor: patterns has more than {} labels", max_labels);
  require(default_cost > -infinity, "pattern factor: default_cost = {}; expected a finite number or infinity",
          default_cost);
  require_energies(Array::borrow(costs), "the pattern costs");
  for (const Label label : patterns)
    require(label >= 0, "pattern factor: patterns contains the label {}; expected nonnegative labels", label);

  const auto get_pattern = [&](Index i) { return Labels(patterns).subspan(i * arity, arity); };
  std::vector<Index> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto is_less = [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(get_pattern(a), get_pattern(b));
  };
  std::sort(order.begin(), order.end(), is_less);
  patterns_.reserve(patterns.size());
  for (const Index i : order) {
    if (costs_.empty() || !std::ranges::equal(get_pattern(i), pattern(pattern_count() - 1))) {
      patterns_.insert(patterns_.end(), get_pattern(i).begin(), get_pattern(i).end());
      costs_.push_back(costs[i]);
    } else if (costs[i] != costs_.back()) {
      std::string labels;
      for (const Label label : get_pattern(i))
        labels += fmt::format("{}{}", labels.empty() ? "" : ", ", label);
      fail("the pattern ({}) is listed with the costs {} and {}", labels, std::min(costs_.back(), costs[i]),
           std::max(costs_.back(), costs[i]));
    }
  }
  costs.push_back(default_cost);
  for (const double cost : costs) {
    may_forbid_ |= cost == infinity;
    min_cost_ = std::min(min_cost_, cost);
    if (cost < infinity) max_cost_ = std::max(max_cost_, cost);
  }
  if (min_cost_ == infinity) min_cost_ = max_cost_ = 0;
  trie_ = std::make_shared<PatternTrie>(arity, patterns_);
}

SparsePattern sparse_pattern(const std::vector<Pattern>& patterns, double default_cost) {
  require(!patterns.empty(), "a pattern factor needs at least one pattern");
  const Index arity = std::ssize(patterns[0].labels);
  std::vector<Label> labels;
  std::vector<double> costs;
  for (const Pattern& pattern : patterns) {
    require(std::ssize(pattern.labels) == arity, "pattern {} has {} labels, but the first has {}",
            costs.size(), pattern.labels.size(), arity);
    labels.insert(labels.end(), pattern.labels.begin(), pattern.labels.end());
    costs.push_back(pattern.cost);
  }
  return {arity, std::move(labels), std::move(costs), default_cost};
}

double SparsePattern::energy(Index /*factor*/, Labels labels) const {
  Index node = 0;
  for (const Label label : labels) {
    node = trie_->child(node, label);
    if (node < 0) return default_cost_;
  }
  return costs_[node - trie_->first_at(arity_)];
}

void SparsePattern::validate(const Model& model, const Scopes& scopes) const {
  std::vector<Label> max_pattern_labels;
  scopes.for_each_representative([&](Index, Scope scope) {
    require(std::ssize(scope) == arity_, "patterns of {} labels do not fit a scope of {} variables", arity_,
            scope.size());
    if (max_pattern_labels.empty()) {
      max_pattern_labels.resize(arity_);
      for (Index i = 0; i < std::ssize(patterns_); ++i)
        max_pattern_labels[i % arity_] = std::max(max_pattern_labels[i % arity_], patterns_[i]);
    }
    for (Index p = 0; p < arity_; ++p) {
      if (max_pattern_labels[p] < model.label_count(scope[p])) continue;
      fail("a pattern has the label {} at position {}, but variable {} has only {} labels",
           max_pattern_labels[p], p, model.name(scope[p]), model.label_count(scope[p]));
    }
  });
}

void SparsePattern::min_messages(const Tile& tile) const {
  LaneRows rows(tile);
  TrieSums<EnergySemiring<Semiring::min>> sums(*trie_, tile.label_counts);
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    rows.read(lane, 0);
    pass_messages(*this, sums, rows, [&](double cost) { return tile.weights[lane] * cost; });
    rows.write(lane);
  }
}

// The probability domain is many times faster than the log domain, and is used unless a weight can underflow.
void SparsePattern::sum_messages(const Tile& tile) const {
  constexpr double max_log_range = 700;
  LaneRows rows(tile);
  TrieSums<ProbabilitySemiring> probability_sums(*trie_, tile.label_counts);
  std::optional<TrieSums<EnergySemiring<Semiring::sum>>> energy_sums;
  std::vector<double> minima(arity_);
  std::vector<double> suffix_minima(arity_ + 1);
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    const double weight = tile.weights[lane];
    rows.read(lane, 0);
    if (compute_dynamic_range(rows, minima) + std::abs(weight) * (max_cost_ - min_cost_) > max_log_range) {
      if (!energy_sums) energy_sums.emplace(*trie_, tile.label_counts);
      pass_messages(*this, *energy_sums, rows, [&](double cost) { return weight * cost; });
    } else {
      rows.for_each_row([&](Index p, Index offset, Label count) {
        for (double& value : std::span(rows.in).subspan(offset, count)) value = std::exp(minima[p] - value);
      });
      const double best_cost = weight > 0 ? min_cost_ : max_cost_;
      pass_messages(*this, probability_sums, rows,
                    [&](double cost) { return std::exp(weight * (best_cost - cost)); });
      for (Index p = arity_ - 1; p >= 0; --p) suffix_minima[p] = suffix_minima[p + 1] + minima[p];
      double before = weight * best_cost;
      rows.for_each_row([&](Index p, Index offset, Label count) {
        for (double& value : std::span(rows.out).subspan(offset, count))
          value = before + suffix_minima[p + 1] - std::log(value);
        before += minima[p];
      });
    }
    rows.write(lane);
  }
}

void SparsePattern::expected_energy(const Tile& tile) const {
  LaneRows rows(tile);
  LaneRows support(tile);
  TrieSums<ProbabilitySemiring> sums(*trie_, tile.label_counts);
  TrieSums<EnergySemiring<Semiring::min>> search(*trie_, tile.label_counts);
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    rows.read(lane, 1);
    pass_messages(*this, sums, rows,
                  [&](double cost) { return cost == infinity ? 0 : tile.weights[lane] * cost; });
    if (may_forbid_) {  // finds forbidden labelings of any positive probability
      std::ranges::transform(rows.in, support.in.begin(), [](double p) { return p > 0 ? 0 : infinity; });
      pass_messages(*this, search, support, [](double cost) { return cost == infinity ? 0 : infinity; });
      for (Index i = 0; i < std::ssize(rows.out); ++i)
        rows.out[i] = support.out[i] == 0 ? infinity : rows.out[i];
    }
    rows.write(lane);
  }
}

double SparsePattern::minimise(const CostedFactor& problem, std::span<Label> best) const {
  std::vector<double> costs;
  for (Index p = 0; p < arity_; ++p)
    costs.insert(costs.end(), problem.costs[p], problem.costs[p] + problem.label_counts[p]);
  TrieSums<EnergySemiring<Semiring::min>> sums(*trie_, problem.label_counts);
  std::ranges::transform(costs_, sums.leaves().begin(), [&](double cost) { return problem.weight * cost; });
  sums.backward(costs, problem.weight * default_cost_);

  Index node = 0;  // negative once the labeling has left the tree
  for (Index p = 0; p < arity_; ++p) {
    const auto child = [&](Label label) { return node < 0 ? node : trie_->child(node, label); };
    double min_energy = infinity;
    best[p] = 0;
    for (Label l = 0; l < problem.label_counts[p]; ++l) {
      const Index next = child(l);
      const double energy =
          problem.costs[p][l] + (next < 0 ? sums.unlisted_suffix_sum(p + 1) : sums.suffix_sum(next));
      if (energy < min_energy) std::tie(min_energy, best[p]) = std::pair(energy, l);
    }
    node = child(best[p]);
  }
  return sums.suffix_sum(0);
}

}  // namespace factorloom
