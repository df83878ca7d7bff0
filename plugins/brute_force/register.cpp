#include "factorloom/solvers/brute_force.hpp"

namespace factorloom {

void register_brute_force(Registry& registry) {
  registry.add(SolverEntry{.name = "brute_force",
                           .summary = "exhaustive enumeration; exact for any tiny model",
                           .precedence = 55,
                           .make = make_solver<BruteForce, BruteForceOptions>,
                           .traits = {.exactness = Exactness::exponential}});
}

}  // namespace factorloom
