#include "factorloom/solvers/dual_decomposition.hpp"

#include "factorloom/factorloom.hpp"
#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/testing/kit.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

const DualDecomposition general({.tolerance = 1e-7, .exact_parts = false});

/// A user's factor with the energy of a cardinality factor, and just one capability.
template <class Capability>
struct Only : Offering<Capability> {
  explicit Only(Cardinality potential) : inner(std::move(potential)) {}
  std::string name() const override { return "user's"; }
  double energy(Index factor, Labels labels) const override { return inner.energy(factor, labels); }
  Cardinality inner;
};

struct OracleOnly final : Only<MapOracle> {
  using Only::Only;
  double minimise(const CostedFactor& problem, std::span<Label> best) const override {
    return inner.minimise(problem, best);
  }
};

struct MessagesOnly final : Only<MinMessages> {
  using Only::Only;
  void min_messages(const Tile& tile) const override { inner.min_messages(tile); }
};

struct CutOnly final : Only<CutEncoding> {
  using Only::Only;
  bool encode_cut(Index factor, double weight, Index arity, CutTerms& terms) const override {
    return inner.encode_cut(factor, weight, arity, terms);
  }
};

Model make_noisy_grid(Index side, Label labels, double coupling, std::uint64_t seed) {
  Random random(seed);
  Model model;
  const Block pixels = model.add_block({side, side}, labels);
  std::vector<double> energies(pixels.size() * labels);
  for (double& energy : energies) energy = 2 + random.normal();
  model.set_unaries(pixels, energies);
  std::vector<double> weights(2 * pixels.size());
  for (double& weight : weights) weight = random.uniform(coupling, 1.5);
  model.add(neighbours(pixels), potts(), weights);
  return model;
}

template <class P>
Model with_factor(Model model, P potential) {
  model.add(whole(model.blocks()[0]), std::move(potential));
  return model;
}

}  // namespace

TEST_CASE("DualDecomposition: the general method conforms on every family") {
  CHECK(testing::test_solver(general, testing::builtin_families(), 6) > 0);
}

TEST_CASE(
    "DualDecomposition: finds a labeling of every feasible family model, and nearly always the optimum") {
  Index feasible = 0;
  Index optimal = 0;
  for (const testing::Family& family : testing::builtin_families()) {
    for (std::uint64_t seed = 100; seed < 110; ++seed) {
      Random random(seed);
      const Model model = family.make(random);
      if (DualDecomposition().check(model).fit == Fit::unsupported) continue;
      const Result expected = solve(model, "brute_force");
      const Result result = DualDecomposition().solve(model);
      CAPTURE(family.name);
      CAPTURE(seed);
      CHECK(result.has_answer() == expected.has_answer());
      CHECK(result.status != Status::unknown);
      feasible += expected.has_answer();
      optimal += expected.has_answer() && gap_is_closed(result.energy, expected.energy);
    }
  }
  CHECK(optimal > 0.97 * feasible);
}

TEST_CASE("DualDecomposition: all methods reach the same linear relaxation of a grid with a count") {
  for (const double coupling : {0.5, -1.0}) {
    CAPTURE(coupling);
    const Model grid = make_noisy_grid(6, 2, coupling, 3);
    const Cardinality count = count_between(21, 21);
    const Result lagrangian =
        DualDecomposition({.tolerance = 1e-9, .branch_above = infinity}).solve(with_factor(grid, count));
    REQUIRE(lagrangian.gap() > 1e-3);
    const auto relaxation = doctest::Approx(lagrangian.lower_bound).epsilon(1e-5);
    CHECK(general.solve(with_factor(grid, count)).lower_bound == relaxation);
    CHECK(general.solve(with_factor(grid, OracleOnly(count))).lower_bound == relaxation);
    CHECK(general.solve(with_factor(grid, MessagesOnly(count))).lower_bound == relaxation);
  }
}

TEST_CASE(
    "DualDecomposition: the default tolerance reaches the relaxation of a noisy correspondence problem") {
  constexpr Label points = 9;
  for (const int seed : {2, 3}) {
    CAPTURE(seed);
    Random random(seed);
    Model model;
    const Block block = model.add_block(points, points);
    std::vector<double> table(Index{points} * points);
    for (Variable v = 0; v < 3 * points; ++v) {
      for (double& cost : table) cost = std::min(4.0, 8 * std::pow(random.normal(), 2));
      model.add_table({v / 3, (v / 3 + 1 + v % 3) % points}, table);
    }
    model.add(whole(block), AllDifferent(points));
    CHECK(DualDecomposition().solve(model).lower_bound ==
          doctest::Approx(general.solve(model).lower_bound).epsilon(2e-4));
  }
}

TEST_CASE("DualDecomposition: a non-convex count cost is searched one convex interval at a time") {
  const Model grid = make_noisy_grid(30, 2, 0.5, 4);
  const Result hard = DualDecomposition().solve(with_factor(grid, count_between(700, 800)));
  const double free = solve(grid, "graph_cut").energy;
  for (const double violation : {(hard.energy - free) / 2, (hard.energy - free) * 2}) {
    const Result soft = DualDecomposition().solve(with_factor(grid, count_between(700, 800, 1, violation)));
    CHECK(soft.energy == doctest::Approx(std::min(hard.energy, free + violation)).epsilon(1e-3));
    CHECK(soft.gap() < 0.002 * soft.energy);
    CHECK(soft.iterations < 100);
  }
}

TEST_CASE("DualDecomposition: branching closes the gap of a small count") {
  const Model model = with_factor(make_noisy_grid(4, 2, 1, 1), count_between(8, 8));
  REQUIRE(DualDecomposition({.branch_above = infinity}).solve(model).status == Status::approximate);
  const Result result = DualDecomposition({.branch_above = 0}).solve(model);
  CHECK(result.status == Status::exact);
  CHECK(result.energy == doctest::Approx(solve(model, "brute_force").energy));
}

TEST_CASE("DualDecomposition: a count that cuts a uniform region ends within 1% of its bound") {
  Model model;  // the best labeling is a straight cut across the strip, which the relaxation misses
  const Block strip = model.add_block({30, 90}, 2);
  std::vector<double> unaries(2 * strip.size());
  for (Index v = 0; v < strip.size(); ++v) unaries[2 * v + 1] = 1;
  model.set_unaries(strip, Array::borrow(unaries));
  model.add(neighbours(strip), potts(2.0));
  model.add(whole(strip), count_between(1200, 2000));
  CHECK(DualDecomposition({.branch_above = infinity}).solve(model).lower_bound == doctest::Approx(1200));
  const Result result = DualDecomposition().solve(model);
  CHECK(result.energy == doctest::Approx(1200 + 2 * 30));
  CHECK(result.lower_bound < result.energy);
  CHECK(result.gap() <= 0.01 * result.lower_bound);
}

TEST_CASE("DualDecomposition: the flow packing bound never exceeds the optimum") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    // The cost is not convex, so that no branching hides the bound of the flows.
    std::vector<double> costs(17, infinity);
    costs[3 + seed % 10] = 0;
    costs[16 * (seed % 2)] = 100;
    const Model model =
        with_factor(make_noisy_grid(4, 2, 0.5 + seed % 3, seed), cardinality(costs, seed / 2 % 2));
    const Result result = DualDecomposition({.branch_above = 0}).solve(model);
    const double optimum = solve(model, "brute_force").energy;
    CHECK(result.lower_bound <= optimum + 1e-9);
    CHECK(result.energy >= optimum - 1e-9);
  }
}

TEST_CASE("DualDecomposition: a gap below one is a proof only with integer costs") {
  for (const double cost : {1.0, 0.9}) {
    Model model;  // a triangle cannot have unequal neighbors throughout, but its relaxation can
    const Block block = model.add_block(3, 2);
    model.set_unaries(block, {0, 1, 0, 0, 0, 0});
    model.add(listed(2, {0, 1, 1, 2, 0, 2}), potts(-cost));
    const Result result = general.solve(model);
    CHECK(result.energy == doctest::Approx(-2 * cost));
    CHECK((result.status == Status::exact) == (cost == 1));
  }
}

TEST_CASE("DualDecomposition: a factor with only a cut encoding is a valid subproblem") {
  std::vector<double> concave(37);
  for (int count = 0; count <= 36; ++count) concave[count] = 0.3 * std::min(count, 36 - count);
  const Model model = with_factor(make_noisy_grid(6, 2, 0, 2), CutOnly(cardinality(concave)));
  const Result result = DualDecomposition().solve(model);
  CHECK(result.status == Status::exact);
  CHECK(result.energy == doctest::Approx(solve(model, "graph_cut").energy));
  CHECK_FAILS("user's factor 0",
              DualDecomposition().solve(with_factor(make_noisy_grid(6, 2, 0, 2), CutOnly(parity()))));
}

TEST_CASE("DualDecomposition: contradictory constraints are proven infeasible") {
  Model counts = with_factor(make_noisy_grid(3, 2, 0, 1), count_between(0, 3));
  CHECK(DualDecomposition().solve(with_factor(counts, count_between(5, 9))).status == Status::infeasible);
  CHECK(
      DualDecomposition().solve(with_factor(make_noisy_grid(30, 2, 0, 1), count_between(901, 999))).status ==
      Status::infeasible);
  CHECK(DualDecomposition().solve(with_factor(make_noisy_grid(6, 35, 0, 1), AllDifferent(35))).status ==
        Status::infeasible);
}

TEST_CASE("DualDecomposition: the status is unknown if rounding neither finds nor excludes a labeling") {
  const Model model = with_factor(with_factor(make_noisy_grid(7, 2, 0, 1), parity(false)), parity(true));
  const Result result = DualDecomposition({.iterations = 20}).solve(model);
  CHECK(result.status == Status::unknown);
  CHECK(result.labels.empty());
  CHECK(std::isfinite(result.lower_bound));
}

TEST_CASE("DualDecomposition: limits return the incumbent, independently of the thread count") {
  const Model model = with_factor(with_factor(make_noisy_grid(40, 3, -1, 1), count_between(800, 900)),
                                  convexity({.label = 2}));
  const DualDecomposition limited({.iterations = 40});
  const Result one = limited.solve(model, {}, {.threads = 1});
  const Result two = limited.solve(model, {}, {.threads = 2});
  CHECK(one.stopped_by == Stop::iterations);
  CHECK(one.labels == two.labels);
  CHECK(one.lower_bound == two.lower_bound);

  std::atomic<bool> cancel = false;
  Progress last;
  const auto check_progress = [&](const Progress& progress) {
    CHECK(progress.lower_bound >= last.lower_bound);
    last = progress;
    cancel = progress.iteration >= 3;
  };
  const Result cancelled = general.solve(model, {}, {.progress = check_progress, .cancel = &cancel});
  CHECK(cancelled.stopped_by == Stop::cancelled);
  CHECK(cancelled.status == Status::approximate);
  CHECK(cancelled.lower_bound == last.lower_bound);

  CHECK(general.solve(model, {}, {.time_limit = 0}).stopped_by == Stop::time);
  CHECK(general.check(model, {}, {.memory_limit = 1000}).fit == Fit::unsupported);
  CHECK_FAILS("tolerance", DualDecomposition({.tolerance = -1}));
}

TEST_CASE("DualDecomposition: projection on single runs reaches the same relaxation as their oracles") {
  for (const bool allow_empty : {true, false}) {
    for (const Label labels : {2, 3}) {
      Model plain = make_noisy_grid(5, labels, -1.5, 5);
      Model with_length_costs = plain;
      for (Variable first = 0; first < 25; first += 5) {
        const std::vector<Variable> row = {first, first + 1, first + 2, first + 3, first + 4};
        plain.add(row, convexity({.allow_empty = allow_empty}));
        with_length_costs.add(row,
                              convexity({.allow_empty = allow_empty, .length_costs = std::vector(6, 0.0)}));
      }
      const Cardinality small_count = count_between(5, 6);
      CHECK(general.solve(with_factor(plain, small_count)).lower_bound ==
            doctest::Approx(general.solve(with_factor(with_length_costs, small_count)).lower_bound)
                .epsilon(1e-5));
    }
  }
}

TEST_CASE("DualDecomposition: several spans in a long sequence are proven optimal within 200 iterations") {
  constexpr Index frames = 1100;
  Random random(6);
  std::vector<double> energies;
  for (Index t = 0; t < frames; ++t) {
    const Index expected = t / 100 % 2 == 0 ? 0 : t / 200 + 1;
    for (Label l = 0; l < 6; ++l) energies.push_back(random.normal() - (l == expected ? 0.7 : 0));
  }
  Model model;
  const Block block = model.add_block(frames, 6);
  model.set_unaries(block, energies);
  for (Label l = 1; l < 6; ++l) model.add(whole(block), convexity({.label = l, .allow_empty = false}));
  CHECK(DualDecomposition({.iterations = 200}).solve(model).status == Status::exact);
}

TEST_CASE("DualDecomposition: costs of very different magnitudes keep the bound valid") {
  const std::pair<std::string_view, Index> cases[] = {
      {"convex rows and columns", 9885}, {"chain with many labels", 389},   {"submodular tables", 389},
      {"convex rows and columns", 5574}, {"convex rows and columns", 6477}, {"grid with a count", 329},
      {"grid with a count", 7905}};
  const std::vector<testing::Family> families = testing::builtin_families();
  for (const auto& [name, seed] : cases) {
    const auto family = std::ranges::find(families, name, &testing::Family::name);
    REQUIRE(family != families.end());
    testing::check_no_failures(testing::check_solver(DualDecomposition(), *family, 5, seed).failures);
  }
}
