#include "factorloom/error.hpp"
#include "factorloom/solver.hpp"

namespace factorloom {

Prepared Solver::prepare(const Model& model, Query query, Control control) const& {
  // The aliasing constructor makes a pointer that owns nothing.
  return {std::shared_ptr<const Solver>(std::shared_ptr<const Solver>(), this), model, std::move(query),
          std::move(control)};
}

Prepared::Prepared(std::shared_ptr<const Solver> solver, const Model& model, Query query, Control control)
    : solver_(std::move(solver)),
      model_(&model),
      model_lifetime_(model.observe_lifetime()),
      query_(std::move(query)),
      control_(std::move(control)) {
  require(solver_ != nullptr, "solver is null; Prepared needs one");
  solver_lifetime_ = solver_->lifetime_.observe();
}

Result Prepared::solve() {
  require(!model_lifetime_.expired(), "the model of this Prepared has been destroyed");
  require(!solver_lifetime_.expired(), "the solver of this Prepared has been destroyed");
  const Run run(*model_, query_, control_, layouts_.get());
  if (is_reusable(verdict_, run)) {
    verdict_.revision = run.revision();
  } else {
    verdict_ = {};  // releases the previous engine before the next one is planned
    verdict_ = solver_->check(run);
  }
  try {
    return solver_->solve(run, verdict_);
  } catch (...) {
    verdict_ = {};  // the engine's state may be partly updated
    throw;
  }
}

Result Prepared::solve(Evidence evidence) {
  query_.evidence = std::move(evidence);
  return solve();
}

void Prepared::set_query(Query query) {
  if (query.task != query_.task || query.count != query_.count || query.variables != query_.variables ||
      query.factor_marginals != query_.factor_marginals) {
    verdict_ = {};
  }
  query_ = std::move(query);
}

}  // namespace factorloom
