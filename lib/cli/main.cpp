#include "factorloom/cli/main.hpp"

#include <algorithm>

#include "argument_parser.hpp"
#include "commands.hpp"
#include "factorloom/error.hpp"

namespace factorloom::cli {
namespace {

using Tokens = std::span<const char* const>;

constexpr int invalid_input_status = 2;
constexpr const char* plugin_help = "A shared library with more solvers or commands";

// Adds the common parameters. A command's parameter overrides the common one with the same name.
std::vector<Parameter> get_all_parameters(const Command& command) {
  std::vector<Parameter> parameters = command.parameters;
  const Parameter inference_parameters[] = {
      {"--solver", "NAME[:key=value,...]; `factorloom solvers` lists them"},
      {"--time-limit", "Seconds, after which the best solution found is returned"},
      {"--memory-limit", "A size such as 512M or 4G (default: half of the available memory)"},
      {"--threads", "The thread count (default: all available cores)"},
      {"--seed", "The seed of randomized solvers (default 0)"}};
  for (const Parameter& common : inference_parameters) {
    if (command.runs_inference && !std::ranges::contains(parameters, common.names, &Parameter::names))
      parameters.push_back(common);
  }
  parameters.push_back({"--plugin", plugin_help, Parameter::Kind::repeated});
  parameters.push_back({"--json", "Print one JSON value", Parameter::Kind::flag});
  return parameters;
}

// Plugins can add commands, so they are loaded before the arguments are parsed. Returns `tokens` without the
// --plugin options that precede the command name.
Tokens load_plugins(Registry& registry, Tokens tokens) {
  constexpr std::string_view prefix = "--plugin=";
  std::size_t command_index = 0;
  for (std::size_t i = 0; i < tokens.size() && tokens[i] != std::string_view("--"); ++i) {
    const std::string_view token = tokens[i];
    const bool precedes_command = i == command_index;
    const bool has_attached_path = token.starts_with(prefix);
    if (!has_attached_path && (token != "--plugin" || i + 1 == tokens.size())) continue;
    registry.load_plugin(has_attached_path ? tokens[i] + prefix.size() : tokens[++i]);
    if (precedes_command) command_index = i + 1;
  }
  return tokens.subspan(command_index);
}

// Lists the commands whose names start with `prefix`, or returns an empty string if there is none.
std::string format_command_list(const Registry& registry, std::string_view prefix) {
  // The general commands come first, although they are registered after those of the models.
  const std::vector<Command>& commands = registry.commands();
  const std::size_t first = std::ranges::find(commands, "solve", &Command::name) - commands.begin();
  std::string lines;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const Command& command = commands[(first + i) % commands.size()];
    if (command.name.starts_with(prefix)) lines += format_help_line(command.name, command.summary);
  }
  if (lines.empty()) return "";
  return fmt::format(
      "MAP and marginal inference in discrete factor graphs\nUsage: factorloom [OPTIONS] COMMAND ...\n\n"
      "Commands:\n{}\nOptions:\n{}{}{}\n`factorloom COMMAND --help` lists a command's options.\n",
      lines, format_help_line("-h,--help", "Print this help and exit"),
      format_help_line("--version", "Print the version and exit"),
      format_help_line("--plugin VALUE", plugin_help));
}

int run_command(const Registry& registry, const Command& command, Tokens tokens) {
  const std::vector<Parameter> parameters = get_all_parameters(command);
  Invocation::Arguments arguments;
  try {
    arguments = parse_arguments(parameters, tokens);
  } catch (const Error& error) {
    fail("{}; see `factorloom {} --help`", error.what(), command.name);
  }
  if (!arguments.contains("--help")) return command.run(Invocation(registry, std::move(arguments)));
  fmt::print("{}", format_help(command, parameters));
  return 0;
}

// A command name may have several words, such as "pose detect". Its first word then names a command group.
int dispatch_command(const Registry& registry, Tokens tokens) {
  std::string name;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view token = tokens[i];
    if (token == "-h" || token == "--help" || token == "--version") {
      fmt::print("{}", token == "--version" ? FACTORLOOM_VERSION "\n" : format_command_list(registry, name));
      return 0;
    }
    name += token;
    const auto command = std::ranges::find(registry.commands(), name, &Command::name);
    if (command != registry.commands().end()) return run_command(registry, *command, tokens.subspan(i + 1));
    require(!format_command_list(registry, name + ' ').empty(),
            "unknown command '{}'; see `factorloom --help`", name);
    name += ' ';
  }
  fmt::print(stderr, "{}", format_command_list(registry, name));
  return invalid_input_status;
}

}  // namespace

int run(Registry& registry, int argc, const char* const* argv) {
  try {
    for (const auto make_command : {make_solve_command, make_explain_command, make_compare_command,
                                    make_solvers_command, make_convert_command})
      registry.add(make_command());
    const int status =
        dispatch_command(registry, load_plugins(registry, Tokens(argv, argc).subspan(std::min(argc, 1))));
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    fmt::print(stderr, "factorloom: out of memory\n");
  } catch (const std::exception& error) {
    fmt::print(stderr, "factorloom: {}\n", error.what());
  }
  return invalid_input_status;
}

}  // namespace factorloom::cli
