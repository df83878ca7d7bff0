#include "argument_parser.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom::cli {
namespace {

bool is_positional(const Parameter& parameter) { return !parameter.names.starts_with('-'); }
std::string get_key(const Parameter& parameter) { return std::string(split(parameter.names, ',').back()); }

bool is_option(std::string_view token) { return token.size() > 1 && token[0] == '-' && !parse_number(token); }

const Parameter& find_option(std::span<const Parameter> parameters, std::string_view name) {
  for (const Parameter& parameter : parameters) {
    if (std::ranges::contains(split(parameter.names, ','), name)) return parameter;
  }
  fail("unknown option '{}'", name);
}

}  // namespace

Invocation::Arguments parse_arguments(std::span<const Parameter> parameters,
                                      std::span<const char* const> tokens) {
  using enum Parameter::Kind;
  Invocation::Arguments arguments;
  auto positional = parameters.begin();
  bool accepts_options = true;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view token = tokens[i];
    if (!accepts_options || !is_option(token)) {
      positional = std::find_if(positional, parameters.end(), is_positional);
      require(positional != parameters.end(), "unexpected argument '{}'", token);
      arguments[get_key(*positional)].emplace_back(token);
      if (positional->kind != repeated) ++positional;
    } else if (token == "--") {
      accepts_options = false;
    } else if (token == "-h" || token == "--help") {
      return {{"--help", {}}};
    } else {
      const bool is_long = token.starts_with("--");
      const std::string_view name = token.substr(0, is_long ? token.find('=') : 2);
      const bool has_attached_value = name != token;
      const Parameter& parameter = find_option(parameters, name);
      std::vector<std::string>& values = arguments[get_key(parameter)];
      if (parameter.kind == flag) {
        require(!has_attached_value, "{} takes no value", name);
        values.emplace_back("true");
        continue;
      }
      require(values.empty() || parameter.kind == repeated, "{} is given more than once", name);
      require(has_attached_value || ++i < tokens.size(), "{} requires a value", name);
      values.emplace_back(has_attached_value ? token.substr(name.size() + (is_long ? 1 : 0)) : tokens[i]);
    }
  }
  for (const Parameter& parameter : parameters)
    require(parameter.kind != required || arguments.contains(get_key(parameter)), "{} is required",
            get_key(parameter));
  return arguments;
}

std::string format_help_line(std::string_view name, std::string_view description) {
  return fmt::format("  {:<27} {}\n", name, description);
}

std::string format_help(const Command& command, std::span<const Parameter> parameters) {
  using enum Parameter::Kind;
  std::string usage = fmt::format("factorloom {} [OPTIONS]", command.name);
  std::string positionals;
  std::string options = format_help_line("-h,--help", "Print this help and exit");
  for (const Parameter& parameter : parameters) {
    const auto& [names, help, kind] = parameter;
    if (is_positional(parameter)) {
      usage += kind == required ? fmt::format(" {}", names)
                                : fmt::format(" [{}{}]", names, kind == repeated ? "..." : "");
      positionals += format_help_line(names, help);
    } else {
      options += format_help_line(kind == flag ? names : names + " VALUE",
                                  kind == required ? help + " (required)" : help);
    }
  }
  return fmt::format("{}\nUsage: {}\n{}{}\nOptions:\n{}", command.summary, usage,
                     positionals.empty() ? "" : "\nArguments:\n", positionals, options);
}

}  // namespace factorloom::cli
