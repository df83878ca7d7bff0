// The assignment library against enumeration, and against its own certificates where that is too slow.
#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <numeric>

#include "assignment_instances.hpp"
#include "factorloom/assignment/messages.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"

using namespace factorloom;
using namespace factorloom::tests;
using Outcome = Assignment::Outcome;

namespace {

// Calls `visit(column_of_row)` for every assignment, allowed or not.
template <class Visit>
void for_each_assignment(const AssignmentProblem& problem, std::vector<int>& chosen, const Visit& visit) {
  if (std::ssize(chosen) == problem.rows) return visit(chosen);
  for (int column = -1; column < problem.columns; ++column) {
    if (column >= 0 && std::ranges::count(chosen, column) > 0) continue;
    chosen.push_back(column);
    for_each_assignment(problem, chosen, visit);
    chosen.pop_back();
  }
}

std::vector<double> list_allowed_costs(const AssignmentProblem& problem) {
  std::vector<double> costs;
  std::vector<int> chosen;
  for_each_assignment(problem, chosen,
                      [&](const auto& columns) { costs.push_back(problem.total_cost(columns)); });
  std::erase(costs, infinity);
  std::ranges::sort(costs);
  return costs;
}

AssignmentMessages enumerate_messages(const AssignmentProblem& problem, Semiring semiring) {
  AssignmentMessages messages(problem);
  EditableProblem edited(problem);
  for (int row = 0; row < problem.rows; ++row) {
    edited.set_choice(row, -1, 0);
    edited.set_other_choices(row, -1, 0);
    std::vector<int> chosen;
    for_each_assignment(problem, chosen, [&](const auto& columns) {
      const double cost = edited.problem().total_cost(columns);
      if (cost == infinity) return;
      double& message = columns[row] < 0 ? messages.unmatched[row]
                                         : messages.entries[problem.find_entry(row, columns[row])];
      message = combine(semiring, message, cost);
    });
    edited.restore(row);
  }
  return messages;
}

AssignmentMessages to_original_costs(const SolvedProblem& solved, AssignmentMessages messages) {
  for (int row = 0; row < solved.problem().rows; ++row) {
    messages.unmatched[row] += solved.message_offset(row, -1, 0);
    solved.problem().for_each_entry(row, [&](Index entry, int column) {
      messages.entries[entry] += solved.message_offset(row, column, 0);
    });
  }
  return messages;
}

bool is_close(std::span<const double> a, std::span<const double> b, double tolerance) {
  return std::ranges::equal(a, b, [&](double x, double y) { return x == y || std::abs(x - y) <= tolerance; });
}

void check_close(const AssignmentMessages& a, const AssignmentMessages& b, double tolerance) {
  CHECK(is_close(a.entries, b.entries, tolerance));
  CHECK(is_close(a.unmatched, b.unmatched, tolerance));
}

// Returns the sum of the duals, having checked that they are feasible.
double check_dual_bound(const AssignmentProblem& problem, const Assignment& result, double tolerance) {
  double violation = 0;
  for (int row = 0; row < problem.rows; ++row) {
    violation = std::max(violation, result.row_duals[row] - problem.unmatched_row[row]);
    problem.for_each_entry(row, [&](Index entry, int column) {
      violation =
          std::max(violation, result.row_duals[row] + result.column_duals[column] - problem.costs[entry]);
    });
  }
  for (int j = 0; j < problem.columns; ++j)
    violation = std::max(violation, result.column_duals[j] - problem.unmatched_column[j]);
  CHECK(violation <= tolerance);
  return std::reduce(result.row_duals.begin(), result.row_duals.end()) +
         std::reduce(result.column_duals.begin(), result.column_duals.end());
}

void check_certificate(const AssignmentProblem& problem, const Assignment& result, double tolerance) {
  REQUIRE(result.outcome == Outcome::optimal);
  std::vector<int> columns = result.column_of_row;
  std::erase(columns, -1);
  std::ranges::sort(columns);
  CHECK(std::ranges::adjacent_find(columns) == columns.end());
  CHECK(result.cost == problem.total_cost(result.column_of_row));
  CHECK(std::abs(check_dual_bound(problem, result, tolerance) - result.cost) <=
        tolerance * (problem.rows + 1));
}

}  // namespace

TEST_CASE("Assignment: optima, rankings and messages of small problems equal enumeration") {
  for (int seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const RandomAssignment instance(random, random.between(0, 4), random.between(0, 5));
    const AssignmentProblem problem = instance.problem();
    const double tolerance = 1e-12 * instance.scale;
    const std::vector<double> costs = list_allowed_costs(problem);

    const Assignment result = solve_assignment(problem);
    CHECK((result.outcome == Outcome::infeasible) == costs.empty());
    if (!costs.empty()) check_certificate(problem, result, tolerance);

    std::vector<double> ranked;
    std::vector<std::vector<int>> distinct;
    for (const Assignment& next : best_assignments(problem, 40)) {
      ranked.push_back(problem.total_cost(next.column_of_row));
      CHECK(std::ranges::count(distinct, next.column_of_row) == 0);
      distinct.push_back(next.column_of_row);
    }
    CHECK(
        is_close(ranked, {costs.begin(), costs.begin() + std::min<Index>(40, std::ssize(costs))}, tolerance));

    const SolvedProblem solved(problem);
    check_close(to_original_costs(solved, *min_messages(solved)), enumerate_messages(problem, Semiring::min),
                tolerance);
    check_close(to_original_costs(solved, *exact_sum_messages(solved)),
                enumerate_messages(problem, Semiring::sum), tolerance + 1e-12);
  }
}

TEST_CASE("Assignment: larger problems have a valid certificate for every SIMD target") {
  int solved = 0;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 120; ++seed) {
      CAPTURE(seed);
      Random random(seed);
      const auto size = [&] {
        return random.chance(0.4) ? random.between(20, 256) : random.between(257, 320);
      };
      const int rows = size();
      const RandomAssignment instance(random, rows, random.chance(0.5) ? rows : size());
      const Assignment result = solve_assignment(instance.problem());
      if (result.outcome == Outcome::infeasible) continue;  // the solver tests compare these with LEMON
      check_certificate(instance.problem(), result, 1e-11 * instance.scale);
      ++solved;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  CHECK(solved > 60);
}

TEST_CASE("Assignment: a large unmatched cost does not cancel small costs") {
  const std::vector<double> costs = {2e-9, 1e-9, 1e-9, 3e-9};
  AssignmentProblem problem = AssignmentProblem::dense(2, 2, costs);
  problem.unmatched_row.all = problem.unmatched_column.all = 1e12;
  CHECK(solve_assignment(problem).column_of_row == std::vector{1, 0});
}

TEST_CASE("Assignment: unavoidable or unattainable large costs do not cancel small costs") {
  const std::vector<double> rectangular = {2, 1, 4, 1, 3, 4};
  AssignmentProblem unavoidable = AssignmentProblem::dense(2, 3, rectangular);
  unavoidable.unmatched_column.all = 1e30;
  CHECK(solve_assignment(unavoidable).column_of_row == std::vector{1, 0});

  const std::vector<double> unattainable = {2e-6, 1e-6, -1e12, 1e-6, 3e-6, -1e12, infinity, infinity, 0};
  const std::vector<Assignment> ranked = best_assignments(AssignmentProblem::dense(3, 3, unattainable), 5);
  REQUIRE(ranked.size() == 2);
  CHECK(ranked[0].cost == 1e-6 + 1e-6);
  CHECK(ranked[1].cost == 2e-6 + 3e-6);
  CHECK(solve_assignment(AssignmentProblem::dense(3, 3, unattainable)).column_of_row == std::vector{1, 0, 2});
}

TEST_CASE("Assignment: min-sum messages of a large sparse problem equal constrained optima") {
  Random random(1);
  const int rows = 700;
  std::vector<Index> starts;
  std::vector<int> targets;
  std::vector<double> costs;
  for (int row = 0; row < rows; ++row) {
    starts.push_back(std::ssize(targets));
    for (const int offset : {0, 1, 37}) {
      targets.push_back((row + offset) % rows);
      costs.push_back(random.below(100));
    }
  }
  starts.push_back(std::ssize(targets));
  AssignmentProblem problem = AssignmentProblem::sparse(rows, starts, targets, costs);
  problem.unmatched_row.all = problem.unmatched_column.all = 30;
  const AssignmentMessages messages = *min_messages(SolvedProblem(problem));
  EditableProblem edited(problem);
  for (int row = 0; row < rows; row += 7) {
    const Index entry = starts[row] + row % 3;
    edited.set_other_choices(row, targets[entry], infinity);
    CHECK(messages.entries[entry] + costs[entry] == solve_assignment(edited.problem()).cost);
    edited.restore(row);
  }
}

TEST_CASE("Assignment: exact sums count permutations and do not underflow") {
  const std::vector<double> zeros(144, 0.0);
  CHECK(exact_sum_messages(SolvedProblem(AssignmentProblem::dense(12, 12, zeros)))->entries[5] ==
        doctest::Approx(-std::lgamma(12)));
  const std::vector<double> costs = {0, 5000, 5000, 0};
  CHECK(exact_sum_messages(SolvedProblem(AssignmentProblem::dense(2, 2, costs)))->entries[1] ==
        doctest::Approx(5000));
  CHECK_THROWS_AS(
      exact_sum_messages(SolvedProblem(AssignmentProblem::dense(21, 21, std::vector<double>(441)))), Refusal);
}

TEST_CASE("Assignment: belief propagation is exact if the pairs form a tree") {
  const std::vector<Index> starts = {0, 2, 4, 7};
  const std::vector<int> targets = {0, 1, 1, 2, 2, 3, 4};
  const std::vector<double> costs = {1, 0.5, -1, 2, 0, 3, 0.25};
  for (const double unmatched : {1.5, infinity}) {
    AssignmentProblem problem = AssignmentProblem::sparse(5, starts, targets, costs);
    problem.unmatched_row.all = unmatched;
    const SolvedProblem solved(problem);
    check_close(bethe_sum_messages(solved, {.tolerance = 1e-14}).messages, *exact_sum_messages(solved),
                1e-10);
  }
}

TEST_CASE("Assignment: an interrupted solve returns a valid bound, and the duals do not depend on threads") {
  const int size = 600;
  std::vector<double> costs;
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column < size; ++column) costs.push_back(row * column);
  }
  const auto problem = AssignmentProblem::dense(size, size, costs);
  const Assignment best = solve_assignment(problem);
  check_certificate(problem, best, 0);
  int poll_count = 0;
  std::atomic<bool> cancel = false;
  const RunContext::Callback cancel_after_two_polls = [&](const Progress&) { cancel = ++poll_count >= 2; };
  const RunContext context(Deadline(infinity, &cancel), &cancel_after_two_polls);
  const Assignment interrupted_result = solve_assignment(problem, {&context, "test"});
  CHECK(interrupted_result.outcome == Outcome::interrupted);
  CHECK(interrupted_result.cost < infinity);
  CHECK(interrupted_result.cost >= best.cost);
  CHECK(check_dual_bound(problem, interrupted_result, 1e-9) ==
        doctest::Approx(interrupted_result.lower_bound));
  const ThreadLimit single_thread(1);
  CHECK(solve_assignment(problem).column_duals == best.column_duals);
}

TEST_CASE("Assignment: tied costs that are multiples of a small quantum have an exact certificate") {
  const int size = 400;
  for (const double quantum : {1.0, 0x1p-7, 0x1p-40}) {
    std::vector<double> costs;
    for (int entry = 0; entry < size * size; ++entry) {
      const int product = (entry / size) * (entry % size / 3);
      costs.push_back(quantum * product);
    }
    const auto problem = AssignmentProblem::dense(size, size, costs);
    check_certificate(problem, solve_assignment(problem), 0);
  }
}

TEST_CASE("Assignment: malformed problems are rejected") {
  for (const int size : {3, 300}) {
    for (const double invalid_cost : {std::nan(""), -infinity}) {
      std::vector<double> costs(Index{size} * size, 1.0);
      costs.back() = invalid_cost;
      CHECK_THROWS_AS(solve_assignment(AssignmentProblem::dense(size, size, costs)), Error);
    }
  }
  const std::vector<double> costs = {1, 2};
  CHECK_THROWS_AS(AssignmentProblem::dense(2, 2, costs), Error);
  CHECK_THROWS_AS(
      solve_assignment(AssignmentProblem::sparse(2, std::vector<Index>{0, 2}, std::vector{0, 2}, costs)),
      Error);
  CHECK_THROWS_AS(
      solve_assignment(AssignmentProblem::sparse(2, std::vector<Index>{0, 3}, std::vector{0, 1}, costs)),
      Error);
}
