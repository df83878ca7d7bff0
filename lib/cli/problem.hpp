#pragma once

#include "factorloom/cli/invocation.hpp"
#include "factorloom/io/model_file.hpp"

namespace factorloom::cli {

/// A model file and a query, parsed from the arguments of `solve`, `explain` or `compare`.
struct Problem : ModelFile {
  explicit Problem(const Invocation& arguments) : Problem(arguments, arguments.text("MODEL")) {}
  Problem(const Invocation& arguments, const std::string& path);
  static std::vector<Parameter> get_parameters();

  Query query;
};

/// Returns the values of --solver, or the names of all registered solvers if there is none.
std::vector<std::string> get_solver_names(const Invocation& arguments);

}  // namespace factorloom::cli
