#include "factorloom/error.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "join.hpp"
#include "table_writing.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

// Returns the majority value if there is one (the Boyer-Moore majority vote).
double find_majority_candidate(std::span<const double> energies) {
  double candidate = 0;
  Index votes = 0;
  for (const double energy : energies) {
    if (votes == 0) candidate = energy;
    votes += energy == candidate ? 1 : -1;
  }
  return candidate;
}

bool is_sparse(const Group& group) { return group.potential->as<SparsePattern>() != nullptr; }

// Calls `visit(potential, weight, scope)` for the factors that are already lists of tuples.
template <class Visit>
void for_each_sparse_factor(const Model& model, const Visit& visit) {
  for (const Group& group : model.groups()) {
    if (!is_sparse(group)) continue;
    group.scopes.for_each([&](Index factor, Scope scope) {
      visit(*group.potential->as<SparsePattern>(), group.weight(factor), scope);
    });
  }
}

double get_max_cost(std::span<const double> energies, double weight) {
  double max_cost = 0;
  for (const double energy : energies) {
    const double cost = weighted(weight, energy);
    require(
        cost >= 0 && cost == std::floor(cost),
        ".wcsp costs are non-negative integers, so the energy {} cannot be written; toulbar2 also reads .LG",
        cost);
    if (cost < infinity) max_cost = std::max(max_cost, cost);
  }
  return max_cost;
}

// Returns a value above the energy of every allowed labeling.
double compute_upper_bound(const Model& model) {
  double bound = 1;
  for_each_table(
      model, [&](const FactorTable& table) { bound += get_max_cost(table.energies, 1); }, is_sparse);
  for_each_sparse_factor(model, [&](const SparsePattern& sparse, double weight, Scope) {
    const double default_cost = sparse.default_cost();
    bound += std::max(get_max_cost(sparse.costs(), weight), get_max_cost({&default_cost, 1}, weight));
  });
  require(bound < 0x1p53, "the costs sum to {:.3g}; expected less than 2^53", bound);
  return bound;
}

}  // namespace

std::string format_wcsp(const Model& model) {
  const double bound = compute_upper_bound(model);
  const auto to_cost = [&](double energy) { return static_cast<Index>(std::min(energy, bound)); };
  std::string body;
  Index function_count = 0;
  const auto write_header = [&](Scope scope, double default_cost, Index tuple_count) {
    ++function_count;
    body += fmt::format("{} {}{}{} {}\n", scope.size(), join(scope, " "), scope.empty() ? "" : " ",
                        to_cost(default_cost), tuple_count);
  };
  const auto write_tuple = [&](Labels labels, double energy) {
    body += fmt::format("{} {}\n", join(labels, " "), to_cost(energy));
  };

  const auto write_table = [&](const FactorTable& table) {
    const double default_cost = find_majority_candidate(table.energies);
    write_header(table.scope, default_cost,
                 std::ssize(table.energies) - std::ranges::count(table.energies, default_cost));
    std::vector<Label> labels(table.scope.size());
    for (const double energy : table.energies) {
      if (energy != default_cost) write_tuple(labels, energy);
      next_labeling(labels, table.counts);
    }
  };
  for_each_table(model, write_table, is_sparse);
  for_each_sparse_factor(model, [&](const SparsePattern& sparse, double weight, Scope scope) {
    write_header(scope, weighted(weight, sparse.default_cost()), sparse.pattern_count());
    for (Index i = 0; i < sparse.pattern_count(); ++i)
      write_tuple(sparse.pattern(i), weighted(weight, sparse.costs()[i]));
  });

  const std::vector<Label> counts = model.label_counts();
  return fmt::format("model {} {} {} {}\n{}\n{}", counts.size(),
                     counts.empty() ? 0 : std::ranges::max(counts), function_count, to_cost(bound),
                     join(counts, " "), body);
}

}  // namespace factorloom
