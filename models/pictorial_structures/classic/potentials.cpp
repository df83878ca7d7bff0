#include "potentials.hpp"

#include <algorithm>

#include "correlated.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::parts {

void LargePairwisePotential::compute_messages(Semiring semiring, const Tile& tile) const {
  const Index lanes = tile.lanes();
  for (int to = 0; to < 2; ++to) {
    if (tile.out[to] == nullptr) continue;
    const std::size_t inputs = tile.label_counts[1 - to];
    const std::size_t outputs = tile.label_counts[to];
    if (lanes == 1) {
      compute_message(semiring, tile.weights[0], to, {tile.in[1 - to], inputs}, {tile.out[to], outputs});
      continue;
    }
    std::vector<double> in(inputs);
    std::vector<double> out(outputs);
    for (Index n = 0; n < lanes; ++n) {
      for (Index l = 0; l < std::ssize(in); ++l) in[l] = tile.in[1 - to][l * lanes + n];
      compute_message(semiring, tile.weights[n], to, in, out);
      for (Index l = 0; l < std::ssize(out); ++l) tile.out[to][l * lanes + n] = out[l];
    }
  }
}

Label LargePairwisePotential::best_reply(const Question& question) const {
  const Candidates found = find_candidates(Semiring::min, question);
  return found.labels.empty() ? 0 : found.labels[best_label(found.totals)];
}

Label LargePairwisePotential::drawn_reply(const Question& question, double uniform) const {
  Candidates found = find_candidates(Semiring::sum, question);
  return found.labels.empty() ? 0 : found.labels[draw_label(found.totals, uniform)];
}

double SpringPotential::energy(Index /*factor*/, Labels labels) const {
  Label poses[2];
  Label rows[2];
  Label columns[2];
  for (int end = 0; end < 2; ++end) {
    const auto height = static_cast<Label>(spring_.ends[end].grid[2]);
    const auto width = static_cast<Label>(spring_.ends[end].grid[3]);
    columns[end] = labels[end] % width;
    rows[end] = labels[end] / width % height;
    poses[end] = labels[end] / width / height;
  }
  return spring_.energy(spring_.displacement(poses[0], poses[1], columns[1] - columns[0], rows[1] - rows[0]));
}

// With one pose the energy depends only on the offset between the cells, so one sorted table serves all
// labels.
SortedLabels::Enumerator SpringPotential::make_label_enumerator(Index /*factor*/) const {
  const Shape& grid = spring_.ends[0].grid;
  if (spring_.ends[0].joints.size() > 1 || grid != spring_.ends[1].grid) return {};
  const auto height = static_cast<Label>(grid[2]);
  const auto width = static_cast<Label>(grid[3]);
  struct Offset {
    double energy;
    Label x, y;
  };
  std::vector<Offset> offsets;
  offsets.reserve(4 * grid.size());
  for (Label y = 1 - height; y < height; ++y) {
    for (Label x = 1 - width; x < width; ++x)
      offsets.push_back({spring_.energy(spring_.displacement(0, 0, x, y)), x, y});
  }
  std::ranges::stable_sort(offsets, {}, &Offset::energy);
  return [offsets = std::move(offsets), height, width](Label first, double max_energy,
                                                       std::vector<Entry>& entries) {
    const auto [first_y, first_x] = std::div(first, width);
    for (const Offset& offset : offsets) {
      if (offset.energy > max_energy) return;
      const Label x = first_x + offset.x;
      const Label y = first_y + offset.y;
      if (x >= 0 && x < width && y >= 0 && y < height) entries.push_back({offset.energy, y * width + x});
    }
  };
}

void SpringPotential::compute_message(Semiring semiring, double weight, int to, std::span<const double> in,
                                      std::span<double> out) const {
  if (!deformation_) return compute_correlated_message(semiring, spring_, weight, to, in, out);
  constexpr Index factor = 0;
  const Label counts[] = {static_cast<Label>(spring_.ends[0].grid.size()),
                          static_cast<Label>(spring_.ends[1].grid.size())};
  const double* ins[2] = {};
  double* outs[2] = {};
  ins[1 - to] = in.data();
  outs[to] = out.data();
  const Tile tile{{&factor, 1}, {&weight, 1}, counts, ins, outs};
  semiring == Semiring::min ? deformation_->min_messages(tile) : deformation_->sum_messages(tile);
}

// The vertices of the parabolas give an upper bound on the best total, which limits the search radius.
LargePairwisePotential::Candidates SpringPotential::find_candidates(Semiring semiring,
                                                                    const Question& question) const {
  const int fixed = 1 - question.position;
  const Shape& grid = spring_.ends[question.position].grid;
  const Shape::Point at = spring_.ends[fixed].grid.point(question.other);
  const std::vector<Slice> slices =
      get_slices(spring_, question.weight, fixed, at[0] * grid[1] + at[1], at[2], at[2] + 1);
  const double curvature = question.weight * spring_.precision[0][0] / 2;
  const auto column = [&](const Slice& slice, double offset) {
    return static_cast<Index>(
        std::clamp(static_cast<double>(at[3]) + slice.shift + offset, 0.0, static_cast<double>(grid[3] - 1)));
  };
  const auto label = [&](const Slice& slice, Index x) {
    return static_cast<Label>((slice.pose * grid[2] + at[2] + slice.row_offset) * grid[3] + x);
  };
  const auto total = [&](const Slice& slice, Index x) {
    const double displacement = static_cast<double>(x - at[3]) - slice.shift;
    return question.costs[label(slice, x)] + slice.min_energy + curvature * displacement * displacement;
  };
  double best = infinity;
  for (const Slice& slice : slices) best = std::min(best, total(slice, column(slice, 0.5)));

  const double margin = get_energy_cutoff(semiring, grid.size()) + 1;  // the 1 covers rounding errors
  Candidates found;
  for (const Slice& slice : slices) {
    const double energy_budget = best + margin - (question.floor + slice.min_energy);
    if (!(energy_budget >= 0)) continue;
    const double radius = std::sqrt(energy_budget / curvature) + 1;
    for (Index x = column(slice, -radius), last = column(slice, radius); x <= last; ++x) {
      const double value = total(slice, x);
      if (value > best + margin || value == infinity) continue;
      best = std::min(best, value);
      found.labels.push_back(label(slice, x));
      found.totals.push_back(value);
    }
  }
  return found;
}

LargePairwisePotential::Candidates Lookup::find_candidates(Semiring /*semiring*/,
                                                           const Question& question) const {
  if (question.position == 1) return {{table_[question.other]}, {0}};
  Candidates found;
  for (Label label = 0; label < std::ssize(table_); ++label) {
    if (table_[label] != question.other) continue;
    found.labels.push_back(label);
    found.totals.push_back(question.costs[label]);
  }
  return found;
}

void Lookup::compute_message(Semiring semiring, double /*weight*/, int to, std::span<const double> in,
                             std::span<double> out) const {
  if (to == 0) {
    std::ranges::transform(table_, out.begin(), [&](Label label) { return in[label]; });
    return;
  }
  std::ranges::fill(out, infinity);
  for (Index l = 0; l < std::ssize(in); ++l) out[table_[l]] = combine(semiring, out[table_[l]], in[l]);
}

}  // namespace factorloom::parts
