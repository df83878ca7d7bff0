#include "quadratic.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "factorloom/error.hpp"

namespace factorloom::cuts {
namespace {

using Edge = SparseNetwork::Edge;

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Subtracts the minimum of two entries from both, and returns it.
double subtract_minimum(double& a, double& b) {
  const double minimum = std::min(a, b);
  a = minimum == infinity ? 0 : a - minimum;
  b = minimum == infinity ? 0 : b - minimum;
  return minimum;
}

int get_lower_node(const Edge& edge) { return std::min(edge.ends[0], edge.ends[1]) / 2; }
int get_upper_node(const Edge& edge) { return std::max(edge.ends[0], edge.ends[1]) / 2; }

// Adds the edge to a table that is indexed by the values of its lower and upper node.
void add_to_table(const Edge& edge, std::array<double, 4>& table) {
  const int lower = edge.ends[0] < edge.ends[1] ? 0 : 1;
  const int when_lower_is_false = 2 * (edge.ends[lower] & 1) + (~edge.ends[1 - lower] & 1);
  table[when_lower_is_false] += edge.capacity[lower];
  table[when_lower_is_false ^ 3] += edge.capacity[1 - lower];
}

}  // namespace

PairTerms::PairTerms(std::array<double, 4> table) {
  // A table that is a sum of two unaries up to rounding has no edge. The error goes to its largest entry.
  const auto max_entry =
      std::ranges::max_element(table, {}, [](double e) { return std::abs(e); }) - table.begin();
  const double interaction = (table[1] - table[0]) + (table[2] - table[3]);
  if (std::isfinite(interaction) && std::abs(interaction) <= 8 * epsilon * std::abs(table[max_entry])) {
    const Index a = 1 - max_entry / 2;
    const Index b = 1 - max_entry % 2;
    first[0] = table[b];
    first[1] = table[2 + b];
    second[1 - b] = table[2 * a + 1 - b] - table[2 * a + b];
    return;
  }
  for (const int a : {0, 1}) first[a] = subtract_minimum(table[2 * a], table[2 * a + 1]);
  for (const int a : {0, 1}) {
    if (first[1 - a] < infinity) continue;
    std::copy_n(&table[2 * a], 2, second);  // a is forced, so the remainder depends only on b
    return;
  }
  for (const int b : {0, 1}) second[b] = subtract_minimum(table[b], table[2 + b]);
  // Every row and column now has a zero, so one diagonal is zero.
  repels = table[0] + table[3] > 0;
  edge[0] = table[repels ? 0 : 1];
  edge[1] = table[repels ? 3 : 2];
}

Literal Quadratic::add_node() {
  if (std::ssize(costs) >= SparseNetwork::max_size) throw Refusal("its graph has more than 2^30 nodes");
  costs.resize(costs.size() + 2);
  return static_cast<Literal>(costs.size() - 2);
}

void Quadratic::add(Literal literal, double cost) {
  if (literal >= 0) costs[literal] += cost;
  if (literal == always) constant += cost;
}

void Quadratic::add_edge(Literal from, Literal to, double forward, double backward) {
  if (from < 0) return from == never ? add(to, forward) : add(to ^ 1, backward);
  if (to < 0) return to == never ? add(from, backward) : add(from ^ 1, forward);
  if (from == (to ^ 1)) {
    add(to, forward);
    add(from, backward);
  } else if (from != to && forward + backward > 0) {
    edges.push_back({{from, to}, {forward, backward}});
  }
}

void Quadratic::add_pair(Literal a, Literal b, const PairTerms& terms, double weight) {
  for (const int value : {0, 1}) {
    if (terms.first[value] != 0) add(a ^ 1 ^ value, weight * terms.first[value]);
    if (terms.second[value] != 0) add(b ^ 1 ^ value, weight * terms.second[value]);
  }
  add_edge(a, terms.repels ? b ^ 1 : b, weight * terms.edge[0], weight * terms.edge[1]);
}

bool Quadratic::merge_parallel_edges() {
  std::vector<Index> next(node_count() + 1);
  for (const Edge& edge : edges) ++next[get_lower_node(edge) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  SparseNetwork::Edges sorted(edges.size());
  for (const Edge& edge : edges) sorted[next[get_lower_node(edge)]++] = edge;
  edges.clear();

  bool merged = false;
  auto edge = sorted.begin();
  for (Literal node = 0; node < node_count(); ++node) {
    const auto end = sorted.begin() + next[node];
    std::ranges::sort(edge, end, {}, get_upper_node);
    while (edge != end) {
      const int other = get_upper_node(*edge);
      if (edge + 1 == end || get_upper_node(edge[1]) != other) {
        edges.push_back(*edge++);
        continue;
      }
      std::array<double, 4> table{};
      for (; edge != end && get_upper_node(*edge) == other; ++edge) add_to_table(*edge, table);
      add_pair(2 * node, 2 * other, PairTerms(table));
      merged = true;
    }
  }
  return merged;
}

double Quadratic::compute_magnitude() const {
  const auto finite = [](double cost) { return cost < infinity ? std::abs(cost) : 0; };
  double sum = 0;
  for (const double cost : costs) sum += finite(cost);
  for (const Edge& edge : edges) sum += finite(edge.capacity[0]) + finite(edge.capacity[1]);
  return sum;
}

// Union-find with parities. Attractive edges come first, so that a conflict is detected at a repulsive edge.
Flips::Flips(const Quadratic& function) : flipped(function.node_count()) {
  if (std::ranges::none_of(function.edges, repels)) return;
  std::vector<Literal> parents(function.node_count());  // a literal equal to "this node is 1"
  for (Literal node = 0; node < function.node_count(); ++node) parents[node] = 2 * node;
  const auto find_root = [&](Literal literal) {
    while (parents[literal / 2] / 2 != literal / 2) {
      Literal& parent = parents[literal / 2];
      parent = parents[parent / 2] ^ (parent & 1);
      literal = parent ^ (literal & 1);
    }
    return literal;
  };
  for (const bool repelling : {false, true}) {
    for (const Edge& edge : function.edges) {
      if (repels(edge) != repelling) continue;
      const auto [low, high] = std::minmax({find_root(edge.ends[0]), find_root(edge.ends[1])});
      if (low == (high ^ 1)) {
        conflict = {edge.ends[0] / 2, edge.ends[1] / 2};
        return;
      }
      parents[high / 2] = low ^ (high & 1);
    }
  }
  for (Literal node = 0; node < function.node_count(); ++node) flipped[node] = find_root(2 * node) & 1;
}

// A product with a negative coefficient is the minimum over one new node (Freedman and Drineas, 2005). A
// positive one, c * p * x, is first written as c * p - c * p * (1 - x).
void add_polynomial(Quadratic& function, std::span<const Literal> literals, std::vector<double> table,
                    double penalty) {
  const auto size = static_cast<unsigned>(table.size());
  double max_entry = 0;
  for (const double energy : table) max_entry = std::max(max_entry, energy < infinity ? std::abs(energy) : 0);
  std::ranges::replace(table, infinity, max_entry + penalty);
  for (unsigned bit = 1; bit < size; bit *= 2) {
    for (unsigned set = 0; set < size; ++set) {
      if ((set & bit) != 0) table[set] -= table[set ^ bit];
    }
  }
  const auto get_literal = [&](unsigned set) {
    return literals[literals.size() - 1 - std::countr_zero(set)];
  };
  for (unsigned set = size - 1; set > 0; --set) {
    const double coefficient = table[set];
    const unsigned rest = set & (set - 1);
    function.rounding_error += 2 * literals.size() * epsilon * std::abs(coefficient);
    if (rest == 0) {
      function.add(get_literal(set), coefficient);
    } else if (std::has_single_bit(rest)) {
      function.add_pair(get_literal(set), get_literal(rest), PairTerms({0, 0, 0, coefficient}));
    } else if (coefficient != 0) {
      const Literal product = function.add_node();
      function.add(product, -std::abs(coefficient));
      function.add_edge(coefficient > 0 ? get_literal(set) ^ 1 : get_literal(set), product,
                        std::abs(coefficient));
      for (unsigned remaining = rest; remaining != 0; remaining &= remaining - 1) {
        function.add_edge(get_literal(remaining), product, std::abs(coefficient));
      }
      table[rest] += std::max(coefficient, 0.0);
    }
  }
  function.constant += table[0];
}

}  // namespace factorloom::cuts
