// The steps of the tutorial: a robot in a corridor of 50 cells, seen by a noisy sensor at 8 times.
#include <factorloom/factorloom.hpp>
#include <factorloom/solvers/tree_bp.hpp>

using namespace factorloom;

int main() {
  const std::vector<double> readings = {10, 12, 13, 40, 17, 19, 20, 23};
  std::vector<double> unaries;
  for (const double reading : readings) {
    for (Label cell = 0; cell < 50; ++cell) unaries.push_back(std::min(std::abs(cell - reading), 5.0));
  }
  Model model;
  const Block position = model.add_block(8, 50);
  model.set_unaries(position, Array::borrow(unaries));
  const GroupId motion = model.add(neighbours(position), quadratic(0.2));

  const Result path = solve(model);
  fmt::print("{} by {}: cell {} at time 3\n", to_string(path.status), path.solver, path.labels[3]);

  const Result beliefs = solve(model, {.task = Task::marginals, .evidence = {{position[4], 17}}});
  fmt::print("p(cell 15 at time 3) = {:.3f}, ln Z = {:.3f}\n", beliefs.marginals[3][15], *beliefs.log_z);

  const TreeBp solver;
  Prepared prepared = solver.prepare(model);
  const Result before = prepared.solve();
  unaries[3 * 50 + path.labels[3]] = infinity;
  const Result after = prepared.solve();

  model.set_potential(motion, quadratic(0.4));
  const Result smoother = prepared.solve();

  const auto ends_ahead = [](Labels x) { return x[1] >= x[0] + 15 ? 0 : infinity; };
  const GroupId constraint = model.add({position[0], position[7]}, Lambda(ends_ahead));
  const Verdict verdict = solver.check(model);
  fmt::print("tree_bp is {}: {}\n", to_string(verdict.fit), verdict.reason);

  const Result exact = solve(model);
  const Result approximate = solve(model, "loopy_bp:damping=0.3", {}, {.time_limit = 5});

  model.remove_group(constraint);
  const Result restored = prepared.solve();

  const bool is_correct = path.labels[3] == 15 && after.labels[3] != before.labels[3] &&
                          verdict.fit == Fit::unsupported && exact.status == Status::exact &&
                          exact.labels[7] >= exact.labels[0] + 15 &&
                          approximate.energy >= exact.energy - 1e-9 && smoother.energy > after.energy &&
                          restored.labels == smoother.labels;
  return is_correct ? 0 : 1;
}
