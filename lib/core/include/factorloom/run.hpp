#pragma once

#include <optional>

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"
#include "factorloom/result.hpp"
#include "factorloom/runtime/memory_budget.hpp"

namespace factorloom {

/// The state of a run that its nested runs inherit.
struct RunState {
  Revision revision;
  EnergyScale scale;
  RevisionCache* layouts = nullptr;
  std::shared_ptr<MemoryBudget> memory;
};

/// One query in progress: everything that a solver sees. The clock starts on construction.
class Run : public RunContext {
 public:
  /// Synchronizes the model, and throws `Error` if its values, the query or the limits are invalid. The
  /// arguments must outlive the run. `layouts` is the cache of `get_layout`, and may be null.
  Run(const Model& model, const Query& query, const Control& control, RevisionCache* layouts = nullptr);

  const Model& model() const { return model_; }
  /// Its labels and variables are in range. Conflicting observations never reach an engine.
  const Query& query() const { return query_; }
  /// Its memory limit is the one in force, and never 0.
  const Control& control() const { return control_; }

  const Revision& revision() const { return state_.revision; }
  const std::shared_ptr<MemoryBudget>& memory() const { return state_.memory; }
  /// Whether another solver started this run, with a `Control` from `nested`.
  bool is_nested() const { return control_.parent != nullptr; }

  /// Returns `build()`, a `T` that depends on the structure of the model alone. A `Prepared` keeps it until
  /// the structure changes, so that planning again after a change of values does not rebuild it.
  template <class T, class Build>
  std::shared_ptr<const T> get_layout(Build&& build) const {
    if (state_.layouts == nullptr) return std::make_shared<const T>(build());
    return state_.layouts->get<T>(revision(), Dependency::structure, build);
  }

  /// The model's energy, or `infinity` if the labeling contradicts the evidence.
  double energy(Labels labeling) const;

  /// The limits for a solver run as a step of this one, with a fraction of the time that is left.
  Control nested(double time_fraction = 1) const;

 private:
  const Model& model_;
  const Query& query_;
  Control control_;
  RunState state_;
};

}  // namespace factorloom
