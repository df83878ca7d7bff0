#pragma once

#include <array>
#include <optional>
#include <vector>

#include "factorloom/flow/sparse_network.hpp"

namespace factorloom::cuts {

/// Literal 2n is true if binary node n is 1, and 2n + 1 if it is 0. `literal ^ 1` is the negation, also of
/// the two constants.
using Literal = std::int32_t;
inline constexpr Literal never = -2;
inline constexpr Literal always = -1;

/// A table on two binary variables a and b, decomposed without subtracting large costs from small ones.
struct PairTerms {
  double first[2] = {};   ///< by a
  double second[2] = {};  ///< by b
  /// The non-negative cost `edge[a]` applies if b differs from a or, with `repels`, if b equals a.
  double edge[2] = {};
  bool repels = false;

  /// Takes the energies at (a, b) = 00, 01, 10, 11, which are finite or `infinity`.
  explicit PairTerms(std::array<double, 4> table);
};

/// A quadratic function of binary nodes.
struct Quadratic {
  double constant = 0;
  /// By literal: the cost if it is true.
  std::vector<double> costs;
  /// The ends are literals. The cost `capacity[i]` applies if `ends[i]` is false and the other end is true.
  SparseNetwork::Edges edges;
  /// A bound on the error in the function's values from the reduction of higher-order factors.
  double rounding_error = 0;

  explicit Quadratic(Index nodes = 0) : costs(2 * nodes) {}

  Index node_count() const { return std::ssize(costs) / 2; }
  /// Returns the literal that the new node is 1.
  Literal add_node();

  /// These accept constant literals.
  void add(Literal literal, double cost);
  void add_edge(Literal from, Literal to, double forward, double backward = 0);
  void add_pair(Literal a, Literal b, const PairTerms& terms, double weight = 1);

  /// Sums the edges that join the same two nodes. Returns whether there were any.
  bool merge_parallel_edges();
  /// Returns the sum of the absolute values of all finite terms.
  double compute_magnitude() const;
};

/// Returns whether the cost of an edge of a `Quadratic` applies when its nodes are equal.
inline bool repels(const SparseNetwork::Edge& edge) { return ((edge.ends[0] ^ edge.ends[1]) & 1) != 0; }

/// The nodes to negate so that every edge joins two literals of one sign, which makes the function
/// submodular.
struct Flips {
  std::vector<std::uint8_t> flipped;
  /// If there is no such choice: the nodes of an edge that contradicts the others.
  std::optional<std::array<std::int32_t, 2>> conflict;

  explicit Flips(const Quadratic& function);
};

/// Adds a table on three literals, with the last changing fastest, if it is submodular once some of them are
/// negated. Otherwise it adds nothing and returns false.
bool add_submodular_triple(Quadratic& function, std::array<Literal, 3> literals,
                           std::span<const double> table);

/// Adds a table on any literals. Entries that are `infinity` cost `penalty` more than the largest finite one.
void add_polynomial(Quadratic& function, std::span<const Literal> literals, std::vector<double> table,
                    double penalty);

}  // namespace factorloom::cuts
