#include "factorloom/solvers/matching.hpp"

#include <bit>
#include <numeric>

#include "assignment_instances.hpp"
#include "factorloom/solvers/general_matching.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "factorloom/testing/kit.hpp"
#include "support.hpp"

using namespace factorloom;
using tests::RandomAssignment;

namespace {

void check_cost(const std::optional<Pairing>& pairing, double expected, double scale) {
  REQUIRE(pairing.has_value() == (expected < infinity));
  if (pairing) CHECK(std::abs(pairing->cost - expected) <= 1e-9 * scale);
}

double get_pair_cost(const AssignmentProblem& problem, int row, int column) {
  const Index entry = problem.find_entry(row, column);
  return entry < 0 ? infinity : problem.costs[entry];
}

double compute_capacitated_cost(const AssignmentProblem& problem,
                                const std::vector<std::pair<int, int>>& pairs,
                                std::vector<int> row_capacities, std::vector<int> column_capacities) {
  double total = 0;
  for (const auto& [row, column] : pairs) {
    if (--row_capacities[row] < 0 || --column_capacities[column] < 0) return infinity;
    total += get_pair_cost(problem, row, column);
  }
  for (int row = 0; row < problem.rows; ++row)
    total += weighted(row_capacities[row], problem.unmatched_row[row]);
  for (int j = 0; j < problem.columns; ++j)
    total += weighted(column_capacities[j], problem.unmatched_column[j]);
  return total;
}

double enumerate_within_set(const AssignmentProblem& problem, unsigned members) {
  if (members == 0) return 0;
  const int a = std::countr_zero(members);
  members &= members - 1;
  double best = problem.unmatched_row[a] + enumerate_within_set(problem, members);
  for (int b = 0; b < problem.rows; ++b) {
    if ((members >> b & 1) == 0) continue;
    const double pair = std::min(get_pair_cost(problem, a, b), get_pair_cost(problem, b, a));
    best = std::min(best, pair + enumerate_within_set(problem, members & ~(1U << b)));
  }
  return best;
}

std::vector<double> draw_uniform_costs(Index count, double max_cost) {
  Random random(1);
  std::vector<double> costs(count);
  for (double& cost : costs) cost = random.uniform(0, max_cost);
  return costs;
}

}  // namespace

TEST_CASE("Matching: optima of random problems equal those of LEMON") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int rows = random.between(0, seed % 2 == 0 ? 4 : 90);
    const RandomAssignment instance(random, rows,
                                    random.chance(0.5) ? rows : random.between(0, seed % 2 == 0 ? 4 : 90));
    const AssignmentProblem problem = instance.problem();
    const MatchingModel matching(problem);
    const Result result = Matching().solve(matching.model());
    check_cost(match_with_capacities(problem, std::vector(problem.rows, 1), std::vector(problem.columns, 1)),
               result.energy, instance.scale);
    CHECK(result.status == (result.energy < infinity ? Status::exact : Status::infeasible));
    if (!result.has_answer()) continue;
    CHECK(std::abs(problem.total_cost(matching.get_columns(result.labels)) - result.energy) <=
          1e-9 * instance.scale);
  }
}

TEST_CASE("GeneralMatching: optima with capacities equal enumeration") {
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const RandomAssignment instance(random, 3, 3);
    const AssignmentProblem problem = instance.problem();
    const std::vector rows = {random.below(3), random.below(3), 1};
    const std::vector columns = {random.below(4), 1, random.below(3)};
    double best = infinity;
    for (int chosen = 0; chosen < 512; ++chosen) {
      std::vector<std::pair<int, int>> pairs;
      for (int k = 0; k < 9; ++k) {
        if ((chosen >> k & 1) != 0) pairs.emplace_back(k / 3, k % 3);
      }
      best = std::min(best, compute_capacitated_cost(problem, pairs, rows, columns));
    }
    const std::optional<Pairing> pairing = match_with_capacities(problem, rows, columns);
    check_cost(pairing, best, instance.scale);
    if (pairing)
      check_cost(pairing, compute_capacitated_cost(problem, pairing->pairs, rows, columns), instance.scale);
  }
}

TEST_CASE("GeneralMatching: optima within one set equal enumeration") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int size = random.between(0, 7);
    const RandomAssignment instance(random, size, size);
    check_cost(match_within_set(instance.problem()),
               enumerate_within_set(instance.problem(), (1U << size) - 1), instance.scale);
  }
}

TEST_CASE("GeneralMatching: the solver's result on the model equals enumeration of its energy") {
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int size = random.between(0, 4);
    const RandomAssignment instance(random, size, size);
    const AssignmentProblem problem = instance.problem();
    std::optional<std::vector<int>> capacities;
    if (seed % 2 == 0) std::ranges::generate(capacities.emplace(size), [&] { return random.below(3); });
    const MatchingModel matching(GeneralMatching(problem, capacities));
    double expected = infinity;
    std::vector<Label> labels(size);
    do {
      expected = std::min(expected, matching.model().energy(labels));
    } while (next_labeling(labels, matching.model().label_counts()));
    check_cost(capacities ? match_with_capacities(problem, std::vector(size, 1), *capacities)
                          : match_within_set(problem),
               expected, instance.scale);
    const Result result = Matching().solve(matching.model());
    CHECK(result.status == (expected < infinity ? Status::exact : Status::infeasible));
    if (result.has_answer()) CHECK(std::abs(result.energy - expected) <= 1e-9 * instance.scale);
    CHECK_FAILS("no time limit", Matching().solve(matching.model(), {}, {.time_limit = 1}));
  }
}

TEST_CASE("Matching: the certificate sums to the optimum under evidence") {
  Model model;
  const Block rows = model.add_block(2, 3);
  model.set_unaries(rows, {1, 5, 9, 2, 4, 7});
  model.add(whole(rows), AllDifferent(3));
  const Assignment certificate = Matching::certificate(model, {{rows[1], 0}});
  CHECK(certificate.column_of_row == std::vector{1, 0});
  CHECK(std::reduce(certificate.row_duals.begin(), certificate.row_duals.end()) +
            std::reduce(certificate.column_duals.begin(), certificate.column_duals.end()) ==
        7);
}

TEST_CASE("Matching: marginals by belief propagation are approximate and close to exact") {
  const std::vector<double> costs = draw_uniform_costs(100, 6);
  AssignmentProblem problem = AssignmentProblem::dense(10, 10, costs);
  problem.unmatched_row.all = problem.unmatched_column.all = 1;
  const MatchingModel matching(problem);
  const Result exact = Matching().solve(matching.model(), {.task = Task::marginals});
  const Result bethe = Matching({.exact_sums = false}).solve(matching.model(), {.task = Task::marginals});
  CHECK(exact.status == Status::exact);
  CHECK(bethe.status == Status::approximate);
  CHECK(bethe.stopped_by == Stop::converged);
  CHECK(*bethe.log_z == doctest::Approx(*exact.log_z).epsilon(0.1));
  for (Index k = 0; k < 110; ++k)
    CHECK(std::abs(bethe.marginals.flat()[k] - exact.marginals.flat()[k]) < 0.06);
}

TEST_CASE("Matching: large unmatched costs do not cancel the digits of other costs") {
  constexpr double large_cost = 3e12;
  const auto build_two_row_model = [](Label labels, std::vector<double> unaries, AllDifferent factor) {
    Model model;
    const Block rows = model.add_block(2, labels);
    model.set_unaries(rows, std::move(unaries));
    model.add(whole(rows), std::move(factor));
    return model;
  };
  const auto near = [](double value) { return doctest::Approx(value).epsilon(1e-13); };
  const double straight = 0.1 + 0.7;
  const double crossed = 0.2 + 0.3;
  const double z = std::exp(-straight) + std::exp(-crossed);

  const Model never_incurred =
      build_two_row_model(2, {0.1, 0.2, 0.3, 0.7}, AllDifferent(2, {.columns = {-large_cost, large_cost}}));
  CHECK(*Matching().solve(never_incurred, {.task = Task::log_z}).log_z == near(std::log(z)));
  CHECK(Matching().solve(never_incurred, {.task = Task::min_marginals}).min_marginals[0][0] ==
        near(straight));

  const Model cancelling = build_two_row_model(3, {0.1, 0.2, 0.9, 0.3, 0.7, infinity},
                                               AllDifferent(2, {{large_cost}, {-large_cost}}));
  CHECK(*Matching().solve(cancelling, {.task = Task::log_z}).log_z ==
        near(std::log(z + std::exp(-0.9 - 0.3) + std::exp(-0.9 - 0.7))));
  CHECK(Matching().solve(cancelling, {.task = Task::min_marginals}).min_marginals[0][2] == near(0.9 + 0.3));

  const Model always_incurred = build_two_row_model(3, {0.1, 0.2, infinity, 0.3, 0.7, infinity},
                                                    AllDifferent(3, {.columns = {large_cost}}));
  CHECK(Matching().solve(always_incurred, {.task = Task::marginals}).marginals[0][0] ==
        near(std::exp(-straight) / z));

  const testing::Family family{"huge unmatched costs", [&](Random& random) {
                                 const int size = random.between(2, 3);
                                 const double cost = random.between(-2, 2) * large_cost;
                                 Model model;
                                 const Block rows = model.add_block(size, size + random.below(2));
                                 testing::EnergySource(random).set_unaries(model, rows);
                                 model.add(whole(rows), AllDifferent(size, {{cost}, {-cost}}));
                                 return model;
                               }};
  CHECK(testing::test_solver(Matching(), {family}, 100) > 0);
  CHECK(testing::test_solver(TreeBp(), {family}, 100) > 0);
}

TEST_CASE("Matching: a cancelled solve returns an assignment and a bound") {
  const std::vector<double> costs = draw_uniform_costs(Index{1200} * 1200, 1);
  const MatchingModel matching(AssignmentProblem::dense(1200, 1200, costs));
  const std::atomic<bool> cancel = true;
  const Result interrupted_result = Matching().solve(matching.model(), {}, {.cancel = &cancel});
  const Result best = Matching().solve(matching.model());
  CHECK(interrupted_result.stopped_by == Stop::cancelled);
  CHECK(interrupted_result.status == Status::approximate);
  CHECK(interrupted_result.lower_bound <= best.energy);
  CHECK(interrupted_result.energy >= best.energy);
}

TEST_CASE("Matching: invalid factors and unsupported models are rejected with the cause") {
  Model model;
  const Block rows = model.add_block(2, 4);
  CHECK_FAILS("has 4 labels", model.add(whole(rows), AllDifferent(2)));
  CHECK_FAILS("twice", AllDifferent(3, {{0, 2}, {1, 1}}, {}));
  CHECK_FAILS("NaN", AllDifferent(3, {.rows = {std::nan("")}}));
  CHECK_FAILS("no all-different", Matching().solve(model));
  model.add(whole(rows), AllDifferent(4));
  model.add_table({0, 1}, std::vector(16, 0.0));
  CHECK_FAILS("also table", Matching().solve(model));
}

TEST_CASE("AllDifferent: all operations equal those of its table") {
  testing::test_factor(AllDifferent(4), {4, 4, 4, 4});
  testing::test_factor(AllDifferent(3), {3, 3, 3, 3});
  testing::test_factor(AllDifferent(5), {2, 5, 3});
  testing::test_factor(AllDifferent(2, {{0.5}, {1, infinity}}), {3, 3, 2, 3});
  testing::test_factor(
      AllDifferent(4, {{0, 2, 2, 5}, {3, 0, 0, 1, 3}, {1, -2, 0.5, infinity, 3}}, {{1, 2, 3}, {0.25}}),
      {3, 1, 3});
}
