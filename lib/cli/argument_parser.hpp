// Parses the command line against the `Parameter` lists of the commands, and formats the help texts.
#pragma once

#include "factorloom/cli/invocation.hpp"

namespace factorloom::cli {

/// Parses `tokens`, the arguments after the command name. An option's value is the next token, or is attached
/// as in "--output=FILE" and "-oFILE". Negative numbers, "-" and all tokens after "--" are positional. If
/// --help is given, it is the only argument returned. Throws on an unknown, missing or duplicate argument.
Invocation::Arguments parse_arguments(std::span<const Parameter> parameters,
                                      std::span<const char* const> tokens);

/// Returns the usage line and the description of each parameter.
std::string format_help(const Command& command, std::span<const Parameter> parameters);

/// Returns one line of a help text, with `description` in the second column.
std::string format_help_line(std::string_view name, std::string_view description);

}  // namespace factorloom::cli
