#include "factorloom/factorloom.hpp"

namespace factorloom {

const Registry& builtin_solvers() {
  static const Registry registry = [] {
    Registry filled;
    register_solvers(filled);
    return filled;
  }();
  return registry;
}

Result solve(const Model& model, const Query& query, const Control& control) {
  return solve(model, "auto", query, control);
}

Result solve(const Model& model, std::string_view solver, const Query& query, const Control& control) {
  return builtin_solvers().solver(solver)->solve(model, query, control);
}

Prepared prepare(const Model& model, std::string_view solver, Query query, Control control) {
  return {builtin_solvers().solver(solver), model, std::move(query), std::move(control)};
}

}  // namespace factorloom
