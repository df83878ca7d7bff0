#pragma once

#include <memory>

#include "factorloom/search/subsolver.hpp"
#include "presolve.hpp"
#include "resources.hpp"

namespace factorloom::search::bnb {

class ComponentSolver;

/// Solves a presolved network, with one `ComponentSolver` for each connected component.
class NetworkSolver {
 public:
  /// `presolved` must have a hint, which becomes the first labeling.
  NetworkSolver(PresolveResult presolved, SearchResources resources, WorkCounter& counter);
  ~NetworkSolver();

  /// Runs for about `work` nanoseconds. After `Interrupted`, the other methods may still be called.
  void advance(double work, OptimalityTolerance tolerance, WorkCounter& counter);

  bool is_closed() const { return open_.empty() || bound() == infinity; }
  double energy() const;
  double bound() const;
  /// Returns the best labeling of the network before presolve. `energy()` must be finite.
  std::vector<Label> labels() const;
  /// Returns the work to solve all open components by elimination, or infinity if that is unknown or exceeds
  /// the memory.
  double elimination_work() const;

 private:
  Postsolve postsolve_;
  double constant_;
  std::vector<std::vector<int>> variables_;  // of each component
  std::vector<std::unique_ptr<ComponentSolver>> components_;
  std::vector<ComponentSolver*> open_;
};

}  // namespace factorloom::search::bnb
