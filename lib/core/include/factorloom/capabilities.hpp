// The operations that a potential may offer. With them a factor works in every solver that uses the
// operation, however large its table would be. `check_factor` tests each against enumeration.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// Factors of one group with equal label counts, side by side, one per lane. Each position of the scope has
/// a row in and a row out, in which label l of lane n is at [l * lanes() + n]. Rows do not overlap.
struct Tile {
  std::span<const Index> factors;       ///< the factor's index, per lane
  std::span<const double> weights;      ///< per lane; never zero, and negative only if nothing is forbidden
  std::span<const Label> label_counts;  ///< per position
  /// Finite or `infinity`. A row may be null if its position is the only one whose output is requested.
  std::span<const double* const> in;
  std::span<double* const> out;  ///< null where the result is not requested

  Index lanes() const { return std::ssize(factors); }
  Index arity() const { return std::ssize(label_counts); }
};

/// out[p][l] = the minimum, over labelings x with x[p] = l, of weight * energy(x) + the sum of in[q][x[q]]
/// over the other positions q. Nothing is normalized.
struct MinMessages {
  static constexpr std::string_view id = "factorloom.min_messages";
  virtual void min_messages(const Tile& tile) const = 0;

 protected:
  ~MinMessages() = default;
};

/// As `MinMessages`, with -ln sum exp(-e) in place of the minimum of e.
struct SumMessages {
  static constexpr std::string_view id = "factorloom.sum_messages";
  virtual void sum_messages(const Tile& tile) const = 0;
  /// False if the messages of a factor of this size are an approximation, which exact solvers reject.
  virtual bool sum_messages_are_exact(std::span<const Label> /*label_counts*/) const { return true; }

 protected:
  ~SumMessages() = default;
};

/// The rows in are independent probability distributions. out[p][l] = the expectation of
/// weight * energy(x) given x[p] = l, to which labelings of probability zero add nothing.
struct ExpectedEnergy {
  static constexpr std::string_view id = "factorloom.expected_energy";
  virtual void expected_energy(const Tile& tile) const = 0;

 protected:
  ~ExpectedEnergy() = default;
};

/// One factor with an extra cost, finite or `infinity`, on each label of each position.
struct CostedFactor {
  Index factor = 0;
  double weight = 1;  ///< as in `Tile`
  std::span<const Label> label_counts;
  std::span<const double* const> costs;
};

struct MapOracle {
  static constexpr std::string_view id = "factorloom.map_oracle";
  /// Writes a labeling x that minimizes weight * energy(x) + the sum of costs[p][x[p]], and returns that
  /// minimum. If it is infinite, any labels in range will do.
  virtual double minimise(const CostedFactor& problem, std::span<Label> best) const = 0;

 protected:
  ~MapOracle() = default;
};

/// A submodular quadratic function of binary nodes: first a factor's positions, then auxiliary nodes.
struct CutTerms {
  struct Edge {
    int from = 0;
    int to = 0;
    double cost = 0;  ///< added if `from` is 0 and `to` is 1; not negative, perhaps infinite
  };
  double constant = 0;
  std::vector<double> cost_of_one;  ///< finite, one per node
  std::vector<Edge> edges;
};

struct CutEncoding {
  static constexpr std::string_view id = "factorloom.cut_encoding";
  /// Fills the empty `terms` so that their minimum over the auxiliary nodes is weight * energy, for a factor
  /// on `arity` binary variables. Returns false if this factor has no such encoding.
  virtual bool encode_cut(Index factor, double weight, Index arity, CutTerms& terms) const = 0;

 protected:
  ~CutEncoding() = default;
};

}  // namespace factorloom
