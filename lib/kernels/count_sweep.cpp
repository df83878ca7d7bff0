#include "factorloom/kernels/count_sweep.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "count_kernels.hpp"

namespace factorloom {

CountSweep::CountSweep(std::vector<double> costs, std::span<const OffOn> probabilities)
    : levels_(std::bit_width(probabilities.size() - 1) + 1) {
  const Index root = std::ssize(levels_) - 1;
  for (Index height = 0; height < root; ++height) levels_[height].costs.resize((Index{1} << height) + 1);
  levels_[root].costs = std::move(costs);
  levels_[root].costs.resize((Index{1} << root) + 1);
  levels_[root].end = std::ssize(levels_[root].costs);
  build_subtree(root, 0, probabilities);
}

CountSweep::Distribution CountSweep::convolve(const Distribution& a, const Distribution& b) {
  constexpr double negligible_probability = 1e-30;
  reversed_.assign(b.probabilities.rbegin(), b.probabilities.rend());
  const Index overlap = std::ssize(reversed_) - 1;
  std::vector<double> row(a.probabilities.size() + overlap);
  correlate(a.probabilities, -overlap, reversed_, row);
  while (row.size() > 1 && row.back() < negligible_probability) row.pop_back();
  const Index leading_count =
      std::find_if(row.begin(), row.end() - 1, [](double p) { return p >= negligible_probability; }) -
      row.begin();
  row.erase(row.begin(), row.begin() + leading_count);
  return {a.first + b.first + leading_count, std::move(row)};
}

// The leaves beyond the last variable are off with probability 1.
CountSweep::Distribution CountSweep::build_subtree(Index height, Index node,
                                                   std::span<const OffOn> probabilities) {
  if (node << height >= std::ssize(probabilities)) return {};
  if (height == 0) return {0, {probabilities[node].off, probabilities[node].on}};
  const Distribution even = build_subtree(height - 1, 2 * node, probabilities);
  return convolve(even, levels_[height - 1].right_siblings.emplace_back(
                            build_subtree(height - 1, 2 * node + 1, probabilities)));
}

void CountSweep::compute_costs(Index height, Index begin, Index end) {
  constexpr Index margin = 16;  // extra counts, which fill the SIMD lanes
  Level& level = levels_[height];
  if (begin >= level.begin && end <= level.end) return;
  const Index node = position_ >> height;
  const Distribution& sibling = node % 2 == 1 ? level.left_sibling : level.right_siblings[node / 2];
  const auto compute = [&](Index from, Index to) {
    const Index first = from + sibling.first;
    const Index size = to - from + std::ssize(sibling.probabilities) - 1;
    compute_costs(height + 1, first, first + size);
    correlate(std::span(levels_[height + 1].costs).subspan(first, size), 0, sibling.probabilities,
              std::span(level.costs).subspan(from, to - from));
  };
  if (level.begin == level.end) level.begin = level.end = std::max<Index>(0, begin - margin);
  if (begin < level.begin) {
    const Index to = std::exchange(level.begin, std::max<Index>(0, begin - margin));
    compute(level.begin, to);
  }
  if (end > level.end) {
    const Index from = std::exchange(level.end, std::min(std::ssize(level.costs), end + margin));
    compute(from, level.end);
  }
}

OffOn CountSweep::expected_costs() {
  compute_costs(0, 0, 2);
  return {levels_[0].costs[0], levels_[0].costs[1]};
}

void CountSweep::advance(OffOn probabilities) {
  Distribution completed{0, {probabilities.off, probabilities.on}};
  Index height = 0;
  for (; (position_ >> height) % 2 == 1; ++height)
    completed = convolve(levels_[height].left_sibling, completed);
  levels_[height].left_sibling = std::move(completed);
  for (Level& level : std::span(levels_).first(height + 1)) level.begin = level.end = 0;
  ++position_;
}

}  // namespace factorloom
