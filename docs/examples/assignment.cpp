// Gives each of three workers one of four jobs, first with one call and then as a model.
#include "factorloom/factorloom.hpp"
#include "factorloom/solvers/matching.hpp"

using namespace factorloom;

int main() {
  const std::vector<double> costs = {4, 1, 3, infinity, 2, 0, 5, 9, 3, 2, 2, 8};
  const Assignment best = solve_assignment(AssignmentProblem::dense(3, 4, costs));

  Model model;
  const Block workers = model.add_block(3, 4);  // a label is a job
  model.set_unaries(workers, costs);
  model.add(whole(workers), AllDifferent(4));
  const Result ranked = solve(model, {.task = Task::m_best, .count = 3});

  fmt::print("The best assignment costs {}, and the next {}.\n", best.cost, ranked.labelings[1].energy);
  const bool is_correct = best.column_of_row == std::vector{1, 0, 2} && ranked.labelings[1].energy == 6;
  return is_correct && ranked.solver == "matching" ? 0 : 1;
}
