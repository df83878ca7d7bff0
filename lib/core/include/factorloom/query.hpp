#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "factorloom/runtime/run_context.hpp"
#include "factorloom/shape.hpp"

namespace factorloom {

enum class Task : std::uint8_t {
  map,            ///< a labeling of lowest energy
  marginals,      ///< p(variable = label), with log Z where the solver has it
  log_z,          ///< ln of the sum of exp(-energy) over all labelings
  min_marginals,  ///< the lowest energy with variable = label, with a MAP labeling
  samples,        ///< `count` labelings drawn from p
  m_best,         ///< the `count` allowed labelings of lowest energy, or all if there are fewer
  marginal_map,   ///< the most probable labels of `variables`, with the others summed out
};

std::string_view to_string(Task task);
/// Returns `min` for the tasks that minimize the energy, and `sum` for those that need probabilities.
Semiring get_semiring(Task task);

struct Observation {
  Variable variable = 0;
  Label label = 0;
  bool operator==(const Observation&) const = default;
};

/// Clamps variables to labels. Energies stay those of the whole model, and nothing is renormalized.
using Evidence = std::vector<Observation>;

/// An inference task and its inputs.
struct Query {
  Task task = Task::map;
  Evidence evidence;
  Index count = 1;                  ///< for samples and m_best
  std::vector<Variable> variables;  ///< for marginal_map; an error in any other task
  bool factor_marginals = false;    ///< with marginals: also the joint distribution of each factor's scope
  std::vector<Label> start;         ///< a labeling for solvers that improve one; may be empty
};

struct RunState;

/// The limits of a solve, its progress callback and its cancellation flag. Unless the run is interrupted,
/// the same input and seed give the same result at any thread count.
struct Control {
  double time_limit = infinity;  ///< seconds, including preparation
  double memory_limit = 0;       ///< bytes, beyond the model; 0: half of what is available
  int threads = 0;               ///< 0: every core, up to the CPU quota
  std::uint64_t seed = 0;
  std::function<void(const Progress&)> progress;  ///< called often, and never from two threads at once
  const std::atomic<bool>* cancel = nullptr;      ///< once it is true, the solver returns its best so far
  std::shared_ptr<const RunState> parent{};       ///< set by `Run::nested`, and null otherwise

  /// The memory limit in force.
  double memory_budget() const;
};

}  // namespace factorloom
