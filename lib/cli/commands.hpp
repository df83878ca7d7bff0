#pragma once

#include "factorloom/registry.hpp"

namespace factorloom::cli {

Command make_solve_command();
Command make_explain_command();
Command make_compare_command();
Command make_solvers_command();
Command make_convert_command();

}  // namespace factorloom::cli
