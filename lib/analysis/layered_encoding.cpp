#include "factorloom/analysis/layered_encoding.hpp"

#include <algorithm>

#include "pair_conditions.hpp"

namespace factorloom {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// A table after subtracting its row and column minima, without the rows and columns that are entirely
// forbidden. If the table is submodular, its zeros form a monotone staircase between two corners.
class ReducedTable {
 public:
  ReducedTable(const PairTable& table, double sign, LayeredEncoding& encoding)
      : table_(table), sign_(sign), encoding_(encoding) {
    encoding.first.assign(table.rows, infinity);
    encoding.second.assign(table.columns, infinity);
    for (Label a = 0; a < table.rows; ++a) {
      for (Label b = 0; b < table.columns; ++b)
        encoding.first[a] = std::min(encoding.first[a], sign * table(a, b));
      if (encoding.first[a] == infinity) continue;
      rows.push_back(a);
      for (Label b = 0; b < table.columns; ++b) {
        encoding.second[b] = std::min(encoding.second[b], sign * table(a, b) - encoding.first[a]);
      }
    }
    for (Label b = 0; b < table.columns; ++b) {
      if (encoding.second[b] < infinity) columns.push_back(b);
    }
  }

  // The arguments are indices into `rows` and `columns`.
  double operator()(Index i, Index j) const {
    return sign_ * table_(rows[i], columns[j]) - encoding_.first[rows[i]] - encoding_.second[columns[j]];
  }
  double get_rounding_bound(Index i, Index j) const {
    const double entry = std::abs(table_(rows[i], columns[j]));
    return 4 * epsilon *
           ((entry < infinity ? entry : 0) + std::abs(encoding_.first[rows[i]]) +
            encoding_.second[columns[j]]);
  }

  std::vector<Label> rows;
  std::vector<Label> columns;

 private:
  const PairTable& table_;
  double sign_;
  const LayeredEncoding& encoding_;
};

// Returns, for each row, the first and last column of a monotone path through the minimal entries.
std::vector<std::pair<Index, Index>> find_staircase(const ReducedTable& reduced) {
  const Index last_row = std::ssize(reduced.rows) - 1;
  const Index last_column = std::ssize(reduced.columns) - 1;
  std::vector<std::pair<Index, Index>> path(1);
  for (Index i = 0, j = 0; i < last_row || j < last_column; path.back().second = j) {
    const auto is_zero = [&](Index row, Index column) {
      return reduced(row, column) <= reduced.get_rounding_bound(row, column);
    };
    if (i == last_row || (j < last_column && is_zero(i, j + 1))) {
      ++j;
    } else {
      ++i;
      if (j < last_column && !is_zero(i, j)) ++j;
      path.emplace_back(j, j);
    }
  }
  return path;
}

}  // namespace

// Entries are visited outward from the staircase. Each gets a cross edge for the part of its cost that the
// inner edges do not cover. This avoids cancellation, and the table is submodular if no edge cost is
// negative.
std::optional<LayeredEncoding> encode_layers(const PairTable& table, double sign) {
  using CrossEdge = LayeredEncoding::CrossEdge;
  LayeredEncoding encoding;
  const ReducedTable reduced(table, sign, encoding);
  if (reduced.rows.empty()) return encoding;
  const auto path = find_staircase(reduced);
  const Index height = std::ssize(reduced.rows);
  const Index width = std::ssize(reduced.columns);
  const auto error_factor = static_cast<double>(height + width);
  std::vector<double> covered(height * width);
  const auto get_covered = [&](Index i, Index j) -> double& { return covered[i * width + j]; };

  const auto record_error = [&](Index i, Index j, double difference) {
    if (difference > 100 * reduced.get_rounding_bound(i, j))
      encoding.error = std::max(encoding.error, difference);
  };

  bool is_submodular = true;
  // `side` is 1 to the right of the staircase, and -1 to its left.
  const auto compute_edge_cost = [&](Index i, Index j, Index side) {
    const Index i_in = i + side;
    const Index j_in = j - side;
    const bool crosses = side > 0 ? j_in < path[i_in].first : j_in > path[i_in].second;
    const double inner_cost =
        std::max(get_covered(i, j_in), get_covered(i_in, j)) == infinity
            ? infinity
            : get_covered(i, j_in) + get_covered(i_in, j) - (crosses ? 0 : get_covered(i_in, j_in));
    const double deficit = inner_cost == reduced(i, j) ? 0 : reduced(i, j) - inner_cost;
    const bool is_noise =
        std::abs(deficit) <=
        error_factor * (reduced.get_rounding_bound(i, j) + reduced.get_rounding_bound(i, j_in) +
                        reduced.get_rounding_bound(i_in, j) + reduced.get_rounding_bound(i_in, j_in));
    is_submodular &= is_noise || deficit > 0;
    if (is_noise) record_error(i, j, std::abs(deficit));
    get_covered(i, j) = is_noise ? inner_cost : reduced(i, j);
    return is_noise ? 0 : deficit;
  };
  for (Index i = 0; i < height; ++i) {
    for (Index j = path[i].first; j <= path[i].second; ++j) {
      if (reduced(i, j) > error_factor * reduced.get_rounding_bound(i, j)) return {};
    }
  }
  for (Index i = height - 1; i >= 0 && is_submodular; --i) {
    for (Index j = path[i].second + 1; j < width; ++j) {
      if (const double cost = compute_edge_cost(i, j, 1); cost > 0)
        encoding.cross_edges.push_back({reduced.rows[i + 1], reduced.columns[j], cost, 0});
    }
  }
  // Edges on the two sides share their nodes only where the staircase steps diagonally.
  const auto right_edge_count = std::ssize(encoding.cross_edges);
  for (Index i = 0; i < height && is_submodular; ++i) {
    for (Index j = path[i].first - 1; j >= 0; --j) {
      const CrossEdge edge{reduced.rows[i], reduced.columns[j + 1], 0, compute_edge_cost(i, j, -1)};
      if (!(edge.backward > 0)) continue;
      const std::span right(encoding.cross_edges.data(), j == path[i - 1].second ? right_edge_count : 0);
      const auto opposite =
          std::ranges::partition_point(right, [&](const CrossEdge& other) { return other.i > edge.i; });
      if (opposite != right.end() && opposite->i == edge.i && opposite->j == edge.j) {
        opposite->backward = edge.backward;
      } else {
        encoding.cross_edges.push_back(edge);
      }
    }
  }
  return is_submodular ? std::optional(std::move(encoding)) : std::nullopt;
}

void for_each_layered_encoding(const Model& model,
                               const std::function<void(Scope, const LayeredEncoding&, double)>& visit) {
  PairTables tables(model);
  std::optional<LayeredEncoding> encoding;
  double sign = 0;
  for (const Group& group : model.groups()) {
    for_each_joining_factor(group, [&](Index factor, Scope scope) {
      const double weight = group.weight(factor);
      const bool is_new = tables.load(group, factor, scope);
      if (std::exchange(sign, weight > 0 ? 1 : -1) * weight < 0 || is_new)
        encoding = encode_layers(tables.table(), sign);
      if (!encoding) reject_factor(model, group, factor, scope, PairCondition::submodular);
      visit(scope, *encoding, std::abs(weight));
    });
  }
}

}  // namespace factorloom
