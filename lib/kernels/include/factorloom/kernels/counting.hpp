// Messages of factors that depend only on how many of their binary variables are on.
#pragma once

#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// One value for each state of a binary variable.
struct OffOn {
  double off = 0;
  double on = 0;

  /// Returns on - off for energies, or `infinity` if the state on is forbidden.
  double difference() const { return on == infinity ? infinity : on - off; }
};

/// The position of a variable and its `OffOn::difference`.
struct Ranked {
  double difference = 0;
  Index position = 0;

  bool operator<(const Ranked& other) const {
    return difference < other.difference || (difference == other.difference && position < other.position);
  }
};

/// Sorts the variables by ascending difference. The best labeling with c variables on selects the first c.
void rank_by_difference(std::span<const OffOn> energies, std::vector<Ranked>& order);

/// Sets out[p], for each state of variable p, to the semiring sum over the other variables of costs[count]
/// plus their energies `in`. `costs` has one more entry than `in`, and any value may be `infinity`.
///
/// For k variables the min semiring takes O(k log k). The sum semiring takes O(k log k) for each range of
/// O(sqrt k) counts with significant weight, and keeps its relative accuracy for improbable counts.
void count_messages(Semiring semiring, std::span<const double> costs, std::span<const OffOn> in,
                    std::span<OffOn> out);
/// Returns the message to `position` alone, which is faster than `count_messages`.
OffOn count_message(Semiring semiring, std::span<const double> costs, std::span<const OffOn> in,
                    Index position);

/// Computes the messages of parity factors in linear time. Each array has rows of `lanes` independent
/// factors. `costs` has a row for an even and one for an odd count; `in` and `out` have the rows off and on
/// for each variable.
void parity_messages(Semiring semiring, Index lanes, std::span<const double> costs,
                     std::span<const double> in, std::span<double> out);

}  // namespace factorloom
