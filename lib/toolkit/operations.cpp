#include "factorloom/toolkit/operations.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

// Up to this size, messages from a packed table are faster than any specialized ones.
constexpr double max_always_tabulated = 9;

// Iterates over all combinations of the labels of finite cost.
class AllowedLabelings {
 public:
  void reset(const CostedFactor& problem) {
    allowed_.clear();
    starts_.clear();
    counts_.clear();
    for (Index p = 0; p < std::ssize(problem.costs); ++p) {
      starts_.push_back(std::ssize(allowed_));
      for (Label l = 0; l < problem.label_counts[p]; ++l) {
        if (problem.costs[p][l] < infinity) allowed_.push_back(l);
      }
      counts_.push_back(static_cast<Label>(std::ssize(allowed_) - starts_.back()));
    }
    digits_.assign(counts_.size(), 0);
  }
  double size() const { return std::ranges::count(counts_, 0) > 0 ? 0 : table_size(counts_); }
  void read(std::span<Label> labels) const {
    for (Index p = 0; p < std::ssize(labels); ++p) labels[p] = allowed_[starts_[p] + digits_[p]];
  }
  bool next() { return next_labeling(digits_, counts_); }
  void seek(Index position) {
    for (Index p = std::ssize(digits_) - 1; p >= 0; position /= counts_[p--]) {
      digits_[p] = static_cast<Label>(position % counts_[p]);
    }
  }

 private:
  std::vector<Label> allowed_;
  std::vector<Index> starts_;
  std::vector<Label> counts_;
  std::vector<Label> digits_;
};

}  // namespace

std::vector<Label> common_label_counts(const Model& model, const Group& group) {
  std::vector<Label> common;
  if (group.potential->varies_by_factor() || group.scopes.size() < 2) return common;
  bool first = true;
  group.scopes.for_each_representative([&](Index, Scope scope) {
    if (std::exchange(first, false)) common = model.label_counts(scope);
    if (!std::ranges::equal(common, scope, {}, {}, [&](Variable v) { return model.label_count(v); }))
      common.clear();
  });
  return common;
}

void tabulate(const Potential& potential, Index factor, double weight, std::span<const Label> label_counts,
              double* out, Index stride) {
  if (const auto* table = potential.as<Table>()) {
    const auto energies = table->energies(factor);
    for (Index e = 0; e < std::ssize(energies); ++e) out[e * stride] = weighted(weight, energies[e]);
    return;
  }
  std::vector<Label> labels(label_counts.size());
  Index entry = 0;
  do {
    const double energy = potential.energy(factor, labels);
    if (!(energy > -infinity)) fail("{} factor {} gave an energy of {}", potential.name(), factor, energy);
    out[entry++ * stride] = weighted(weight, energy);
    if (entry % 4096 == 0) check_planning_deadline();
  } while (next_labeling(labels, label_counts));
}

Operations::Operations(const Model& model, const Group& group)
    : Operations(*group.potential, common_label_counts(model, group)) {}

Operations::Operations(const Potential& potential, std::span<const Label> shared_counts)
    : potential_(&potential),
      min_(potential.as<MinMessages>()),
      sum_(potential.as<SumMessages>()),
      oracle_(potential.as<MapOracle>()) {
  constexpr double max_shared_entries = 1 << 20;
  const double size = table_size(shared_counts);
  if (shared_counts.empty() || potential.varies_by_factor() || size > max_shared_entries) return;
  if (min_ != nullptr && sum_ != nullptr) return;
  auto table = std::make_shared<PackedTables>();
  table->energies.resize(static_cast<Index>(size));
  tabulate(potential, 0, 1, shared_counts, table->energies.data());
  table->compute_likelihoods();
  shared_table_ = std::move(table);
}

bool Operations::uses_shared_table(const Tile& tile) const {
  return shared_table_ && std::ranges::all_of(tile.weights, [](double weight) { return weight == 1; });
}

void Operations::pack_tables(const Tile& tile, PackedTables& tables) const {
  const auto size = static_cast<Index>(table_size(tile.label_counts));
  tables.count = tile.lanes();
  tables.energies.resize(size * tables.count);
  for (Index n = 0; n < tables.count; ++n) {
    if (shared_table_) {
      for (Index e = 0; e < size; ++e)
        tables.energies[e * tables.count + n] = tile.weights[n] * shared_table_->energies[e];
    } else {
      tabulate(*potential_, tile.factors[n], tile.weights[n], tile.label_counts, &tables.energies[n],
               tables.count);
    }
  }
}

void Operations::messages(Semiring semiring, const Tile& tile) const {
  if (offers(semiring))
    return semiring == Semiring::min ? min_->min_messages(tile) : sum_->sum_messages(tile);
  thread_local PackedTables tables;
  const bool shared = uses_shared_table(tile);
  if (!shared) pack_tables(tile, tables);
  table_messages(semiring, shared ? *shared_table_ : tables, tile.label_counts, tile.lanes(), tile.in,
                 tile.out);
}

bool Operations::gains_from_tables(Semiring semiring, std::span<const Label> label_counts) const {
  return !offers(semiring) || table_size(label_counts) <= max_always_tabulated;
}

std::unique_ptr<PackedTables> Operations::prepare(Semiring semiring, const Tile& tile) const {
  if (!gains_from_tables(semiring, tile.label_counts) || uses_shared_table(tile)) return nullptr;
  auto tables = std::make_unique<PackedTables>();
  pack_tables(tile, *tables);
  if (semiring == Semiring::sum) tables->compute_likelihoods();
  return tables;
}

double Operations::minimise(const CostedFactor& problem, std::span<Label> best) const {
  return oracle_ != nullptr ? oracle_->minimise(problem, best) : choose(problem, nullptr, best);
}

void Operations::sample(const CostedFactor& problem, Random& random, std::span<Label> drawn) const {
  choose(problem, &random, drawn);
}

// Samples labels if `random` is not null, and otherwise takes the best. Returns the minimum total energy.
double Operations::choose(const CostedFactor& problem, Random* random, std::span<Label> labels) const {
  thread_local AllowedLabelings allowed;
  allowed.reset(problem);
  std::ranges::fill(labels, 0);
  if (allowed.size() == 0) return infinity;
  const double message_size = std::accumulate(problem.label_counts.begin(), problem.label_counts.end(), 0.0);
  if (allowed.size() > 2 * message_size && offers(random != nullptr ? Semiring::sum : Semiring::min)) {
    return choose_by_messages(problem, random, labels);
  }
  if (allowed.size() > std::max(most_enumerated, message_size) && potential_->as<Table>() == nullptr) {
    throw Refusal(fmt::format("{} factor {} is too large to enumerate", potential_->name(), problem.factor));
  }
  thread_local std::vector<double> totals;
  totals.clear();
  do {
    allowed.read(labels);
    double total = weighted(problem.weight, potential_->energy(problem.factor, labels));
    for (Index p = 0; p < std::ssize(labels); ++p) total += problem.costs[p][labels[p]];
    totals.push_back(total);
  } while (allowed.next());
  const Label best = best_label(totals);
  const double minimum = totals[best];
  allowed.seek(random != nullptr ? draw_label(totals, random->uniform()) : best);
  allowed.read(labels);
  return minimum;
}

// Fixes one position after another, each from its message given those already fixed.
double Operations::choose_by_messages(const CostedFactor& problem, Random* random,
                                      std::span<Label> labels) const {
  const Index arity = std::ssize(labels);
  std::vector<const double*> in(problem.costs.begin(), problem.costs.end());
  std::vector<double*> out(arity);
  std::vector<std::vector<double>> fixed(arity);
  double minimum = infinity;
  for (Index p = 0; p < arity; ++p) {
    std::vector<double>& row = fixed[p];
    row.resize(problem.label_counts[p]);
    out[p] = row.data();
    messages(random != nullptr ? Semiring::sum : Semiring::min,
             {{&problem.factor, 1}, {&problem.weight, 1}, problem.label_counts, in, out});
    out[p] = nullptr;
    for (Index l = 0; l < std::ssize(row); ++l) row[l] += in[p][l];
    minimum = std::ranges::min(row);
    labels[p] = random != nullptr ? draw_label(row, random->uniform()) : best_label(row);
    std::ranges::fill(row, infinity);
    row[labels[p]] = in[p][labels[p]];
    in[p] = row.data();
  }
  return minimum;
}

MessageCost message_cost(const Model& model, Semiring semiring) {
  MessageCost cost;
  std::vector<Label> counts;
  for (const Group& group : model.groups()) {
    const Operations operations(*group.potential);
    const bool is_table = group.potential->as<Table>() != nullptr;
    const double factor_count = group.scopes.represented_count();
    group.scopes.for_each_representative([&](Index factor, Scope scope) {
      if (scope.size() < 2) return;
      counts.clear();
      for (const Variable v : scope) counts.push_back(model.label_count(v));
      const double values = std::accumulate(counts.begin(), counts.end(), 0.0);
      cost.values += factor_count * values;
      cost.work += factor_count * values * (semiring == Semiring::min ? 3 : 8);
      const double size = table_size(counts);
      if (operations.gains_from_tables(semiring, counts)) cost.entries += factor_count * size;
      if (operations.offers(semiring)) {
        if (semiring == Semiring::sum)
          cost.exact &= group.potential->as<SumMessages>()->sum_messages_are_exact(counts);
        return;
      }
      if (!is_table && size > most_enumerated) {
        throw Refusal(fmt::format(
            "{} offers no {} messages, and its {:.3g} labelings are too many to enumerate",
            model.describe(group, factor, scope), semiring == Semiring::min ? "min" : "sum", size));
      }
      const bool recomputed = !is_table && group.potential->varies_by_factor();
      cost.work += factor_count * size * (0.5 * static_cast<double>(scope.size()) + (recomputed ? 10 : 0));
      cost.scratch = std::max(cost.scratch, 2 * size * sizeof(double));
    });
  }
  return cost;
}

}  // namespace factorloom
