#include "factorloom/error.hpp"
#include "factorloom/solvers/trws.hpp"

namespace factorloom {
namespace {

std::string get_trws_options(const Effort& effort) {
  if (effort.goal == Effort::Goal::refinement) return "tolerance=1e-4,iterations=1000000";
  const bool is_first_stage = effort.goal == Effort::Goal::first_result;
  if (effort.work == infinity) return is_first_stage ? "relative_gap=4e-4" : "";
  constexpr double estimated_iterations = 125;  // that `Verdict::work` stands for
  const double iterations = estimated_iterations * effort.work / (1 + effort.default_work);
  return is_first_stage
             ? fmt::format("relative_gap=1e-4,iterations={:.0f}", std::clamp(iterations, 25.0, 80.0))
             : fmt::format("iterations={:.0f}", std::clamp(iterations, 10.0, 1000.0));
}

}  // namespace

void register_trws(Registry& registry) {
  registry.add(
      SolverEntry{.name = "trws",
                  .summary = "tree-reweighted message passing, with a lower bound, for pairwise models",
                  .precedence = 44,
                  .improves_labelings = true,
                  .make = make_solver<Trws, TrwsOptions>,
                  .traits = {.tasks = {Task::map},
                             .exactness = Exactness::none,
                             .bounds_energy = true,
                             .is_anytime = true,
                             .get_options = get_trws_options}});
}

}  // namespace factorloom
