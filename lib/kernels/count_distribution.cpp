#include "factorloom/kernels/count_distribution.hpp"

#include <algorithm>
#include <array>

#include "count_kernels.hpp"
#include "factorloom/kernels/parallel.hpp"

namespace factorloom {
namespace {

constexpr Index leaf_size = 16;
using LeafRow = std::array<double, leaf_size + 1>;

/// Returns the number of nodes per task, for distributions of `width` counts.
Index get_grain(Index width) { return 1 + (Index{1} << 19) / (width * width); }

/// Extends the distribution of the count of `size` variables by one more. `after` may be `before`.
void extend(const double* before, Index size, OffOn variable, double* after) {
  after[size + 1] = before[size] * variable.on;
  for (Index c = size; c > 0; --c) after[c] = before[c] * variable.off + before[c - 1] * variable.on;
  after[0] = before[0] * variable.off;
}

void expect_in_leaf(std::span<const OffOn> variables, LeafRow values, double* out) {
  const Index size = std::ssize(variables);
  std::array<LeafRow, leaf_size> prefixes;
  prefixes[0][0] = 1;
  for (Index p = 0; p + 1 < size; ++p) extend(prefixes[p].data(), p, variables[p], prefixes[p + 1].data());
  for (Index p = size - 1; p >= 0; --p) {
    double sum = 0;
    for (Index c = 0; c <= p; ++c) sum += prefixes[p][c] * values[c];
    out[p] = sum;
    for (Index c = 0; c < p; ++c) values[c] = values[c] * variables[p].off + values[c + 1] * variables[p].on;
  }
}

}  // namespace

void CountDistribution::Level::trim(Index node, Index first, Index size, double negligible) {
  double* row = &probabilities[node * stride];
  Index leading_count = 0;
  while (size > 1 && row[size - 1] < negligible) --size;
  while (leading_count + 1 < size && row[leading_count] < negligible) ++leading_count;
  if (leading_count > 0) std::copy(row + leading_count, row + size, row);
  windows[node] = {first + leading_count, size - leading_count};
}

std::span<const OffOn> CountDistribution::leaf(Index node) const {
  const Index first = node * leaf_size;
  return std::span(variables_).subspan(first, std::min(leaf_size, std::ssize(variables_) - first));
}

CountDistribution::CountDistribution(std::vector<OffOn> probabilities, double negligible)
    : variables_(std::move(probabilities)) {
  Level& leaves = levels_.emplace_back((std::ssize(variables_) + leaf_size - 1) / leaf_size, leaf_size + 1);
  parallel_for(leaves.size(), get_grain(leaves.stride), [&](Index begin, Index end) {
    for (Index node = begin; node < end; ++node) {
      double* row = &leaves.probabilities[node * leaves.stride];
      row[0] = 1;
      Index size = 0;
      for (const OffOn variable : leaf(node)) extend(row, size++, variable, row);
      leaves.trim(node, 0, size + 1, negligible);
    }
  });
  while (levels_.back().size() > 1) levels_.push_back(merge_pairs(levels_.back(), negligible));
}

CountDistribution::Level CountDistribution::merge_pairs(const Level& below, double negligible) {
  const Index max_size = std::ranges::max(below.windows, {}, &Window::size).size;
  Level level((below.size() + 1) / 2, 2 * max_size - 1);
  parallel_for(level.size(), get_grain(max_size), [&](Index begin, Index end) {
    std::vector<double> reversed;
    for (Index node = begin; node < end; ++node) {
      const Index left = 2 * node;
      Index first = below.windows[left].first;
      reversed.assign(1, 1);
      if (left + 1 < below.size()) {
        reversed.assign(below[left + 1].rbegin(), below[left + 1].rend());
        first += below.windows[left + 1].first;
      }
      const Index overlap = std::ssize(reversed) - 1;
      const Index size = below.windows[left].size + overlap;
      correlate(below[left], -overlap, reversed,
                std::span(level.probabilities).subspan(node * level.stride, size));
      level.trim(node, first, size, negligible);
    }
  });
  return level;
}

double CountDistribution::probability(Index count) const {
  const auto [first, size] = levels_.back().windows[0];
  return count >= first && count < first + size ? levels_.back()[0][count - first] : 0;
}

// Each node receives the expected value as a function of its count with one variable left out. That count may
// be one below the node's window, so the function starts there and has one more entry.
void CountDistribution::expect_without_each(std::span<const double> values, std::span<double> out) const {
  static constexpr double identity_kernel[] = {1};
  const Window root = levels_.back().windows[0];
  Buffer<double> above(root.size + 1);
  Buffer<double> below;
  correlate(values, root.first - 1, identity_kernel, above);

  for (Index height = std::ssize(levels_) - 2; height >= 0; --height) {
    const Level& level = levels_[height];
    const Level& parents = levels_[height + 1];
    below.at_least(level.size() * level.stride);
    parallel_for(level.size(), get_grain(level.stride), [&](Index begin, Index end) {
      for (Index node = begin; node < end; ++node) {
        const Index sibling = node ^ 1;
        const bool is_unpaired = sibling == level.size();
        const Window window = level.windows[node];
        const Window parent = parents.windows[node / 2];
        const Index shift = window.first + (is_unpaired ? 0 : level.windows[sibling].first) - parent.first;
        correlate(std::span(above).subspan(node / 2 * parents.stride, parent.size + 1), shift,
                  is_unpaired ? std::span<const double>(identity_kernel) : level[sibling],
                  std::span(below).subspan(node * level.stride, window.size + 1));
      }
    });
    std::swap(above, below);
  }

  const Level& leaves = levels_[0];
  parallel_for(leaves.size(), get_grain(leaves.stride), [&](Index begin, Index end) {
    for (Index node = begin; node < end; ++node) {
      const auto [first, size] = leaves.windows[node];
      LeafRow by_count{};
      for (Index c = std::max<Index>(0, first - 1); c < first + size; ++c) {
        by_count[c] = above[node * leaves.stride + c - first + 1];
      }
      expect_in_leaf(leaf(node), by_count, &out[node * leaf_size]);
    }
  });
}

}  // namespace factorloom
