#include "ties.hpp"

#include <array>
#include <bit>

namespace factorloom::assignment {
namespace {

double get_matched_cost(const Side& rows, int row) {
  return rows.problem().costs[rows.problem().find_entry(row, rows.partner[row])];
}

}  // namespace

bool has_frequent_ties(const Side& rows, std::span<const double> slack) {
  constexpr int sample_size = 32;
  int sampled_count = 0;
  int tie_count = 0;
  for (int row = 0; row < rows.size() && sampled_count < sample_size && rows.problem().is_dense(); ++row) {
    const int current = rows.partner[row];
    const int best = rows.choose_listed(row).column;
    if (slack[row] == 0 || current < 0 || best < 0 || rows.other().partner[best] < 0) continue;
    const auto row_costs = rows.problem().row_costs(row);
    const auto partner_costs = rows.problem().row_costs(rows.other().partner[best]);
    const double change = row_costs[best] + partner_costs[current] - row_costs[current] - partner_costs[best];
    tie_count +=
        std::abs(change) <= relative_noise * (std::abs(row_costs[current]) + std::abs(partner_costs[best]))
            ? 1
            : 0;
    ++sampled_count;
  }
  return tie_count > sample_size / 3;
}

void align_duals(Side& rows, double noise) {
  Side& columns = rows.other();
  std::vector<int> cheaper_columns(columns.size());
  const std::vector<double> unreached(columns.size(), infinity);
  for (int step = 0; step < 2 * rows.size() && !rows.counter().must_stop(0.5 * step / rows.size()); ++step) {
    const int row = std::min(step, 2 * rows.size() - 1 - step);
    if (rows.partner[row] < 0) continue;
    const auto costs = rows.problem().row_costs(row);
    const double dual = rows.dual[row];
    const double limit =
        -noise - relative_noise * (std::abs(dual) + std::abs(columns.dual[rows.partner[row]]));
    const int count = find_closer_columns(costs, columns.dual.data(), -dual, unreached.data(), limit,
                                          cheaper_columns.data());
    for (const int column : std::span(cheaper_columns).first(count)) {
      const double change = columns.dual[column] - (costs[column] - dual);
      columns.dual[column] -= change;
      if (columns.partner[column] >= 0) rows.dual[columns.partner[column]] += change;
    }
    rows.counter().count_work(rows.get_scan_work() + count);
  }
}

double find_matched_quantum(const Side& rows) {
  double quantum = 1;
  for (int row = 0; row < rows.size(); ++row) {
    const double cost = rows.partner[row] >= 0 ? get_matched_cost(rows, row) : 0;
    if (cost / quantum == std::floor(cost / quantum)) continue;
    // A cost that uses nearly all bits of a float is treated as a rounded real number.
    const int bit_count = 53 - std::countr_zero(std::bit_cast<std::uint64_t>(cost) | std::uint64_t{1} << 52);
    quantum = std::ldexp(1, std::ilogb(cost) + 1 - bit_count);
    if (bit_count > 20 || quantum < 0x1p-100) return 0;
  }
  return quantum;
}

void round_duals(Side& rows, double quantum) {
  Side& columns = rows.other();
  // The rounding threshold lies in the bin with the fewest fractional parts.
  constexpr int bin_count = 16;
  std::array<int, bin_count> counts{};
  for (const double dual : columns.dual) {
    if (std::isfinite(dual / quantum))
      ++counts[static_cast<int>((dual / quantum - std::floor(dual / quantum)) * bin_count) % bin_count];
  }
  const double threshold = (std::ranges::min_element(counts) - counts.begin() + 0.5) / bin_count;
  double increase = 0;
  for (int column = 0; column < columns.size(); ++column) {
    double& dual = columns.dual[column];
    if (dual == columns.unmatched[column]) continue;
    const double rounded =
        std::min(quantum * std::ceil(dual / quantum - threshold), columns.unmatched[column]);
    increase = std::max(increase, rounded - std::exchange(dual, rounded));
  }
  rows.lower_unlisted_bounds(increase);
  for (int row = 0; row < rows.size(); ++row) {
    if (rows.partner[row] >= 0)
      rows.dual[row] = get_matched_cost(rows, row) - columns.dual[rows.partner[row]];
  }
}

}  // namespace factorloom::assignment
