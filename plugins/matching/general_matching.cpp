#include "factorloom/solvers/general_matching.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"
#include "lemon/algorithms.hpp"

namespace factorloom {
namespace {

using lemon_algorithms::Arc;

void validate_problem(const AssignmentProblem& problem) {
  constexpr Index max_entries = Index{1} << 28;  // LEMON indexes its arcs with int
  problem.validate();
  require(std::ssize(problem.costs) <= max_entries, "general matching has {} pairs; expected at most {}",
          problem.costs.size(), max_entries);
  for (int row = 0; row < problem.rows; ++row) {
    const std::span<const double> costs = problem.row_costs(row);
    require_energies(Array::borrow(costs), "the costs");
  }
}

void validate_capacities(std::span<const int> capacities, int count, std::string_view side) {
  require(std::ssize(capacities) == count, "{} {} capacities; expected {}", capacities.size(), side, count);
  for (const int capacity : capacities)
    require(capacity >= 0, "a {} capacity is {}; expected an integer >= 0", side, capacity);
}

void require_square(const AssignmentProblem& problem) {
  require(problem.rows == problem.columns, "matching within one set needs a square matrix, not {} by {}",
          problem.rows, problem.columns);
}

}  // namespace

std::optional<Pairing> match_with_capacities(const AssignmentProblem& problem,
                                             std::span<const int> row_capacities,
                                             std::span<const int> column_capacities) {
  validate_problem(problem);
  validate_capacities(row_capacities, problem.rows, "row");
  validate_capacities(column_capacities, problem.columns, "column");

  // Rows are sources and columns are sinks. A slack node absorbs the unused capacity of rows and supplies
  // that of columns.
  const int slack_node = problem.rows + problem.columns;
  std::vector<std::int64_t> supplies(slack_node + 1);
  std::vector<Arc> arcs;
  const auto add_arc = [&](int from, int to, double cost, std::int64_t capacity) {
    if (cost < infinity) arcs.push_back({from, to, cost, capacity});
  };
  for (int row = 0; row < problem.rows; ++row) {
    supplies[slack_node] -= supplies[row] = row_capacities[row];
    problem.for_each_entry(
        row, [&](Index entry, int column) { add_arc(row, problem.rows + column, problem.costs[entry], 1); });
    add_arc(row, slack_node, problem.unmatched_row[row], row_capacities[row]);
  }
  for (int column = 0; column < problem.columns; ++column) {
    supplies[slack_node] -= supplies[problem.rows + column] = -column_capacities[column];
    add_arc(slack_node, problem.rows + column, problem.unmatched_column[column], column_capacities[column]);
  }

  // The outflow of a row is fixed, so its costs can be shifted to be nonnegative. LEMON is slow on negative
  // costs.
  std::vector<double> min_costs(slack_node + 1, 0.0);
  for (const Arc& arc : arcs)
    min_costs[arc.from] = std::min(min_costs[arc.from], arc.from == slack_node ? 0 : arc.cost);
  std::vector<Arc> shifted = arcs;
  for (Arc& arc : shifted) arc.cost -= min_costs[arc.from];

  const auto flows = lemon_algorithms::min_cost_flow(supplies, shifted);
  if (!flows) return std::nullopt;
  Pairing pairing;
  for (std::size_t a = 0; a < arcs.size(); ++a) {
    if ((*flows)[a] == 0) continue;
    pairing.cost += static_cast<double>((*flows)[a]) * arcs[a].cost;
    if (arcs[a].from != slack_node && arcs[a].to != slack_node)
      pairing.pairs.emplace_back(arcs[a].from, arcs[a].to - problem.rows);
  }
  return pairing;
}

std::optional<Pairing> match_within_set(const AssignmentProblem& problem) {
  validate_problem(problem);
  require_square(problem);
  const int size = problem.rows;

  std::vector<Arc> edges;
  for (int row = 0; row < size; ++row) {
    problem.for_each_entry(row, [&](Index entry, int column) {
      const double cost = problem.costs[entry];
      if (column != row && cost < infinity)
        edges.push_back({std::min(row, column), std::max(row, column), cost});
    });
  }
  std::ranges::sort(edges, {}, [](const Arc& edge) { return std::tie(edge.from, edge.to, edge.cost); });
  edges.erase(
      std::ranges::unique(edges, {}, [](const Arc& edge) { return std::tie(edge.from, edge.to); }).begin(),
      edges.end());

  // An unmatched member is paired with its duplicate in a second copy of the graph. Each copy accounts for
  // half the cost.
  const std::size_t original_edge_count = edges.size();
  for (int row = 0; row < size; ++row) {
    if (problem.unmatched_row[row] < infinity)
      edges.push_back({row, size + row, 2 * problem.unmatched_row[row]});
  }
  const bool is_mirrored = edges.size() > original_edge_count;
  for (std::size_t e = 0; is_mirrored && e < original_edge_count; ++e)
    edges.push_back({size + edges[e].from, size + edges[e].to, edges[e].cost});

  const auto selected = lemon_algorithms::min_cost_perfect_matching(is_mirrored ? 2 * size : size, edges);
  if (!selected) return std::nullopt;
  Pairing pairing;
  for (std::size_t e = 0; e < edges.size() && edges[e].from < size; ++e) {
    if (!(*selected)[e]) continue;
    pairing.cost += e < original_edge_count ? edges[e].cost : edges[e].cost / 2;
    if (e < original_edge_count) pairing.pairs.emplace_back(edges[e].from, edges[e].to);
  }
  return pairing;
}

GeneralMatching::GeneralMatching(const AssignmentProblem& problem,
                                 std::optional<std::vector<int>> column_capacities)
    : problem_(problem), column_capacities_(std::move(column_capacities)) {
  problem.validate();
  column_capacities_ ? validate_capacities(*column_capacities_, problem.columns, "column")
                     : require_square(problem);
}

void GeneralMatching::validate(const Model& model, const Scopes& scopes) const {
  scopes.for_each_representative([&](Index, Scope scope) {
    require(model.label_counts(scope) == std::vector<Label>(problem_.rows, problem_.columns + 1),
            "general matching: expected {} variables with {} labels each", problem_.rows,
            problem_.columns + 1);
  });
}

double GeneralMatching::energy(Index /*factor*/, Labels labels) const {
  const auto get_cost = [&](int row, int column) {
    const Index entry = problem_.find_entry(row, column);
    return entry < 0 ? infinity : problem_.costs[entry];
  };
  std::vector<int> capacities = column_capacities_.value_or(std::vector<int>());
  double total = 0;
  for (int row = 0; row < problem_.rows; ++row) {
    const int column = labels[row];
    if (column == problem_.columns) {
      total += problem_.unmatched_row[row];
    } else if (column_capacities_ ? --capacities[column] < 0 : column == row || labels[column] != row) {
      return infinity;
    } else if (column_capacities_) {
      total += get_cost(row, column);
    } else if (row < column) {
      total += std::min(get_cost(row, column), get_cost(column, row));
    }
  }
  for (int column = 0; column < std::ssize(capacities); ++column)
    total += weighted(capacities[column], problem_.unmatched_column[column]);
  return total;
}

std::optional<std::vector<Label>> GeneralMatching::find_optimum() const {
  const std::optional<Pairing> pairing =
      column_capacities_ ? match_with_capacities(problem_, std::vector(problem_.rows, 1), *column_capacities_)
                         : match_within_set(problem_);
  if (!pairing) return std::nullopt;
  std::vector<Label> labels(problem_.rows, problem_.columns);
  for (const auto& [row, column] : pairing->pairs) {
    labels[row] = column;
    if (!column_capacities_) labels[column] = row;
  }
  return labels;
}

}  // namespace factorloom
