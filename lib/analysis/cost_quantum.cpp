#include "factorloom/analysis/cost_quantum.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom {
namespace {

// Each `add` method returns false once the model is known to have no quantum.
class QuantumSearch {
 public:
  explicit QuantumSearch(const Model& model) : model_(model) {
    const bool has_quantum =
        std::ranges::all_of(model.unaries(),
                            [&](const Unaries& unaries) { return add_array(unaries.energies); }) &&
        std::ranges::all_of(model.groups(), [&](const Group& group) { return add_group(group); });
    if (!has_quantum || quantum_ == infinity) quantum_ = 0;
  }
  double quantum() const { return quantum_; }

 private:
  // A cost that uses nearly all bits of its type is treated as a rounded real number.
  bool add_cost(double cost, int max_bits = 50) {
    const double multiple = std::abs(cost) / quantum_;
    if (!std::isfinite(cost) || cost == 0) return true;
    if (multiple >= 1 &&
        (multiple >= 0x1p52 || static_cast<double>(static_cast<std::int64_t>(multiple)) == multiple))
      return true;
    const int bits = 53 - std::countr_zero(std::bit_cast<std::uint64_t>(cost) | std::uint64_t{1} << 52);
    quantum_ = std::ldexp(1, std::ilogb(cost) + 1 - bits);
    return bits <= max_bits && quantum_ > 0;
  }

  bool add_costs(std::span<const double> costs, double weight) {
    return std::ranges::all_of(costs, [&](double cost) { return add_cost(weight * cost); });
  }

  // A loop without branches, which the compiler vectorizes. It may return false for large multiples.
  bool are_multiples(std::span<const double> costs) const {
    const double inverse = 1 / quantum_;
    std::uint64_t remainder_bits = 0;
    for (const double cost : costs) {
      const double rounded = (std::abs(cost) * inverse + 0x1p52) - 0x1p52;
      remainder_bits |= std::bit_cast<std::uint64_t>(rounded * quantum_ - std::abs(cost));
    }
    return remainder_bits == 0;
  }

  bool add_array(const Array& values) {
    constexpr Index chunk_size = 256;
    double buffer[chunk_size];
    for (Index first = 0; first < values.size(); first += chunk_size) {
      const std::span costs(buffer, std::min(chunk_size, values.size() - first));
      values.read(first, costs);

      if (are_multiples(costs)) continue;
      for (const double cost : costs) {
        if (!add_cost(cost, values.is_float() ? 22 : 50)) return false;
      }
    }
    return true;
  }

  bool add_distance(const DistanceCost& distance, double weight) {
    const double step = weight * distance.weight;
    return add_cost(step) && add_cost(step * distance.truncation);
  }

  bool add_factor(const Potential& potential, Index factor, Scope scope, double weight) {
    if (const auto* table = potential.as<Table>()) return add_costs(table->energies(factor), weight);
    if (const auto* count = potential.as<Cardinality>())
      return add_costs(count->weighted_costs(1, std::ssize(scope)), weight);
    if (const auto* run = potential.as<Convexity>()) return add_costs(run->length_costs(), weight);
    if (const auto* sparse = potential.as<SparsePattern>())
      return add_costs(sparse->costs(), weight) && add_cost(weight * sparse->default_cost());
    if (const auto* matching = potential.as<AllDifferent>()) {
      return add_costs(matching->candidates().costs, weight) &&
             add_costs(matching->unmatched().rows, weight) &&
             add_costs(matching->unmatched().columns, weight);
    }
    constexpr double max_tabulated_entries = 1 << 12;
    const std::vector<Label> counts = model_.label_counts(scope);
    if (table_size(counts) > max_tabulated_entries) return false;
    std::vector<double> energies(static_cast<Index>(table_size(counts)));
    tabulate(potential, factor, 1, counts, energies.data());
    return add_costs(energies, weight);
  }

  bool add_group(const Group& group) {
    if (group.scopes.pairs() != nullptr) return false;
    const bool is_shared = !group.potential->varies_by_factor() && model_.common_label_count() > 0;
    const auto* distance = group.potential->as<DistanceCost>();
    std::pair<double, std::size_t> previous{};  // the weight and arity of the last factor that was read
    bool has_quantum = true;
    const auto visit = [&](Index factor, Scope scope) {
      const std::pair current(group.weight(factor), scope.size());
      if (!has_quantum || current.first == 0 || scope.empty()) return;
      if (is_shared && std::exchange(previous, current) == current) return;
      has_quantum = distance != nullptr ? add_distance(*distance, current.first)
                                        : add_factor(*group.potential, factor, scope, current.first);
    };
    is_shared&& group.weights.empty() ? group.scopes.for_each_representative(visit)
                                      : group.scopes.for_each(visit);
    return has_quantum;
  }

  const Model& model_;
  double quantum_ = infinity;
};

struct CostQuantum {
  double value = 0;
};

}  // namespace

double get_cost_quantum(const Model& model) {
  return model
      .get_cached<CostQuantum>(Dependency::values,
                               [&] { return CostQuantum{QuantumSearch(model).quantum()}; })
      ->value;
}

}  // namespace factorloom
