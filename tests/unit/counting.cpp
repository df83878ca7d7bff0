// The counting kernels at sizes beyond enumeration, against the quadratic recursion.
#include "factorloom/kernels/counting.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

std::vector<OffOn> compute_by_recursion(Semiring semiring, std::vector<double> costs,
                                        const std::vector<OffOn>& in) {
  const Index size = std::ssize(in);
  std::vector<std::vector<double>> prefixes(size, std::vector<double>(size + 1, infinity));
  prefixes[0][0] = 0;
  for (Index p = 1; p < size; ++p) {
    for (Index c = 0; c <= p; ++c) {
      const double on = c > 0 ? prefixes[p - 1][c - 1] + in[p - 1].on : infinity;
      prefixes[p][c] = combine(semiring, prefixes[p - 1][c] + in[p - 1].off, on);
    }
  }
  std::vector<OffOn> out(size, {infinity, infinity});
  for (Index p = size - 1; p >= 0; --p) {
    for (Index c = 0; c <= p; ++c) {
      out[p].off = combine(semiring, out[p].off, prefixes[p][c] + costs[c]);
      out[p].on = combine(semiring, out[p].on, prefixes[p][c] + costs[c + 1]);
      costs[c] = combine(semiring, costs[c] + in[p].off, costs[c + 1] + in[p].on);
    }
  }
  return out;
}

std::vector<OffOn> random_energies(Random& random, Index size) {
  constexpr double scales[] = {1e-12, 0.3, 2, 2, 30, 1e3, 1e12};
  const double scale = scales[random.below(std::size(scales))];
  const double bias = random.chance(0.3) ? random.uniform(-20, 20) : 0;
  const double forced = random.chance(0.3) ? 0.1 : 0;
  const double nearly_forced = random.chance(0.2) ? 0.1 : 0;
  const bool tied = random.chance(0.2);
  std::vector<OffOn> in(size);
  for (OffOn& energies : in) {
    const double difference = bias + scale * (tied ? random.between(-1, 1) : random.normal());
    energies = {std::max(0.0, -difference), std::max(0.0, difference)};
    if (random.chance(forced)) (random.chance(0.5) ? energies.off : energies.on) = infinity;
    if (random.chance(nearly_forced)) energies = random.chance(0.5) ? OffOn{1e30, 0} : OffOn{0, 1e30};
  }
  return in;
}

std::vector<double> random_costs(Random& random, const std::vector<OffOn>& in) {
  const Index size = std::ssize(in);
  std::vector<double> costs(size + 1);
  const int style = random.below(5);
  const int low = random.below(size + 1);
  const int high = random.chance(0.3) ? low : random.between(low, size);
  for (Index c = 0; c <= size; ++c) {
    if (style == 0) costs[c] = c >= low && c <= high ? 0 : infinity;
    if (style == 1) costs[c] = random.chance(0.9) ? infinity : random.uniform(0, 500);
    if (style == 2) costs[c] = random.uniform(0, 3);
    if (style == 3) costs[c] = 2.0 * c * (size - c) / size;  // at the critical point, for weak unaries
  }
  if (style == 4) {  // all counts have about the same total energy
    std::vector<Ranked> order;
    rank_by_difference(in, order);
    for (Index c = 0; c < size; ++c) costs[c + 1] = costs[c] - std::clamp(order[c].difference, -2e3, 2e3);
    const double min_cost = std::ranges::min(costs);
    for (double& cost : costs) cost -= min_cost;
  }
  return costs;
}

bool is_close(double a, double b) {
  return a == b || std::abs(a - b) <= 1e-8 + 1e-11 * std::min(std::abs(a), std::abs(b));
}

Index count_mismatches(const std::vector<OffOn>& a, const std::vector<OffOn>& b) {
  Index count = 0;
  for (Index p = 0; p < std::ssize(a); ++p)
    count += !is_close(a[p].off, b[p].off) || !is_close(a[p].on, b[p].on);
  return count;
}

}  // namespace

TEST_CASE("count_messages: equals the quadratic recursion for arbitrarily improbable counts") {
  for (int seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const std::vector<OffOn> in =
        random_energies(random, seed % 60 == 0 ? 600 : random.between(1, seed % 2 ? 150 : 20));
    const std::vector<double> costs = random_costs(random, in);
    for (const Semiring semiring : {Semiring::min, Semiring::sum}) {
      std::vector<OffOn> out(in.size());
      count_messages(semiring, costs, in, out);
      CHECK(count_mismatches(out, compute_by_recursion(semiring, costs, in)) == 0);
      const Index position = random.below(std::ssize(in));
      CHECK(count_mismatches({count_message(semiring, costs, in, position)}, {out[position]}) == 0);
    }
  }
}

TEST_CASE("count_messages: an exact count in the tail gives binomial coefficients at any thread count") {
  constexpr Index size = 50'000;
  constexpr Index count = 40'000;
  const std::vector<OffOn> in(size, {0, 3});
  std::vector<double> costs(size + 1, infinity);
  costs[count] = 0;
  const auto others_on = [](double c) {
    return 3 * c - std::lgamma(size) + std::lgamma(c + 1) + std::lgamma(size - c);
  };
  std::vector<OffOn> out(size);
  count_messages(Semiring::sum, costs, in, out);
  CHECK(count_mismatches(out, std::vector<OffOn>(size, {others_on(count), others_on(count - 1)})) == 0);

  const ThreadLimit one_thread(1);
  std::vector<OffOn> single_threaded(size);
  count_messages(Semiring::sum, costs, in, single_threaded);
  CHECK(std::ranges::equal(out, single_threaded, {}, &OffOn::on, &OffOn::on));
}

TEST_CASE("count_messages: random costs on 50,000 variables give sums of binomial coefficients") {
  constexpr Index size = 50'000;
  Random random(1);
  std::vector<double> costs(size + 1);
  OffOn expected{infinity, infinity};
  for (double& cost : costs) cost = random.uniform(0, 100) + (random.chance(0.999) ? 100 : 0);
  for (Index c = 0; c < size; ++c) {
    const double others = 0.5 * c - std::lgamma(size) + std::lgamma(c + 1) + std::lgamma(size - c);
    expected = {combine(Semiring::sum, expected.off, others + costs[c]),
                combine(Semiring::sum, expected.on, others + costs[c + 1])};
  }
  std::vector<OffOn> out(size);
  count_messages(Semiring::sum, costs, std::vector<OffOn>(size, {0, 0.5}), out);
  CHECK(count_mismatches(out, std::vector<OffOn>(size, expected)) == 0);
}

TEST_CASE("parity_messages: equals the recursion on alternating costs in every lane") {
  constexpr Index lanes = 11;
  for (const Index size : {1, 2, 6, 40}) {
    for (const Semiring semiring : {Semiring::min, Semiring::sum}) {
      Random random(size);
      std::vector<std::vector<OffOn>> energies;
      std::vector<double> costs(2 * lanes);
      std::vector<double> in(2 * lanes * size);
      for (Index n = 0; n < lanes; ++n) {
        costs[random.below(2) * lanes + n] = random.chance(0.5) ? infinity : 2;
        energies.push_back(random_energies(random, size));
        for (Index p = 0; p < size; ++p) {
          in[2 * p * lanes + n] = energies[n][p].off;
          in[(2 * p + 1) * lanes + n] = energies[n][p].on;
        }
      }
      std::vector<double> out(in.size());
      parity_messages(semiring, lanes, costs, in, out);
      for (Index n = 0; n < lanes; ++n) {
        std::vector<double> alternating(size + 1);
        std::vector<OffOn> lane(size);
        for (Index c = 0; c <= size; ++c) alternating[c] = costs[c % 2 * lanes + n];
        for (Index p = 0; p < size; ++p) lane[p] = {out[2 * p * lanes + n], out[(2 * p + 1) * lanes + n]};
        CHECK(count_mismatches(lane, compute_by_recursion(semiring, alternating, energies[n])) == 0);
      }
    }
  }
}
