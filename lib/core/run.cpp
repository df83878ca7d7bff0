#include "factorloom/run.hpp"

#include <algorithm>

#include "energy_statistics.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace {

RunState synchronize_run(const Model& model, const Control& control, RevisionCache* layouts) {
  const RunState* parent = control.parent.get();
  if (parent == nullptr) {
    const Revision revision = model.synchronize();
    return {revision, get_energy_statistics(model)->scale, layouts,
            std::make_shared<MemoryBudget>(control.memory_limit)};
  }
  if (model.get_revision().identity == parent->revision.identity) return *parent;
  RunState state{model.synchronize(false), parent->scale, layouts, parent->memory};
  state.scale.constant = model.constant();
  return state;
}

}  // namespace

Run::Run(const Model& model, const Query& query, const Control& control, RevisionCache* layouts)
    : RunContext(Deadline(control.time_limit, control.cancel), &control.progress),
      model_(model),
      query_(query),
      control_(control) {
  require(control.time_limit >= 0, "Control::time_limit = {}; expected a number >= 0", control.time_limit);
  require(control.memory_limit >= 0, "Control::memory_limit = {}; expected a number >= 0",
          control.memory_limit);
  require(control.threads >= 0, "Control::threads = {}; expected an integer >= 0", control.threads);
  require(query.count > 0, "Query::count = {}; expected a positive integer", query.count);
  control_.memory_limit = control.memory_budget();
  if (control.progress) control_.progress = std::cref(control.progress);
  for (const auto [variable, label] : query.evidence) {
    if (label < 0 || label >= model.label_count(variable)) {
      fail("the evidence gives variable {} the state {}, but it has {} states", model.name(variable), label,
           model.label_count(variable));
    }
  }
  for (const Variable variable : query.variables) {
    require(variable >= 0 && variable < model.variable_count(), "there is no query variable {}", variable);
  }
  if (!query.start.empty()) model.require_labeling(query.start);
  require(query.variables.empty() || query.task == Task::marginal_map || is_nested(),
          "Query::variables is set, but the task is {}; only marginal-map uses it", to_string(query.task));
  state_ = synchronize_run(model, control_, layouts);
  set_scale(state_.scale);
}

double Run::energy(Labels labeling) const {
  const double energy = model_.energy(labeling);
  const auto agrees = [&](const Observation& seen) { return labeling[seen.variable] == seen.label; };
  return std::ranges::all_of(query_.evidence, agrees) ? energy : infinity;
}

Control Run::nested(double time_fraction) const {
  Control control = control_;
  control.parent = std::make_shared<const RunState>(state_);
  control.time_limit = std::max(0.0, seconds_left() * time_fraction);
  if (control_.progress) control.progress = [this](const Progress& progress) { report(progress); };
  return control;
}

}  // namespace factorloom
