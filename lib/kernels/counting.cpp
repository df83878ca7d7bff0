#include "factorloom/kernels/counting.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>

#include "count_kernels.hpp"
#include "count_tilt.hpp"
#include "factorloom/kernels/count_distribution.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {
namespace {

/// A tilt covers the counts whose probability is at least e^-depth. The time grows with the depth, but one
/// deep tilt is faster than three shallow ones.
constexpr double min_depth = 15;
constexpr double max_depth = 90;
/// Probabilities below this fraction of e^-depth are dropped.
constexpr double dropped_fraction = 1e-18;

/// With the variables sorted by difference, each count is dominated by labelings in which only an interval of
/// variables is free: those before it are on and those after it are off. In the min semiring the interval is
/// one variable. Prefix and suffix sums combine the intervals, so that no energy is subtracted.
class CountMessages {
 public:
  /// If `computes_all` is false, only the messages to variables that are forced on or off are computed.
  CountMessages(Semiring semiring, std::span<const double> costs, std::span<const OffOn> in,
                bool computes_all)
      : semiring_(semiring),
        costs_(costs),
        computes_all_(computes_all),
        size_(std::ssize(in)),
        ranks_(size_ + 1, Rank()) {
    rank_by_difference(in, order_);
    for (Index r = 0; r < size_; ++r) {
      ranks_[r].in = in[order_[r].position];
      ranks_[r + 1].on_before = ranks_[r].on_before + ranks_[r].in.on;
    }
    for (Index r = size_ - 1; r >= 0; --r) ranks_[r].off_from = ranks_[r + 1].off_from + ranks_[r].in.off;
  }

  /// `out` may be the constructor's `in`.
  void compute(std::span<OffOn> out) {
    for (Index r = 0; r < size_; ++r) {
      if (semiring_ == Semiring::min || std::isinf(order_[r].difference)) {
        add_single(r);
      } else {
        if (differences_.empty()) forced_on_ = r;
        differences_.push_back(order_[r].difference);
      }
    }
    if (!differences_.empty()) {
      relevant_ = find_relevant_counts(differences_, costs_.subspan(forced_on_, differences_.size() + 1));
      add_counts(0, std::ssize(differences_) - 1);
    }
    collect(out);
  }

 private:
  using States = std::array<double, 2>;  // indexed by the state of the receiving variable
  static constexpr States forbidden = {infinity, infinity};
  struct Rank {
    OffOn in;
    double on_before = 0;
    double off_from = 0;
    States message = forbidden;
    // The factor and the variables from this rank on, if all earlier ones are on.
    States suffix = forbidden;
    States prefix = forbidden;  // the factor and the earlier variables, if all from here on are off
  };

  void merge(double& into, double energy) const {
    if (energy < infinity) into = into == infinity ? energy : combine(semiring_, into, energy);
  }

  void add_single(Index r) {
    Rank& rank = ranks_[r];
    Rank& next = ranks_[r + 1];
    for (const int state : {0, 1}) {
      const double cost = costs_[r + state];
      merge(rank.message[state], cost + rank.on_before + next.off_from);
      merge(rank.suffix[state], cost + rank.in.on + next.off_from);
      merge(next.prefix[state], cost + rank.in.off + rank.on_before);
    }
  }

  /// Adds the relevant counts in [first, last]. Counts exclude the variables that are forced on.
  void add_counts(Index first, Index last) {
    while (first <= last && !relevant_[first]) ++first;
    while (first <= last && !relevant_[last]) --last;
    if (first > last) return;
    Index run_end = (first + last) / 2;
    while (!relevant_[run_end]) ++run_end;
    Index run_begin = run_end;
    while (run_begin > first && relevant_[run_begin - 1]) --run_begin;
    while (run_end < last && relevant_[run_end + 1]) ++run_end;
    const auto [low, high] = add_interval(find_tilt(differences_, (run_begin + run_end) / 2), first, last);
    add_counts(first, low - 1);
    add_counts(high + 1, last);
  }

  /// Returns a depth that covers the nearby relevant counts, if the tilted count is approximately normal.
  double choose_depth(const ExponentialTilt& tilt, Index first, Index last) const {
    const double deviation = 1 + std::sqrt(tilt.variance);
    const double center_depth = 5 + std::log(deviation);
    const auto radius = static_cast<Index>(deviation * std::sqrt(2 * (max_depth - center_depth)));
    first = std::max(first, tilt.count - radius);
    last = std::min(last, tilt.count + radius);
    while (first < tilt.count && !relevant_[first]) ++first;
    while (last > tilt.count && !relevant_[last]) --last;
    const double distance = 2.0 + std::max(tilt.count - first, last - tilt.count);
    return std::clamp(center_depth + 0.55 * distance * distance / tilt.variance, min_depth, max_depth);
  }

  /// Adds the counts within [first, last] that `tilt` covers, and returns their range.
  ///
  /// A labeling of the interval has the energy base + multiplier * (count - best_count) - ln(probability).
  /// The base is the sum of energy + ln(probability) over the variables, each in its state of lower energy.
  std::pair<Index, Index> add_interval(const ExponentialTilt& tilt, Index first, Index last) {
    const Index size = tilt.end - tilt.begin;
    const Index shift = forced_on_ + tilt.begin;
    Rank* interval = &ranks_[shift];
    std::vector<OffOn> probabilities(size);
    Buffer<double> base(size);
    Index best_count = 0;
    for (Index i = 0; i < size; ++i) {
      const double difference = differences_[tilt.begin + i];
      const double odds = std::exp(tilt.offset - (difference - tilt.anchor));
      const OffOn p = probabilities[i] = {1 / (1 + odds), odds / (1 + odds)};
      base[i] = difference < 0 ? interval[i].in.on + std::log(p.on) : interval[i].in.off + std::log(p.off);
      best_count += difference < 0;
    }
    const double well_conditioned = std::exp(-choose_depth(tilt, first, last));
    const CountDistribution counts(std::move(probabilities), dropped_fraction * well_conditioned);
    Index low = tilt.count - tilt.begin;
    Index high = low;
    while (low + tilt.begin > first && counts.probability(low - 1) > well_conditioned) --low;
    while (high + tilt.begin < last && counts.probability(high + 2) > well_conditioned) ++high;

    Buffer<double> base_after(size + 1, 0);
    for (Index i = size - 1; i >= 0; --i) base_after[i] = base_after[i + 1] + base[i];
    const double on_before = interval[0].on_before;
    const double off_after = interval[size].off_from;
    const double multiplier = tilt.multiplier();
    const Index origin = std::min(best_count, size - 1);  // avoids cancellation under a large multiplier
    Buffer<double> weights(computes_all_ ? size : 0, 0);
    Buffer<double> sums(weights.size());
    for (const int state : {0, 1}) {
      const auto cost = [&](Index c) { return costs_[shift + c + state]; };
      const auto energy = [&](Index c) {
        return base_after[0] + multiplier * (c - best_count) - std::log(counts.probability(c));
      };
      double min_energy = infinity;
      for (Index c = low; c <= high; ++c) {
        min_energy = std::min(min_energy, cost(c) + multiplier * (c - origin));
        if (shift > 0) merge(interval[0].suffix[state], cost(c) + energy(c + 1) + off_after);
        if (shift + size < size_) merge(interval[size].prefix[state], cost(c) + energy(c) + on_before);
      }
      if (min_energy == infinity || !computes_all_) continue;
      for (Index c = low; c <= high; ++c) {
        const double reduced_cost = cost(c) + multiplier * (c - origin) - min_energy;
        weights[c] = reduced_cost < 150 ? std::exp(-reduced_cost) : 0;  // subnormal products are slow
      }
      counts.expect_without_each(weights, sums);
      double before = on_before + off_after + min_energy;
      for (Index i = 0; i < size; ++i) {
        const double correction = multiplier * (origin - best_count + (i < best_count));
        merge(interval[i].message[state], before + base_after[i + 1] + correction - std::log(sums[i]));
        before += base[i];
      }
    }
    return {low + tilt.begin, high + tilt.begin};
  }

  void collect(std::span<OffOn> out) {
    States running = forbidden;
    for (Index r = size_ - 1; r >= 0; --r) {
      Rank& rank = ranks_[r];
      for (const int state : {0, 1}) {
        merge(rank.message[state], rank.on_before + running[state]);
        merge(running[state] += rank.in.on, rank.suffix[state]);
      }
    }
    running = forbidden;
    for (Index r = 0; r < size_; ++r) {
      Rank& rank = ranks_[r];
      for (const int state : {0, 1}) {
        merge(rank.message[state], running[state] + ranks_[r + 1].off_from);
        merge(running[state] += rank.in.off, ranks_[r + 1].prefix[state]);
      }
      out[order_[r].position] = {rank.message[0], rank.message[1]};
    }
  }

  Semiring semiring_;
  std::span<const double> costs_;
  bool computes_all_;
  Index size_;
  std::vector<Ranked> order_;
  Buffer<Rank> ranks_;
  Index forced_on_ = 0;
  std::vector<double> differences_;  // of the variables that are not forced
  std::vector<char> relevant_;
};

}  // namespace

void rank_by_difference(std::span<const OffOn> energies, std::vector<Ranked>& order) {
  constexpr Index min_simd_sort_size = 128;
  const Index size = std::ssize(energies);
  order.resize(size);
  // Highway's sort of 128-bit keys aborts on the scalar target.
  if (size < min_simd_sort_size || !has_simd()) {
    for (Index p = 0; p < size; ++p) order[p] = {energies[p].difference(), p};
    std::sort(order.begin(), order.end());
    return;
  }
  // Doubles sort as unsigned integers after flipping the sign bit, and all other bits of negative values.
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  Buffer<hwy::uint128_t> keys(size);
  for (Index p = 0; p < size; ++p) {
    const auto bits = std::bit_cast<std::uint64_t>(energies[p].difference());
    keys[p] = {.lo = static_cast<std::uint64_t>(p), .hi = (bits & sign) != 0 ? ~bits : bits | sign};
  }
  hwy::Sorter()(keys.data(), size, hwy::SortAscending());
  for (Index r = 0; r < size; ++r) {
    const auto [position, key] = keys[r];
    order[r] = {std::bit_cast<double>((key & sign) != 0 ? key ^ sign : ~key), static_cast<Index>(position)};
  }
}

void count_messages(Semiring semiring, std::span<const double> costs, std::span<const OffOn> in,
                    std::span<OffOn> out) {
  CountMessages(semiring, costs, in, true).compute(out);
}

// A message does not depend on the energies of its receiver, so that variable can be forced off.
OffOn count_message(Semiring semiring, std::span<const double> costs, std::span<const OffOn> in,
                    Index position) {
  LargeVector<OffOn> values(in.begin(), in.end());
  values[position] = {0, infinity};
  CountMessages(semiring, costs, values, false).compute(values);
  return values[position];
}

}  // namespace factorloom
