#include "bayesian_network.hpp"

#include <numeric>
#include <unordered_set>

#include "factorloom/error.hpp"
#include "factorloom/io/model_file.hpp"
#include "table_writing.hpp"

namespace factorloom {
namespace {

constexpr std::string_view not_a_network = "the model is not a Bayesian network";

// Published networks round their rows, some to two digits.
void require_distributions(const Model& model, Variable child, std::span<const double> energies) {
  const Label width = model.label_count(child);
  for (Index row = 0; row < std::ssize(energies); row += width) {
    double sum = 0;
    for (const double energy : energies.subspan(row, width)) sum += std::exp(-energy);
    if (std::abs(sum - 1) > 0.0101)
      fail("{}: a row of the table of '{}' sums to {:.6g}", not_a_network, model.name(child), sum);
  }
}

Conditional make_conditional(const Model& model, Variable child, const Conditional& table) {
  const Scope scope = table.parents;
  Conditional result;
  std::vector<int> order(scope.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return scope[axis] != child; });
  std::ranges::remove_copy(scope, std::back_inserter(result.parents), child);
  result.energies = transpose_table(table.energies, model.label_counts(scope), order);
  require_distributions(model, child, result.energies);
  return result;
}

}  // namespace

std::vector<Variable> NetworkBuilder::begin_table(std::vector<Variable> family) {
  std::vector<Variable> sorted = family;
  std::ranges::sort(sorted);
  if (const auto duplicate = std::ranges::adjacent_find(sorted); duplicate != sorted.end())
    fail("'{}' is listed twice", model_.name(*duplicate));
  has_table_.resize(model_.variable_count());
  if (has_table_[family[0]]) fail("'{}' has a second probability table", model_.name(family[0]));
  has_table_[family[0]] = true;
  entries_ += table_size(model_.label_counts(family));
  if (entries_ > static_cast<double>(file_size_ + max_implied_in_file)) {
    fail("with the table of '{}', the file implies more than {} entries that it does not list",
         model_.name(family[0]), max_implied_in_file);
  }
  std::ranges::rotate(family, family.begin() + 1);
  return family;
}

void NetworkBuilder::add_table(Scope scope, std::span<const double> energies) {
  const double expected_size = table_size(model_.label_counts(scope));
  if (expected_size != static_cast<double>(energies.size())) {
    fail("wrong table size: '{}' needs {} probabilities, not {}", model_.name(scope.back()), expected_size,
         energies.size());
  }
  model_.add_table(scope, energies);
}

Model NetworkBuilder::finish() {
  require(model_.variable_count() > 0, "the file declares no variables");
  has_table_.resize(model_.variable_count());
  if (const auto missing = std::ranges::find(has_table_, false); missing != has_table_.end()) {
    fail("the file ends without a probability table for '{}'; is it truncated?",
         model_.name(static_cast<Variable>(missing - has_table_.begin())));
  }
  return std::move(model_);
}

std::vector<Conditional> get_conditionals(const Model& model) {
  const Variable variables = model.variable_count();
  Index factors = model.factor_count();
  for (const Unaries& unaries : model.unaries()) factors += unaries.block.size();
  require(factors == variables && variables > 0,
          "{}, which has one table for each variable: it has {} factors and {} variables", not_a_network,
          factors, variables);

  std::vector<Conditional> tables;  // `parents` holds the entire scope here.
  std::vector<Index> table_counts(variables);
  std::vector<Index> table_index_sums(variables);  // The table index once the count is 1.
  for_each_table(model, [&](const FactorTable& table) {
    for (const Variable v : table.scope) {
      ++table_counts[v];
      table_index_sums[v] += std::ssize(tables);
    }
    tables.push_back(
        {{table.scope.begin(), table.scope.end()}, {table.energies.begin(), table.energies.end()}});
  });

  // A variable in exactly one table is a leaf and the child of that table. Removing both leaves a network.
  std::vector<Variable> leaves;
  for (Variable v = 0; v < variables; ++v) {
    if (table_counts[v] == 1) leaves.push_back(v);
  }
  std::vector<Conditional> result(variables);
  for (std::size_t next = 0; next < leaves.size(); ++next) {
    const Variable child = leaves[next];
    if (table_counts[child] == 0) fail("{}: '{}' has no conditional table", not_a_network, model.name(child));
    const Index table_index = table_index_sums[child];
    result[child] = make_conditional(model, child, std::exchange(tables[table_index], {}));
    for (const Variable parent : result[child].parents) {
      table_index_sums[parent] -= table_index;
      if (--table_counts[parent] == 1) leaves.push_back(parent);
    }
  }
  require(std::ssize(leaves) == variables, "{}: its factors cannot be directed without a cycle",
          not_a_network);
  return result;
}

std::vector<std::string> get_network_names(const Model& model) {
  std::vector<std::string> names;
  for (Variable v = 0; v < model.variable_count(); ++v) names.push_back(model.name(v));
  const std::unordered_set<std::string> used_names(names.begin(), names.end());
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (names[v] != std::to_string(v) || !model.label_names(v).empty()) continue;
    while (used_names.contains(names[v])) names[v].insert(0, 1, 'v');
  }
  return names;
}

}  // namespace factorloom
