#include "dominance.hpp"

#include <algorithm>

#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::search::bnb {
namespace {

// Up to this many labels, every one is tried as the label that dominates others.
constexpr Label max_exhaustive_labels = 3;

Label find_candidate_label(std::span<const double> unary, std::span<const TableSlices> tables) {
  std::vector<double> sums(unary.begin(), unary.end());
  for (const TableSlices& table : tables) {
    for (Index l = 0; l < table.count; ++l) {
      double minimum = infinity;
      table.all_of([&](const double* entry) {
        minimum = std::min(minimum, entry[l * table.inner]);
        return true;
      });
      sums[l] += minimum;
    }
  }
  return best_label(sums);
}

}  // namespace

void remove_dominated(std::span<double> unary, std::span<const TableSlices> tables, Label& hint) {
  const auto count = static_cast<Label>(unary.size());
  const Label promising = count > max_exhaustive_labels ? find_candidate_label(unary, tables) : -1;
  for (Label better = 0; better < count; ++better) {
    if (unary[better] == infinity || (promising >= 0 && better != promising)) continue;
    for (Label worse = 0; worse < count; ++worse) {
      if (worse == better || unary[worse] == infinity) continue;
      double margin = unary[worse] - unary[better];
      for (Index t = 0; t < std::ssize(tables) && margin > -infinity; ++t) {
        const Index inner = tables[t].inner;
        double minimum = infinity;
        tables[t].all_of([&](const double* entry) {
          minimum = std::min(minimum, entry[worse * inner] - entry[better * inner]);  // ignores NaN
          return true;
        });
        margin += minimum;
      }
      if (margin < -rounding_tolerance) continue;
      unary[worse] = infinity;
      if (hint == worse) hint = better;
    }
  }
}

}  // namespace factorloom::search::bnb
