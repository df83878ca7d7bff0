// The commands "parts learn", "parts discover" and "parts match", and the parameters that they share.
#pragma once

#include "factorloom/cli/invocation.hpp"
#include "factorloom/models/parts/structure.hpp"

namespace factorloom::parts {

Command make_learn_command();
Command make_discover_command();
Command make_match_command();

/// The parameter --occlusion-cost, and its application to a structure.
Parameter make_occlusion_parameter();
void set_occlusion_costs(const cli::Invocation& arguments, Structure& structure);

}  // namespace factorloom::parts
