#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/testing/kit.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

double get_energy(const Potential& potential, const std::vector<Label>& labels) {
  return potential.energy(0, labels);
}

bool has_cut(const Cardinality& potential, Index arity, double weight = 1) {
  CutTerms terms;
  return potential.encode_cut(0, weight, arity, terms);
}

/// Returns the sum message to the first position, if every position has the same `costs`.
std::vector<double> compute_first_sum_message(const SumMessages& potential, Index arity,
                                              const std::vector<double>& costs) {
  const std::vector<Label> counts(arity, static_cast<Label>(costs.size()));
  const std::vector<const double*> in(arity, costs.data());
  std::vector<double> message(costs.size());
  std::vector<double*> out(arity);
  out[0] = message.data();
  potential.sum_messages({std::array<Index, 1>{0}, std::array{1.0}, counts, in, out});
  return message;
}

}  // namespace

TEST_CASE("Higher-order factors: energies follow their definitions") {
  CHECK(get_energy(cardinality({5, 6, 7, 8}, 2), {2, 1, 2}) == 7);
  CHECK(get_energy(count_between(1, 2), {1, 0, 1}) == 0);
  CHECK(get_energy(count_between(1, 2), {1, 1, 1}) == infinity);
  CHECK(get_energy(count_between(1, 2, 0, 4), {1, 1, 1}) == 4);
  CHECK(get_energy(parity(), {1, 0, 1}) == 0);
  CHECK(get_energy(parity(true), {1, 0, 1}) == infinity);

  CHECK(get_energy(convexity(), {0, 1, 1, 2}) == 0);
  CHECK(get_energy(convexity(), {1, 2, 1, 0}) == infinity);
  CHECK(get_energy(convexity(), {0, 0}) == 0);
  CHECK(get_energy(convexity({.allow_empty = false}), {0, 0}) == infinity);
  CHECK(get_energy(convexity({.label = 2, .length_costs = {1, 2, 3}}), {0, 2, 2}) == 3);
  CHECK(get_energy(convexity({.length_costs = {1, 2, 3}}), {1, 1, 1}) == infinity);

  const SparsePattern patterns = sparse_pattern({{{1, 2}, 5}, {{0, 2}, -1}, {{1, 2}, 5}}, 3);
  CHECK(patterns.pattern_count() == 2);
  CHECK(get_energy(patterns, {1, 2}) == 5);
  CHECK(get_energy(patterns, {0, 2}) == -1);
  CHECK(get_energy(patterns, {1, 1}) == 3);
}

TEST_CASE("Higher-order factors: every operation equals enumeration") {
  Index checked = 0;
  for (const testing::Family& family : testing::builtin_families()) {
    if (!family.name.starts_with("tree of") || !family.name.ends_with("factors")) continue;
    for (std::uint64_t seed = 0; seed < 150; ++seed) {
      Random random(seed);
      const Model model = family.make(random);
      for (const Group& group : model.groups()) {
        if (group.potential->as<MapOracle>() == nullptr) continue;
        testing::test_factor(*group.potential, model.label_counts((*group.scopes.list())[0]),
                             {.trials = 3, .seed = seed});
        ++checked;
      }
    }
  }
  CHECK(checked >= 450);
}

TEST_CASE("Cardinality: concave costs have a cut encoding up to max_cut_edges") {
  const Cardinality concave = cardinality({0, 3, 5, 6, 6, 1}, 0);
  const Cardinality all_equal = cardinality({1, infinity, infinity, 2});
  const Cardinality rounded_line = cardinality({0, 0.1, 0.2, 0.1 * 3, 0.4, 0.5, 0.1 * 6, 0.7});
  for (const Cardinality& potential : {concave, all_equal, rounded_line}) {
    const Index arity = std::ssize(potential.costs()) - 1;
    CHECK(has_cut(potential, arity));
    testing::test_factor(potential, std::vector<Label>(arity, 2));
  }
  CHECK(!has_cut(concave, 5, -1));
  CHECK(!has_cut(count_between(1, 2), 4));
  CHECK(!has_cut(parity(false, 1, 1), 4));

  std::vector<double> curved(10'001);
  for (Index count = 0; count < std::ssize(curved); ++count) curved[count] = std::sqrt(count);
  CHECK(!has_cut(cardinality(curved), 10'000));
}

TEST_CASE("SparsePattern: sum messages are accurate when listed labelings have nearly all the weight") {
  const SparsePattern not_all_zero = sparse_pattern({{{0, 0, 0}, infinity}}, 0);
  for (const double cost : {100.0, 5000.0}) {
    const std::vector<double> message = compute_first_sum_message(not_all_zero, 3, {0, cost});
    CHECK(message[0] == doctest::Approx(cost - std::log(2)).epsilon(1e-13));
    CHECK(message[1] == doctest::Approx(0));
  }
}

TEST_CASE("Convexity: sum messages count the runs of 100,000 variables exactly") {
  constexpr double size = 100'000;
  const std::vector<double> message = compute_first_sum_message(convexity(), size, {0, 0});
  CHECK(message[0] == doctest::Approx(-std::log(1 + size * (size - 1) / 2)).epsilon(1e-11));
  CHECK(message[1] == doctest::Approx(-std::log(size)).epsilon(1e-11));
}

TEST_CASE("Higher-order factors: invalid arguments are rejected with their cause") {
  Model model;
  const Block block = model.add_block(3, 2);
  CHECK_FAILS("on 3 variables needs 4 costs, not 3", model.add(whole(block), cardinality({0, 1, 2})));
  CHECK_FAILS("label 2, but variable 0 has only 2 labels", model.add(whole(block), parity(false, 2)));
  CHECK_FAILS("label 5, but variable 0", model.add(whole(block), convexity({.label = 5})));
  CHECK_FAILS("at_least = 3 and at_most = 2", count_between(3, 2));
  CHECK_FAILS("NaN", cardinality({0, NAN}));
  CHECK_FAILS("violation_cost = nan", parity(false, 1, NAN));
  CHECK_FAILS("minus infinity", convexity({.length_costs = {-infinity}}));
  CHECK_FAILS("do not fit a scope of 3", model.add(whole(block), sparse_pattern({{{0, 1}, 0}})));
  CHECK_FAILS("label 2 at position 1", model.add(whole(block), sparse_pattern({{{0, 2, 0}, 0}})));
  CHECK_FAILS("(0, 1) is listed with the costs 1 and 2", sparse_pattern({{{0, 1}, 1}, {{0, 1}, 2}}));
  CHECK_FAILS("pattern 1 has 1 labels", sparse_pattern({{{0, 1}, 1}, {{0}, 2}}));
  CHECK(model.groups().empty());
}
